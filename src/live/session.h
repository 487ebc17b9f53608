/*
 * A live session: scripts and the kernel's own events on one target, as a source of records in time order.
 * The order of calls is: new, add..., prepare, start, read the source to its end, finish, free.
 * Nothing is traced, and the command does not run, until the start.
 */
#pragma once

#include "base/buffer.h"
#include "live/loop.h"

struct pl_event_spec;
struct pl_script_set;
struct pl_session;

/* Checks the target: a command or a process that does not exist is an error here. */
struct pl_session *pl_session_new(const struct pl_live_config *config, struct pl_notes *notes, GError **error);
/* Detaches everything. A command that still runs gets a SIGTERM; one that was still held back never runs. */
void pl_session_free(struct pl_session *session);

typedef struct pl_session pl_session;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_session, pl_session_free)

/* One -e option, with the options that bind to it. */
struct pl_event_request {
	const char *text;   /* NULL for cycles, or cpu-clock where there is no PMU */
	GPtrArray *filters; /* the text of each --filter; may be NULL */
	char *cgroup;	    /* may be NULL */
	bool follows_calls; /* @text is that of a --calls */
};

bool pl_session_add(struct pl_session *session, const struct pl_event_request *request, GError **error);
/* Adds an event that the caller built, and that must outlive the session. */
bool pl_session_add_spec(struct pl_session *session, const struct pl_event_spec *spec, GError **error);
/* The same for several, with the text of each --filter. */
bool pl_session_add_filtered(struct pl_session *session, const struct pl_event_spec *const *specs, guint count,
			     const GPtrArray *filters, GError **error);
struct pl_script_set *pl_session_scripts(struct pl_session *session);

/* Loads, forks the held-back command, and attaches. After it the catalog is complete. */
bool pl_session_prepare(struct pl_session *session, GError **error);

/* Valid from the start. Freeing the source frees the session: do one or the other. */
struct pl_source *pl_session_source(struct pl_session *session);

/* Starts the probes and lets the command run. Reading the source does this too, if it has not been done. */
bool pl_session_start(struct pl_session *session, GError **error);
/* Ends the run as stop() in a script does. The source still gives what came before. */
void pl_session_stop(struct pl_session *session);

/* After the preparing: a descriptor that is readable when the source is worth asking, which then never waits. */
int pl_session_fd(struct pl_session *session, GError **error);
/* Brings the source's statistics up to date, and returns them. */
const GArray *pl_session_count(struct pl_session *session);
/* Appends the rows of the scripts' maps as they are now, as records. */
void pl_session_put_maps(struct pl_session *session, struct pl_buffer *records);
/* Has the source give those rows soon, after the stacks that their keys name. */
void pl_session_ask_for_maps(struct pl_session *session);
/* While the source is idle: whether it has done so. */
bool pl_session_has_given_maps(const struct pl_session *session);

/* While the source is idle: the time up to which it has given every record. */
u64 pl_session_reached(const struct pl_session *session);

void pl_session_on_snapshot(struct pl_session *session, pl_snapshot_fn on_snapshot, void *data);
void pl_session_on_stop(struct pl_session *session, pl_stop_fn on_stop, void *data);

/*
 * After the source's end: notes what was lost and which flag would help, and waits a moment for the command.
 * Returns the exit status: the command's, or 0 without one and after stop() or the timeout.
 */
int pl_session_finish(struct pl_session *session);
