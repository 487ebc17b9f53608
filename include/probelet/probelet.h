/* SPDX-License-Identifier: MIT */
/*
 * libprobelet: reads a recording, or runs a script, and walks the events. docs/library.md is the manual.
 * The library prints nothing and installs no signal handler. One thread at a time may use a trace.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <probelet/version.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Events in time order, from a file or from a running script. */
struct probelet_trace;
/* Valid, like everything that is taken from it, until its trace moves on. */
struct probelet_event;

/* Zero the members that you do not need. Later versions add members at the end. */
struct probelet_options {
	size_t size;		    /* sizeof(struct probelet_options) */
	const char *const *command; /* a command to run and trace; ends with NULL */
	const char *const *params;  /* "name=value" for the script's PARAMs; ends with NULL */
	uint64_t timeout_ns;
	uint64_t buffer_size; /* bytes for each CPU, as -m */
	int32_t pid;	      /* a process to trace. With neither this nor a command, everything is traced */
	int32_t stacks;	      /* not 0: record the stack of each event */
};

/* These never return NULL. A trace that could not be opened has an error, and no events. */
struct probelet_trace *probelet_open(const char *path);
/* Compiles and attaches. Tracing and the command start when the first event is asked for. @options may be NULL. */
struct probelet_trace *probelet_start(const char *script, const struct probelet_options *options);
/* Stops a script that still runs. Takes NULL too. */
void probelet_close(struct probelet_trace *trace);

/* Why the trace failed, or NULL. */
const char *probelet_error(const struct probelet_trace *trace);

enum probelet_error_code {
	PROBELET_ERROR_NONE = 0,
	PROBELET_ERROR_USAGE = 1,	/* an argument or an option is wrong */
	PROBELET_ERROR_SYSTEM = 2,	/* a file, a process, a right or a resource is missing */
	PROBELET_ERROR_UNSUPPORTED = 3, /* this kernel or machine cannot do it */
	PROBELET_ERROR_SCRIPT = 4,	/* the script does not compile, load or attach */
	PROBELET_ERROR_DATA = 5,	/* the file is damaged, or is no recording */
};

/* The same for programs. Since API version 2. */
enum probelet_error_code probelet_error_code(const struct probelet_trace *trace);
/* The oldest warning that has not been taken, or NULL. Valid until the next call. */
const char *probelet_take_warning(struct probelet_trace *trace);

enum probelet_step {
	PROBELET_FAILED = -1,
	PROBELET_END = 0,
	PROBELET_EVENT = 1,
	PROBELET_IDLE = 2, /* nothing for now; the next call may wait */
};

enum probelet_step probelet_next(struct probelet_trace *trace, const struct probelet_event **event);
/*
 * For an event loop: a descriptor that is readable when probelet_next() should be called, until it gives PROBELET_IDLE.
 * From now on, that does not wait for a script's events. The trace owns the descriptor. It is -1 for a recording, and
 * for a trace that has failed. Since API version 2.
 */
int probelet_fd(struct probelet_trace *trace);

/* Returns whether to go on. */
typedef bool (*probelet_callback)(const struct probelet_event *event, void *data);
/* Calls @callback for each event that is left. Returns false when the trace failed. */
bool probelet_each(struct probelet_trace *trace, probelet_callback callback, void *data);
/* Ends a script after the events that it has sent, or a recording at once. Safe in a signal handler or other thread. */
void probelet_stop(struct probelet_trace *trace);

enum probelet_counter {
	PROBELET_COUNT_EVENTS = 0,
	PROBELET_COUNT_LOST = 1,
	PROBELET_COUNT_FILTERED = 2,
	PROBELET_COUNT_THROTTLED = 3,
};

/* So far. */
uint64_t probelet_count(const struct probelet_trace *trace, enum probelet_counter counter);
/* After the end: the exit status of the command, or 0. */
int probelet_exit_status(const struct probelet_trace *trace);
/* After the end: the script's maps and the summary, as the lines of --format json. NULL before. */
const char *probelet_results_json(const struct probelet_trace *trace);

const char *probelet_event_name(const struct probelet_event *event);
/* What was not recorded is 0 for the time, and -1 for the next three. */
uint64_t probelet_event_time(const struct probelet_event *event);
int32_t probelet_event_cpu(const struct probelet_event *event);
int32_t probelet_event_pid(const struct probelet_event *event);
int32_t probelet_event_tid(const struct probelet_event *event);
const char *probelet_event_comm(const struct probelet_event *event);
/* The whole event, with its stack if it has one, as a line of --format json. */
const char *probelet_event_json(const struct probelet_event *event);

/*
 * An event's fields are numbered from 0, in the same way for every event of its kind. Structs, unions and fixed arrays
 * are taken apart: "a", "b.c", "d[2]".
 */
enum probelet_kind {
	PROBELET_NONE = 0, /* there is no such field, or it has no value in this event, as behind a NULL pointer */
	PROBELET_SIGNED = 1,
	PROBELET_UNSIGNED = 2,
	PROBELET_FLOAT = 3,
	PROBELET_TEXT = 4,
	PROBELET_BYTES = 5, /* an array of variable length, an integer of 128 bits, or an untyped payload */
};

int probelet_field_count(const struct probelet_event *event);
/* -1 when there is no such field. */
int probelet_field_index(const struct probelet_event *event, const char *name);
/* These give 0 or NULL for a field that is missing or of another kind. */
const char *probelet_field_name(const struct probelet_event *event, int field);
enum probelet_kind probelet_field_kind(const struct probelet_event *event, int field);
/* Cast the value of an UNSIGNED to uint64_t. */
int64_t probelet_field_int(const struct probelet_event *event, int field);
/* The name that an enum has for its value. */
const char *probelet_field_label(const struct probelet_event *event, int field);
double probelet_field_float(const struct probelet_event *event, int field);
/* TEXT or BYTES. There need not be a NUL after them. */
const void *probelet_field_bytes(const struct probelet_event *event, int field, size_t *size);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
