/* What the Python package needs beyond the public API. The two are installed together, so this may change. */
#pragma once

#include <probelet/probelet.h>

#pragma GCC visibility push(default)

/* Starts tracing and the command, which would otherwise wait for the first probelet_next(). */
void probelet_private_begin(struct probelet_trace *trace);
/* Has the running script's maps read soon. They arrive while the caller goes on taking events. */
void probelet_private_ask_for_maps(struct probelet_trace *trace);
/* After PROBELET_IDLE: those maps as lines of JSON, or NULL if they have not arrived yet. */
const char *probelet_private_take_maps(struct probelet_trace *trace);
/* See pl_open_directory(). The directories are as private as the recording. When that fails, so does the trace. */
int probelet_private_open_directory(struct probelet_trace *trace, const char *path);
/*
 * JSON: {"events": [NAME, or null for a map or a dummy, ...], "host": NAME, "export_mode": PERMISSIONS,
 * "wall_clock_offset": NANOSECONDS or null}
 */
const char *probelet_private_describe(struct probelet_trace *trace);
/*
 * The next events as a JSON object: see pl_batch_describe(). Its "step" is PROBELET_EVENT if more may follow at once.
 * Batches are numbered from 0. A caller that was interrupted asks for the same @number again, and loses nothing.
 */
const char *probelet_private_batch(struct probelet_trace *trace, uint64_t number);
/* Collects the events of class @index into a table. When that fails, so does the trace. */
void probelet_private_collect(struct probelet_trace *trace, unsigned int index, const char *const *columns);
/* Reads until the tables have grown by about @bytes. Then it returns PROBELET_IDLE. */
enum probelet_step probelet_private_fill(struct probelet_trace *trace, size_t bytes);
/* See pl_columns_take(). */
const char *probelet_private_take(struct probelet_trace *trace, unsigned int index);
void probelet_private_free(void *column);

#pragma GCC visibility pop
