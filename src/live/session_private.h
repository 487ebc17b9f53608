/* What session.c, which sets a session up, shares with rounds.c, which runs it. */
#pragma once

#include "kernel/child.h"
#include "kernel/tracefs.h"
#include "live/merge.h"
#include "live/perf/events.h"
#include "live/sample_filter.h"
#include "live/bpf/scripts.h"
#include "live/session.h"

enum pl_session_state {
	PL_SESSION_NOT_STARTED,
	PL_SESSION_RUNNING,
	PL_SESSION_LAST_ROUND,
	PL_SESSION_LAST_COUNTS,
};

struct pl_session {
	struct pl_source source;
	struct pl_merge merge;
	const struct pl_live_config *config;
	struct pl_notes *notes;

	GPtrArray *spec_lists; /* each a GPtrArray of struct pl_event_spec */
	GPtrArray *filters;    /* struct pl_filter */
	struct pl_tracefs *tracefs;
	struct pl_child *child;
	struct pl_scripts *scripts;
	struct pl_sample_filters *sample_filters;
	struct pl_perf_events perf;
	GPtrArray *feeds;
	GArray *wakers; /* struct pollfd; the child's comes first */

	pl_snapshot_fn on_snapshot;
	void *snapshot_data;
	sig_atomic_t snapshot_requests;

	enum pl_session_state state;
	bool is_idle;	  /* the source has said so, and waits at the next call */
	bool was_stopped; /* by the timeout, a script or the caller */
	bool was_started;
	bool filters_here; /* and not only in the kernel */
	u64 started;
	u64 round_time;
	u64 targets_checked;
	u64 filtered_counted;
	guint targets_gone;
	u64 lost;
	u64 throttled;
};

enum pl_next pl_session_next(struct pl_source *source, const struct perf_event_header **record, GError **error);

static inline pid_t pl_session_command(const struct pl_session *session)
{
	return session->child ? pl_child_pid(session->child) : 0;
}
