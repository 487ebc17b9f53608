/*
 * The BPF half of a live session: scripts, their probes, the target set and the rings that emit() fills.
 * The order of calls is: add..., load, (fork the command), attach, start, (rounds), stop, (last round), free.
 * A session that adds nothing needs no BPF rights, and every call then does nothing.
 */
#pragma once

#include "live/feed.h"
#include "model/catalog.h"
#include "object/script.h"

struct pl_event_spec;
struct pl_filter;
struct pl_live_config;
struct pl_scripts;

/* Opens a counter for a map's ".event" term: one descriptor for each possible CPU, -1 where there is none. */
typedef GArray *(*pl_open_counter_fn)(void *data, const char *name, GError **error);

struct pl_scripts *pl_scripts_new(const struct pl_live_config *config, struct pl_catalog *catalog,
				  struct pl_notes *notes);
void pl_scripts_free(struct pl_scripts *scripts);

/* Whether @spec is for this half: a script, a bpf-output event, or a tracepoint that has a @filter. */
bool pl_scripts_takes(const struct pl_event_spec *spec, const struct pl_filter *filter);
/* Compiles and checks, and adds the events to the catalog. @filter may be NULL. */
bool pl_scripts_add(struct pl_scripts *scripts, const struct pl_event_spec *spec, const struct pl_filter *filter,
		    GError **error);

/* Adds a script that holds sample filters. Returns its struct pl_probe list, whose sites are loaded with the rest. */
const GPtrArray *pl_scripts_add_filter(struct pl_scripts *scripts, const struct pl_event_spec *spec, GError **error);
/* The site that copies @event's records, when it is a tracepoint of the command line. Else NULL. */
struct pl_site *pl_scripts_recorder(const struct pl_scripts *scripts, const struct pl_event *event);
/*
 * Adds the object that the binary carries as @file, with events called "@system:NAME" and of PL_ROLE_TRACE. Its probes
 * on every system call run outermost, for the calls that @selected has (object/site.h).
 */
struct pl_script *pl_scripts_add_builtin(struct pl_scripts *scripts, const char *file, const char *system,
					 const u8 selected[PL_SYSCALL_SLOTS], GError **error);
/* The script's parameters with their types, defaults and help, as lines of text. It needs no BPF rights. */
char *pl_scripts_describe(const struct pl_live_config *config, const struct pl_event_spec *spec, struct pl_notes *notes,
			  GError **error);

bool pl_scripts_load(struct pl_scripts *scripts, GError **error);
/* @command is the held-back child, or 0. */
bool pl_scripts_attach(struct pl_scripts *scripts, pid_t command, pl_open_counter_fn open_counter, void *data,
		       GError **error);
/* For the held-back child to call just before execve(), where that call itself is to be seen. */
void pl_scripts_join(struct pl_scripts *scripts);
void pl_scripts_start(struct pl_scripts *scripts);
/* Ends all probes, and queues the maps' contents and the last counts for the last round. */
void pl_scripts_stop(struct pl_scripts *scripts);
/* Of the lost events that were queued, those that were no matter of room: see missed_hits.h. */
u64 pl_scripts_missed_hits(const struct pl_scripts *scripts);

/* Appends this half's struct pl_feed pointers. */
void pl_scripts_feeds(struct pl_scripts *scripts, GPtrArray *feeds);
/* Readable when a round is due early; -1 when there is no script. */
int pl_scripts_wake_fd(const struct pl_scripts *scripts);

struct pl_script_requests {
	bool stop;
	u64 snapshots;	   /* calls of snapshot() since the last round */
	u64 snapshot_time; /* of the first of them */
};

/* Call before each round's poll. It empties the wake descriptor, and queues the maps when --interval is due. */
void pl_scripts_begin_round(struct pl_scripts *scripts, struct pl_script_requests *requests);
