#include <poll.h>
#include <sys/resource.h>

#include "bpf/features.h"
#include "kernel/procfs.h"
#include "live/perf/event_attr.h"
#include "live/perf/kernel_events.h"
#include "live/session_private.h"
#include "live/target.h"
#include "spec/filter.h"
#include "symbols/build_id.h"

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

static void free_source(struct pl_source *source)
{
	pl_session_free(pl_container_of(source, struct pl_session, source));
}

struct pl_session *pl_session_new(const struct pl_live_config *config, struct pl_notes *notes, GError **error)
{
	const struct pl_target *target = &config->target;
	struct pl_child *child = NULL;

	if (!pl_target_check(target, error))
		return NULL;
	if (target->command) {
		child = pl_child_new(target->command, target->as_sudo_user, error);
		if (!child)
			return NULL;
		if (target->divert_output)
			pl_child_divert_output(child);
	}
	allow_most_descriptors();

	struct pl_session *session = g_new(struct pl_session, 1);
	struct pl_catalog *catalog = new_catalog();

	*session = (struct pl_session){
		.source = { catalog, pl_session_next, free_source },
		.config = config,
		.notes = notes,
		.spec_lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
		.filters = g_ptr_array_new_with_free_func((GDestroyNotify)pl_filter_free),
		.tracefs = pl_tracefs_new(),
		.child = child,
		.scripts = pl_scripts_new(config, catalog, notes),
		.feeds = g_ptr_array_new(),
		.wakers = g_array_new(FALSE, FALSE, sizeof(struct pollfd)),
	};
	pl_perf_events_init(&session->perf, config, catalog, notes);
	session->sample_filters = pl_sample_filters_new(catalog, session->scripts, notes);
	session->perf.samples.filters = session->sample_filters;
	return session;
}

void pl_session_free(struct pl_session *session)
{
	if (!session)
		return;
	pl_child_free(session->child);
	pl_merge_clear(&session->merge);
	pl_perf_events_clear(&session->perf);
	pl_sample_filters_free(session->sample_filters);
	pl_scripts_free(session->scripts);
	pl_tracefs_free(session->tracefs);
	pl_catalog_free(session->source.catalog);
	g_array_unref(session->wakers);
	g_ptr_array_unref(session->feeds);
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
		     const char *cgroup, GError **error)
{
	bool is_bpf = pl_scripts_takes(spec, filter);

	if (spec->leader && (is_bpf || pl_scripts_takes(spec->leader, filter)))
		return pl_fail_span(error, is_bpf ? spec->span : spec->leader->span,
				    "a script, a bpf-output event or a filtered tracepoint cannot be in a group");
	if (is_bpf && cgroup)
		return pl_fail_span(error, spec->span,
				    "-G does not apply to a script or a filtered tracepoint; "
				    "use --filter 'cgroup == NAME'");
	if (is_bpf)
		return pl_scripts_add(session->scripts, spec, filter, error) || pl_features_blame(error);
	return pl_kernel_events_add(&session->perf.samples, session->config, session->tracefs,
				    &(struct pl_kernel_event_request){ spec, cgroup }, error);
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

		if (!add_spec(session, specs[i], filter, cgroup, error))
			return false;
		for (guint j = first; j < events->len; j++)
			g_ptr_array_add(pl_scripts_takes(specs[i], filter) ? scripted : sampled, events->pdata[j]);
	}
	if (filter && !pl_sample_filters_add(session->sample_filters, filter, sampled, scripted, error))
		return pl_features_blame(error);
	return true;
}

bool pl_session_add(struct pl_session *session, const struct pl_event_request *request, GError **error)
{
	GPtrArray *specs = pl_event_specs_parse(request->text ?: pl_default_event(), error);

	if (!specs)
		return false;
	g_ptr_array_add(session->spec_lists, specs);
	return add_specs(session, (const struct pl_event_spec *const *)specs->pdata, specs->len, request->filters,
			 request->cgroup, error);
}

bool pl_session_add_filtered(struct pl_session *session, const struct pl_event_spec *spec, const GPtrArray *filters,
			     GError **error)
{
	return add_specs(session, &spec, 1, filters, NULL, error);
}

bool pl_session_add_spec(struct pl_session *session, const struct pl_event_spec *spec, GError **error)
{
	return pl_session_add_filtered(session, spec, NULL, error);
}

struct pl_scripts *pl_session_scripts(struct pl_session *session)
{
	return session->scripts;
}

struct pl_source *pl_session_source(struct pl_session *session)
{
	return &session->source;
}

static void join_target(void *scripts)
{
	pl_scripts_join(scripts);
}

static GArray *open_counter(void *data, const char *name, GError **error)
{
	const struct pl_session *session = data;

	return pl_kernel_events_open_counter(&session->perf.samples, &session->config->target,
					     pl_session_command(session), name, error);
}

static void gather_feeds(struct pl_session *session)
{
	g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(int));
	int first[] = { session->child ? pl_child_fd(session->child) : -1, pl_scripts_wake_fd(session->scripts) };

	g_array_append_vals(fds, first, G_N_ELEMENTS(first));
	pl_perf_events_feeds(&session->perf, session->feeds, fds);
	pl_scripts_feeds(session->scripts, session->feeds);
	pl_merge_init(&session->merge, session->feeds);
	for (guint i = 0; i < fds->len; i++)
		g_array_append_vals(session->wakers, (&(struct pollfd){ g_array_index(fds, int, i), POLLIN, 0 }), 1);
}

bool pl_session_prepare(struct pl_session *session, GError **error)
{
	const struct pl_live_config *config = session->config;
	bool joins = config->from_execve && config->target.kind == PL_TARGET_COMMAND;

	if (!pl_scripts_load(session->scripts, error))
		return pl_features_blame(error);
	if (session->child && !pl_child_fork(session->child, joins ? join_target : NULL, session->scripts, error))
		return false;
	if (!pl_scripts_attach(session->scripts, pl_session_command(session), open_counter, session, error))
		return pl_features_blame(error);
	if (!pl_perf_events_open(&session->perf, pl_session_command(session), error))
		return false;
	gather_feeds(session);
	session->filters_here = pl_sample_filters_need_records(session->sample_filters);
	if (pl_proc_in_pid_namespace())
		pl_note(session->notes, "pids are those of probelet's own pid namespace%s",
			config->target.kind == PL_TARGET_ALL ? "; a task outside it has pid 0" : "");
	return true;
}
