#include "cli/live_options.h"

#include <pwd.h>
#include <unistd.h>

#include "cli/signals.h"
#include "kernel/cpus.h"
#include "kernel/procfs.h"

#define MAX_RING_SIZE (1024 * 1024 * 1024)
#define AT(member) offsetof(struct pl_live_options, member)

static bool add_ids(void *field, const char *argument, GError **error)
{
	g_auto(GStrv) words = g_strsplit(argument, ",", 0);
	GArray **ids = field;
	guint64 number;

	if (!*ids)
		*ids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	for (char **word = words; *word; word++) {
		if (!g_ascii_string_to_unsigned(g_strstrip(*word), 10, 1, G_MAXINT32, &number, NULL))
			return pl_fail(error, PL_ERROR_USAGE, "'%s' is not an id, or a list such as 812,813", argument);
		g_array_append_vals(*ids, &(pid_t){ number }, 1);
	}
	if (!*words)
		return pl_fail(error, PL_ERROR_USAGE, "the list of ids is empty");
	return true;
}

static bool set_cpus(void *field, const char *argument, GError **error)
{
	GArray **cpus = field;

	g_clear_pointer(cpus, g_array_unref);
	*cpus = pl_cpus_parse(argument, error);
	return *cpus;
}

/* As in perf, a plain number counts pages. */
bool pl_set_ring_size(void *field, const char *argument, GError **error)
{
	u64 size, page = getpagesize();

	if (!pl_set_size(&size, argument, error))
		return false;
	if (size <= MAX_RING_SIZE && g_ascii_isdigit(argument[strlen(argument) - 1]))
		size *= page;
	if (size > MAX_RING_SIZE)
		return pl_fail(error, PL_ERROR_USAGE, "'%s' is more than 1G; a plain number counts pages", argument);
	*(u64 *)field = 1ULL << g_bit_storage(MAX(size, page) - 1);
	return true;
}

const struct pl_option pl_target_options[] = {
	{ "all-cpus", 'a', NULL, "every process but probelet; a command only times the run", pl_set_flag, AT(all) },
	{ "pid", 'p', "PID,...", "running processes and their descendants", add_ids, AT(pids) },
	{ "tid", 't', "TID,...", "running threads", add_ids, AT(tids) },
	{ "uid", 'u', "USER", "a user's running processes and their descendants", pl_set_text, AT(user) },
	{ "cpu", 'C', "LIST", "only what runs on these CPUs, such as 0,2-3", set_cpus, AT(config.target.cpus) },
	{ "timeout", 0, "SECONDS", "end the run after so long", pl_set_seconds, AT(config.timeout_ns) },
	{ "as-sudo-user", 0, NULL, "run the command as the user who ran sudo", pl_set_flag,
	  AT(config.target.as_sudo_user) },
	{ "no-inherit", 0, NULL, "leave out descendants and new threads", pl_set_flag, AT(config.target.no_inherit) },
	{ 0 },
};

const struct pl_option pl_script_options[] = {
	{ "param", 0, "NAME=VALUE", "set a script's parameter", pl_add_text, AT(config.params) },
	{ PL_ANY_OPTION, 0, "VALUE", "the same, where no option has that name", NULL, AT(config.loose_options) },
	{ "stacks", 'g', NULL, "add the call stack to each event", pl_set_flag, AT(config.stacks) },
	{ "interval", 0, "SECONDS", "give the maps this often, and not only at the end", pl_set_seconds,
	  AT(config.interval_ns) },
	{ "top", 0, "N", "give only the largest N rows of each map", pl_set_count, AT(config.top) },
	{ "map-dump", 0, NULL, "give every map, also those of plain BPF programs", pl_set_flag, AT(config.map_dump) },
	{ "printk", 0, NULL, "show what bpf_trace_printk() prints", pl_set_flag, AT(config.show_printk) },
	{ "unsafe", 0, NULL, "allow probes and helpers that can change or break a program", pl_set_flag,
	  AT(config.allow_unsafe) },
	{ "mmap-pages", 'm', "SIZE", "each CPU's buffer: pages, or a size such as 64M", pl_set_ring_size,
	  AT(config.ring_size) },
	{ "stats", 0, NULL, "say what each probe and probelet itself cost", pl_set_flag, AT(config.stats) },
	{ "verbose", 'v', NULL, "show the verifier's whole log", pl_set_flag, AT(config.verbose) },
	{ "dump-programs", 0, NULL, "list the BPF instructions of each program that is loaded", pl_set_flag,
	  AT(config.dump_programs) },
	{ "clang-path", 0, "FILE", "the clang that compiles scripts", pl_set_text, AT(config.clang_path) },
	{ "clang-opt", 0, "OPTIONS", "more options for clang", pl_add_text, AT(config.clang_opts) },
	{ 0 },
};

static void clear_request(void *element)
{
	struct pl_event_request *request = element;

	g_clear_pointer(&request->filters, g_ptr_array_unref);
	g_free(request->cgroup);
}

static struct pl_event_request *append_request(GArray **events, const char *text)
{
	if (!*events) {
		*events = g_array_new(FALSE, FALSE, sizeof(struct pl_event_request));
		g_array_set_clear_func(*events, clear_request);
	}
	g_array_append_vals(*events, &(struct pl_event_request){ .text = text }, 1);
	return &g_array_index(*events, struct pl_event_request, (*events)->len - 1);
}

