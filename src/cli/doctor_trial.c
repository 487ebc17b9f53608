#include "cli/doctor_trial.h"

#include <sys/auxv.h>

#include "cli/doctor_workload.h"
#include "base/clock.h"
#include "stream/stream.h"
#include "systrace/live/setup.h"

#define TIMEOUT (30 * PL_SECOND)
/* A run's usual rings take up to 256 MiB, which a busy machine may not have to spare. */
#define RING_SIZE (64 * 1024)

static GPtrArray *list_of(const char *text)
{
	GPtrArray *list = g_ptr_array_new();

	if (text)
		g_ptr_array_add(list, (char *)text);
	return list;
}

static bool prepare_event(const struct pl_trial *trial, struct pl_session *session, GError **error)
{
	g_autoptr(GPtrArray) filters = list_of(trial->filter);
	const struct pl_event_request request = { .text = trial->event, .filters = filters };

	if (!pl_session_add(session, &request, error))
		return false;
	return pl_session_prepare(session, error);
}

static bool prepare_trace(const struct pl_trial *trial, struct pl_syscall_trace *trace, struct pl_session *session,
			  const struct pl_live_config *config, GError **error)
{
	trace->capture.preview = PL_DEFAULT_PREVIEW;
	if (!pl_call_selection_add(&trace->selection, trial->syscall, true, error))
		return false;
	if (!pl_syscall_trace_add(trace, session, config, error))
		return false;
	if (!pl_session_prepare(session, error))
		return false;
	return pl_syscall_trace_start(trace, error);
}

/* Runs the session to its end, and adds the name of each event that arrives to @seen. */
static bool collect(struct pl_session *session, GHashTable *seen, GError **error)
{
	g_autoptr(pl_stream) stream = pl_stream_new(pl_session_source(session), NULL);
	const struct pl_item *item;

	for (;;) {
		enum pl_next next = pl_stream_next(stream, &item, error);

		if (next == PL_NEXT_END || next == PL_NEXT_ERROR)
			return next == PL_NEXT_END;
		if (next == PL_NEXT_RECORD && pl_item_is_event(item))
			g_hash_table_add(seen, item->sample.event->name);
	}
}

static bool judge(const struct pl_trial *trial, struct pl_session *session, GError **error)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

	if (!collect(session, seen, error))
		return false;

	int status = pl_session_finish(session);

	if (status)
		return pl_fail(error, PL_ERROR_SYSTEM, "the traced process ended with status %d", status);
	for (int i = 0; i < PL_TRIAL_MAX_EVENTS && trial->expected[i]; i++)
		if (!g_hash_table_contains(seen, trial->expected[i]))
			return pl_fail(error, PL_ERROR_UNSUPPORTED,
				       "the kernel accepts it, but the event %s never came\n"
				       "see whether a setting, a security module or a hypervisor has turned it off",
				       trial->expected[i]);
	return true;
}

bool pl_trial_run(const struct pl_trial *trial, GError **error)
{
	/* Not /proc/self/exe, since a run needs no /proc. */
	g_autofree char *self = g_canonicalize_filename((const char *)getauxval(AT_EXECFN), NULL);
	char *command[] = { self, "doctor", PL_DOCTOR_WORKLOAD_OPTION, NULL };
	g_autoptr(GPtrArray) params = list_of(trial->param);
	const struct pl_live_config config = {
		.target = { .kind = PL_TARGET_COMMAND, .command = command },
		.from_execve = trial->syscall != NULL,
		.timeout_ns = TIMEOUT,
		.ring_size = RING_SIZE,
		.params = params,
		.clang_path = trial->clang,
	};
	g_autofree struct pl_syscall_trace *trace = g_new0(struct pl_syscall_trace, 1);
	g_autoptr(pl_session) session = pl_session_new(&config, NULL, error);

	if (!session)
		return false;
	if (trial->syscall) {
		if (!prepare_trace(trial, trace, session, &config, error))
			return false;
		return judge(trial, session, error);
	}
	if (!prepare_event(trial, session, error))
		return false;
	return judge(trial, session, error);
}
