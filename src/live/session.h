/*
 * A live session: scripts and the kernel's own events on one target, as a source of records in time order.
 * The order of calls is: new, add..., prepare, (open the output), read the source to its end, finish, free.
 * Nothing is traced, and the command does not run, until the source is first read.
 */
#pragma once

#include "live/config.h"
#include "stream/source.h"

struct pl_event_spec;
struct pl_scripts;
struct pl_session;

/* Checks the target: a command or a process that does not exist is an error here. */
struct pl_session *pl_session_new(const struct pl_live_config *config, struct pl_notes *notes, GError **error);
/* Detaches everything. A command that still runs gets a SIGTERM; one that was still held back never runs. */
void pl_session_free(struct pl_session *session);

typedef struct pl_session pl_session;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_session, pl_session_free)

/* One -e option, with the options that bind to it. */
struct pl_event_request {
	const char *text;
	GPtrArray *filters; /* the text of each --filter; may be NULL */
	const char *cgroup; /* may be NULL */
};

bool pl_session_add(struct pl_session *session, const struct pl_event_request *request, GError **error);
/* Adds an event that the caller built, and that must outlive the session. */
bool pl_session_add_spec(struct pl_session *session, const struct pl_event_spec *spec, GError **error);
struct pl_scripts *pl_session_scripts(struct pl_session *session);

/* Loads, forks the held-back command, and attaches. After it the catalog is complete. */
bool pl_session_prepare(struct pl_session *session, GError **error);

/* Valid from the start. Freeing the source frees the session: do one or the other. */
struct pl_source *pl_session_source(struct pl_session *session);

/*
 * Whether a snapshot is due, by snapshot() or by request. Ask at each PL_NEXT_IDLE and at the end: by then every
 * record up to the trigger has been given. Returns how many triggers there were since the last call.
 */
u64 pl_session_take_snapshots(struct pl_session *session);

/*
 * After the source's end: notes what was lost and which flag would help, and waits a moment for the command.
 * Returns the exit status: the command's, or 0 without one and after stop() or the timeout.
 */
int pl_session_finish(struct pl_session *session);