struct pl_event_request *pl_last_event(GArray **events)
{
	return *events ? &g_array_index(*events, struct pl_event_request, (*events)->len - 1)
		       : append_request(events, NULL);
}

bool pl_add_event(void *field, const char *argument, GError **error)
{
	GArray **events = field;

	if (*events && !pl_last_event(events)->text)
		return pl_fail(error, PL_ERROR_USAGE, "--filter and -G must come after the -e that they are for");
	append_request(events, argument);
	return true;
}

bool pl_add_filter(void *field, const char *argument, GError **error)
{
	return pl_add_text(&pl_last_event(field)->filters, argument, error);
}

/* One name is for every -e so far that has none; a list has one for each. */
static bool set_cgroups(void *field, const char *argument, GError **error)
{
	g_auto(GStrv) names = g_strsplit(argument, ",", 0);
	guint count = g_strv_length(names);
	GArray **events = field;

	pl_last_event(events);
	if (count != 1 && count != (*events)->len)
		return pl_fail(error, PL_ERROR_USAGE, "give one cgroup, or one for each of the %u -e options before it",
			       (*events)->len);
	for (guint i = 0; i < (*events)->len; i++) {
		struct pl_event_request *request = &g_array_index(*events, struct pl_event_request, i);
		const char *name = names[count > 1 ? i : 0];

		if (!request->cgroup && *name)
			request->cgroup = g_strdup(name);
	}
	return true;
}

const struct pl_option pl_event_options[] = {
	{ "event", 'e', "EVENT", "a script, a probe, a tracepoint or a sampled event, in perf's syntax", pl_add_event,
	  AT(events) },
	{ "filter", 0, "EXPR", "keep only what passes, of the -e before it; or a FILE.c", pl_add_filter, AT(events) },
	{ "cgroup", 'G', "NAME,...", "with -a: only in this cgroup, for the -e before it", set_cgroups, AT(events) },
	{ 0 },
};

static GArray *processes_of_user(const char *name, GError **error)
{
	const struct passwd *user = getpwnam(name);
	guint64 uid = user ? user->pw_uid : 0;
	struct pl_task_status status;

	if (!user && !g_ascii_string_to_unsigned(name, 10, 0, G_MAXUINT32, &uid, NULL)) {
		pl_fail(error, PL_ERROR_USAGE, "--uid: there is no user called '%s'", name);
		return NULL;
	}

	g_autoptr(GArray) all = pl_proc_processes();
	g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(pid_t));

	for (guint i = 0; i < all->len; i++) {
		pid_t pid = g_array_index(all, pid_t, i);

		if (pid != getpid() && pl_proc_status(pid, &status) && status.uid == uid)
			g_array_append_val(found, pid);
	}
	if (found->len)
		return g_steal_pointer(&found);
	pl_fail(error, PL_ERROR_SYSTEM, "the user %s has no running process", name);
	return NULL;
}

static bool settle_target(struct pl_live_options *options, char **command, GError **error)
{
	struct pl_target *target = &options->config.target;

	if (options->all + !!options->pids + !!options->tids + !!options->user > 1)
		return pl_fail(error, PL_ERROR_USAGE, "give only one of -a, -p, -t and -u");
	target->command = command && *command ? command : NULL;
	if (target->as_sudo_user && !target->command)
		return pl_fail(error, PL_ERROR_USAGE, "--as-sudo-user needs a command to run");
	if (options->user) {
		options->pids = processes_of_user(options->user, error);
		target->ids_may_be_gone = true;
		if (!options->pids)
			return false;
	}
	target->ids = options->pids ?: options->tids;
	if (target->ids)
		target->kind = options->pids ? PL_TARGET_PROCESSES : PL_TARGET_THREADS;
	else
		target->kind = target->command && !options->all ? PL_TARGET_COMMAND : PL_TARGET_ALL;
	return true;
}

struct pl_session *pl_live_options_open(struct pl_live_options *options, char **command, struct pl_notes *notes,
					GError **error)
{
	if (!settle_target(options, command, error))
		return NULL;
	options->config.owns_process = true;
	options->config.requests = pl_take_over_signals();

	g_autoptr(pl_session) session = pl_session_new(&options->config, notes, error);

	for (guint i = 0; session && options->events && i < options->events->len; i++)
		if (!pl_session_add(session, &g_array_index(options->events, struct pl_event_request, i), error))
			return NULL;
	return g_steal_pointer(&session);
}

bool pl_live_options_refuse_unknown(const struct pl_live_options *options, GError **error)
{
	const GArray *loose = options->config.loose_options;

	for (guint i = 0; loose && i < loose->len; i++) {
		const char *refusal = g_array_index(loose, struct pl_loose_option, i).refusal;

		if (refusal)
			return pl_fail(error, PL_ERROR_USAGE, "%s", refusal);
	}
	return true;
}

void pl_live_options_clear(struct pl_live_options *options)
{
	g_clear_pointer(&options->events, g_array_unref);
	g_clear_pointer(&options->pids, g_array_unref);
	g_clear_pointer(&options->tids, g_array_unref);
	g_clear_pointer(&options->config.target.cpus, g_array_unref);
	g_clear_pointer(&options->config.params, g_ptr_array_unref);
	g_clear_pointer(&options->config.loose_options, g_array_unref);
	g_clear_pointer(&options->config.clang_opts, g_ptr_array_unref);
}
