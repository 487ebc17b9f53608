/* A system call's arguments and result as people read them. One decoder writes both text and JSON. */
#pragma once

#include "base/buffer.h"
#include "systrace/calls.h"

/* name: value, name: value. With @only_from_exit, just those whose memory was read when the call returned. */
void pl_show_arguments(struct pl_buffer *out, const struct pl_traced_call *call, bool only_from_exit);
/* 3</etc/passwd>, 0 (Timeout), -1 ENOENT (No such file or directory), or ? when there is none. */
void pl_show_result(struct pl_buffer *out, const struct pl_traced_call *call);
/* Members of a JSON object: "fields", and those of the others in docs/trace.md that apply, from "decoded" to "error".
 */
void pl_show_call_json(struct pl_buffer *out, const struct pl_traced_call *call);
/*
 * The argv of an exec that has succeeded, as untrusted bytes: its words with spaces between them, and "..." for what
 * was not captured. False for any other call.
 */
bool pl_show_command_line(struct pl_buffer *out, const struct pl_traced_call *call);

/*
 * For a PL_TRACE_SIGNAL: SIGCHLD {code: CLD_EXITED, pid: 7}. For a PL_TRACE_TASK_EXIT: exited with 0, or killed by
 * SIGTERM. Or the same as a JSON object.
 */
void pl_show_task_event(struct pl_buffer *out, enum pl_trace_event kind, const struct pl_sample *sample, bool as_json);
