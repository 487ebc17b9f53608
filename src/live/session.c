#include "live/session.h"

#include <sys/resource.h>

#include "base/outfile.h"
#include "bpf/features.h"
#include "kernel/procfs.h"
#include "kernel/tracefs.h"
#include "live/bpf/scripts.h"
#include "live/bpf/syscall_events.h"
#include "live/ending.h"
#include "live/holds/holds.h"
#include "live/perf/event_attr.h"
#include "live/perf/events.h"
#include "live/perf/kernel_events.h"
#include "live/target.h"
#include "live/unused_options.h"
#include "probe/user/semaphore.h"
#include "spec/calls.h"
#include "spec/filter.h"
#include "spec/script_path.h"
#include "symbols/build_id.h"
#include "live/bpf/stack_events.h"
#include "live/stacks/unwinding.h"

struct pl_session {
	struct pl_source source;
	const struct pl_live_config *config;
	struct pl_notes *notes;
	GPtrArray *spec_lists; /* each a GPtrArray of struct pl_event_spec */
	GPtrArray *filters;    /* struct pl_filter */
	struct pl_tracefs *tracefs;
	struct pl_child *child; /* NULL without a command */
	struct pl_scripts *scripts;
	struct pl_perf_events perf;
	struct pl_sample_filters *sample_filters;
	struct pl_unwinding *unwinding; /* NULL when no stack is copied */
	struct pl_holds *holds;		/* NULL when no script holds events */
	struct pl_loop *loop;
};

/* Each event needs a descriptor for each thread and CPU. */
static void allow_most_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static struct pl_catalog *new_catalog(void)
{
	struct pl_catalog *catalog = pl_catalog_new();
	struct pl_build_id id;

	pl_host_describe(&catalog->host);
	if (pl_build_id_of_kernel(&id))
		g_hash_table_insert(catalog->build_ids, g_strdup(PL_KERNEL_FILE), g_memdup2(&id, sizeof(id)));
	return catalog;
}

static enum pl_next next_record(struct pl_source *source, const struct perf_event_header **record, GError **error)
{
	return pl_loop_next(pl_container_of(source, struct pl_session, source)->loop, record, error);
}

static void free_source(struct pl_source *source)
{
	pl_session_free(pl_container_of(source, struct pl_session, source));
}

/* A word that cannot be run was often meant as something else. If so, that replaces the reason in @error. */
static void explain_misplaced_word(const char *word, GError **error)
{
	if (pl_has_script_suffix(word) || pl_script_is_builtin(word)) {
		g_clear_error(error);
		pl_fail(error, PL_ERROR_SYSTEM,
			"cannot run '%s': it names a script, and stands where the command belongs\n"
			"'run' takes one script, as its first argument; 'record' and 'trace' take each script after a -e",
			word);
	} else if (g_regex_match_simple("^\\w+=", word, G_REGEX_RAW, 0)) {
		g_clear_error(error);
		pl_fail(error, PL_ERROR_SYSTEM,
			"cannot run '%s': command not found\n"
			"a script's parameter is set with --param NAME=VALUE, and a command's variable with 'env NAME=VALUE COMMAND'",
			word);
	}
}

struct pl_session *pl_session_new(const struct pl_live_config *config, struct pl_notes *notes, GError **error)
{
	const struct pl_target *target = &config->target;
	struct pl_child *child = NULL;

	if (!pl_target_check(target, error))
		return NULL;
	if (target->command) {
		child = pl_child_new(target->command, target->as_sudo_user, error);
		if (!child) {
			if (error && !g_error_matches(*error, PL_ERROR, PL_ERROR_USAGE))
				explain_misplaced_word(target->command[0], error);
			return NULL;
		}
		if (target->divert_output)
			pl_child_divert_output(child);
	}
	if (config->owns_process)
		allow_most_descriptors();

	struct pl_session *session = g_new(struct pl_session, 1);
	struct pl_catalog *catalog = new_catalog();

	*session = (struct pl_session){
		.source = { catalog, next_record, free_source },
		.config = config,
		.notes = notes,
		.spec_lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
		.filters = g_ptr_array_new_with_free_func((GDestroyNotify)pl_filter_free),
		.tracefs = pl_tracefs_new(),
		.child = child,
	};
	session->scripts = pl_scripts_new(config, catalog, session->tracefs, notes);
	pl_perf_events_init(&session->perf, config, catalog, notes);
	session->sample_filters = pl_sample_filters_new(catalog, pl_scripts_set(session->scripts), notes);
	session->perf.samples.filters = session->sample_filters;
	session->loop = pl_loop_new(config, catalog, child, session->sample_filters, notes);
	session->source.statistics = pl_loop_outcome(session->loop)->statistics;
	return session;
}

void pl_session_free(struct pl_session *session)
{
	if (!session)
		return;
	pl_child_free(session->child);
	pl_loop_free(session->loop);
	pl_holds_free(session->holds);
	pl_unwinding_free(session->unwinding);
	pl_perf_events_clear(&session->perf);
	pl_sample_filters_free(session->sample_filters);
	pl_scripts_free(session->scripts);
	pl_tracefs_free(session->tracefs);
	pl_catalog_free(session->source.catalog);
	g_ptr_array_unref(session->filters);
	g_ptr_array_unref(session->spec_lists);
	g_free(session);
}

/* Leaves *@filter NULL when there are no @texts. */
static bool parse_filter(struct pl_session *session, const GPtrArray *texts, struct pl_filter **filter, GError **error)
{
	g_autoptr(pl_filter) parsed = NULL;

	for (guint i = 0; texts && i < texts->len; i++)
		if (!pl_filter_add(&parsed, texts->pdata[i], error))
			return false;
	*filter = parsed;
	if (parsed)
		g_ptr_array_add(session->filters, g_steal_pointer(&parsed));
	return true;
}

static bool add_spec(struct pl_session *session, const struct pl_event_spec *spec, const struct pl_filter *filter,
		     const char *cgroup, bool is_bpf, GError **error)
{
	const struct pl_kernel_event_request request = { spec, pl_stack_method_of(spec, session->config), cgroup };

	if (spec->leader && (is_bpf || pl_script_set_takes(spec->leader, filter)))
		return pl_fail_span(error, is_bpf ? spec->span : spec->leader->span,
				    "a script, a bpf-output event or a filtered tracepoint cannot be in a group");
	if (is_bpf && cgroup)
		return pl_fail_span(error, spec->span,
				    "-G does not apply to a script or a filtered tracepoint; "
				    "use --filter 'cgroup == NAME'");
	if (!is_bpf)
		return pl_kernel_events_add(&session->perf.samples, session->config, session->tracefs, &request, error);
	if (!pl_script_set_add(pl_scripts_set(session->scripts), spec, filter, error))
		return pl_features_blame(error);
	return true;
}

static bool is_in_group(const struct pl_event_spec *const *specs, guint count, guint index)
{
	return specs[index]->leader || (index + 1 < count && specs[index + 1]->leader);
}

/* A tracepoint that BPF copies only for its stack keeps the period that the kernel's samples have. */
static void add_periods(const GPtrArray *events, guint first)
{
	for (guint i = first; i < events->len; i++)
		((struct pl_event *)events->pdata[i])->attr.sample_type |= PERF_SAMPLE_PERIOD;
}

static bool add_specs(struct pl_session *session, const struct pl_event_spec *const *specs, guint count,
		      const GPtrArray *filters, const char *cgroup, GError **error)
{
	const GPtrArray *events = session->source.catalog->events;
	g_autoptr(GPtrArray) sampled = g_ptr_array_new();
	g_autoptr(GPtrArray) scripted = g_ptr_array_new();
	struct pl_filter *filter;

	if (!parse_filter(session, filters, &filter, error))
		return false;
	for (guint i = 0; i < count; i++) {
		guint first = events->len;
		bool is_for_stacks = !filter && !cgroup && !is_in_group(specs, count, i) &&
				     pl_stack_events_take_tracepoints(pl_scripts_set(session->scripts), specs[i]);
		bool is_bpf = is_for_stacks || pl_script_set_takes(specs[i], filter);

		if (!add_spec(session, specs[i], filter, cgroup, is_bpf, error))
			return false;
		if (is_for_stacks)
			add_periods(events, first);
		for (guint j = first; j < events->len; j++)
			g_ptr_array_add(is_bpf ? scripted : sampled, events->pdata[j]);
	}
	if (!filter)
		return pl_sample_filters_add_none(session->sample_filters, sampled, error);
	return pl_sample_filters_add(session->sample_filters, filter, sampled, scripted, error) ||
	       pl_features_blame(error);
}

bool pl_session_add(struct pl_session *session, const struct pl_event_request *request, GError **error)
{
	GPtrArray *specs = request->follows_calls ? pl_calls_spec_parse(request->text, error)
						  : pl_event_specs_parse(request->text ?: pl_default_event(), error);

	if (!specs)
		return false;
	g_ptr_array_add(session->spec_lists, specs);
	return add_specs(session, (const struct pl_event_spec *const *)specs->pdata, specs->len, request->filters,
			 request->cgroup, error);
}

bool pl_session_add_filtered(struct pl_session *session, const struct pl_event_spec *const *specs, guint count,
			     const GPtrArray *filters, GError **error)
{
	return add_specs(session, specs, count, filters, NULL, error);
}

bool pl_session_add_spec(struct pl_session *session, const struct pl_event_spec *spec, GError **error)
{
	return pl_session_add_filtered(session, &spec, 1, NULL, error);
}

struct pl_script_set *pl_session_scripts(struct pl_session *session)
{
	return pl_scripts_set(session->scripts);
}

struct pl_source *pl_session_source(struct pl_session *session)
{
	return &session->source;
}

static pid_t command_pid(const struct pl_session *session)
{
	return session->child ? pl_child_pid(session->child) : 0;
}

static void join_target(void *scripts)
{
	pl_scripts_join(scripts);
}

static GArray *open_counter(void *data, const char *name, GError **error)
{
	const struct pl_session *session = data;

	return pl_kernel_events_open_counter(&session->perf.samples, &session->config->target, command_pid(session),
					     name, error);
}

static bool check_output(const struct pl_session *session, GError **error)
{
	const char *output = session->config->output;

	if (!output)
		return true;
	if (session->child && !pl_check_not_input(pl_child_path(session->child), output, "the command", error))
		return false;
	for (char **word = session->child ? session->config->target.command + 1 : NULL; word && *word; word++)
		if (g_file_test(*word, G_FILE_TEST_IS_REGULAR) &&
		    !pl_check_not_input(*word, output, "an argument of the command", error))
			return false;
	return pl_script_set_check_output(pl_scripts_set(session->scripts), output, error);
}

static bool start_unwinding(struct pl_session *session, GError **error)
{
	const struct pl_catalog *catalog = session->source.catalog;

	if (!pl_catalog_has_copier(catalog, PL_COPIED_BY_BPF) && !pl_catalog_has_copier(catalog, PL_COPIED_BY_KERNEL))
		return true;
	session->unwinding = pl_unwinding_new(pl_scripts_set(session->scripts), session->notes, error);
	pl_loop_set_unwinding(session->loop, session->unwinding);
	return session->unwinding;
}

bool pl_session_prepare(struct pl_session *session, GError **error)
{
	const struct pl_live_config *config = session->config;
	const struct pl_script_set *scripts = pl_scripts_set(session->scripts);
	bool joins = config->from_execve && config->target.kind == PL_TARGET_COMMAND;

	if (!pl_syscall_events_load(session->scripts, &session->perf.samples) &&
	    !pl_scripts_load(session->scripts, error))
		return pl_features_blame(error);
	if (!check_output(session, error))
		return false;
	pl_note_unused_options(config, scripts, &session->perf.samples, session->notes);
	if (scripts->env->stray_semaphores)
		pl_child_after_exec(session->child, pl_semaphores_raise, scripts->env->stray_semaphores);
	if (session->child && !pl_child_fork(session->child, joins ? join_target : NULL, session->scripts, error))
		return false;
	if (!pl_scripts_attach(session->scripts, command_pid(session),
			       (struct pl_counter_opener){ open_counter, session }, error))
		return pl_features_blame(error);

	const char *command_name = session->child ? pl_child_name(session->child) : NULL;

	if (!pl_perf_events_open(&session->perf, command_pid(session), command_name, error))
		return false;
	if (!start_unwinding(session, error))
		return false;
	if (scripts->codegen->holds) {
		session->holds = pl_holds_new(session->source.catalog);
		pl_loop_set_holds(session->loop, session->holds);
	}

	/* The perf side comes first, so that every task has a name before a script's event needs it. */
	struct pl_producer *const producers[] = { &session->perf.producer, pl_scripts_producer(session->scripts) };

	pl_loop_set_producers(session->loop, producers, G_N_ELEMENTS(producers));
	if (pl_proc_in_pid_namespace())
		pl_note(session->notes, "pids are those of probelet's own pid namespace%s",
			config->target.kind == PL_TARGET_ALL ? "; a task outside it has pid 0" : "");
	return true;
}

bool pl_session_start(struct pl_session *session, GError **error)
{
	return pl_loop_start(session->loop, error);
}

void pl_session_stop(struct pl_session *session)
{
	pl_loop_stop(session->loop);
}

int pl_session_fd(struct pl_session *session, GError **error)
{
	return pl_loop_fd(session->loop, error);
}

const GArray *pl_session_count(struct pl_session *session)
{
	return pl_loop_count(session->loop);
}

void pl_session_put_maps(struct pl_session *session, struct pl_buffer *records)
{
	g_auto(pl_buffer) rows = {};

	pl_scripts_put_maps(session->scripts, session->unwinding ? &rows : records);
	if (session->unwinding)
		pl_unwinding_settle_maps(session->unwinding, &rows, records);
}

void pl_session_ask_for_maps(struct pl_session *session)
{
	pl_scripts_ask_for_maps(session->scripts);
}

bool pl_session_has_given_maps(const struct pl_session *session)
{
	return pl_scripts_have_given_maps(session->scripts, pl_session_reached(session));
}

u64 pl_session_reached(const struct pl_session *session)
{
	return pl_loop_reached(session->loop);
}

void pl_session_on_snapshot(struct pl_session *session, pl_snapshot_fn on_snapshot, void *data)
{
	pl_loop_on_snapshot(session->loop, on_snapshot, data);
}

void pl_session_on_stop(struct pl_session *session, pl_stop_fn on_stop, void *data)
{
	pl_loop_on_stop(session->loop, on_stop, data);
}

int pl_session_finish(struct pl_session *session)
{
	const struct pl_loop_outcome *outcome = pl_loop_outcome(session->loop);

	pl_note_gaps(outcome, pl_scripts_missed_hits(session->scripts), session->notes);
	if (session->config->stats)
		pl_note_own_cost(outcome, pl_perf_events_ring_bytes(&session->perf) + pl_proc_own_map_bytes(),
				 session->notes);
	if (!session->child)
		return 0;
	return pl_wait_for_command(outcome, session->config, session->child, session->notes);
}
