/* The lines of a trace, in text and in JSON. systrace/output/trace.c decides which are printed, and when. */
#pragma once

#include "output/print/printer.h"
#include "stream/call_trees.h"
#include "systrace/counts.h"
#include "systrace/function_counts.h"

struct pl_trace_lines {
	struct pl_printer printer;
	bool colour;
	bool has_origin;
	u64 origin; /* the time that prints as 0 */
	u32 depth;  /* in a tree of calls, of the next line */
	/* "comm/tid " for @task, which the next line most often shares. */
	struct pl_task task;
	struct pl_buffer label;
};

enum pl_call_line {
	PL_LINE_WHOLE,
	PL_LINE_ENTRY,	   /* name(arguments) ... */
	PL_LINE_CONTINUED, /* ... [continued]: name(what it gave back) = result */
};

/* text.c */
void pl_put_milliseconds(struct pl_buffer *out, u64 nanoseconds, unsigned int width);
void pl_trace_set_origin(struct pl_trace_lines *lines, u64 time);
void pl_trace_print_call(struct pl_trace_lines *lines, const struct pl_traced_call *call, const struct pl_task *task,
			 enum pl_call_line kind);
/* Keeps what the lines of a function's call need of its @entry in the call's note. */
void pl_trace_note_function(const struct pl_trace_lines *lines, struct pl_function_call *call,
			    const struct pl_sample *entry);
/* In a tree, PL_LINE_ENTRY opens a brace, and PL_LINE_CONTINUED closes it. */
void pl_trace_print_function(struct pl_trace_lines *lines, const struct pl_function_call *call, enum pl_call_line kind);
/* A sample that is not a call. */
void pl_trace_print_event(struct pl_trace_lines *lines, const struct pl_item *item, enum pl_trace_event kind);
void pl_trace_print_loss(struct pl_trace_lines *lines, const struct pl_item *item);

/* json.c. @sample gives the stack, and may be NULL. */
void pl_trace_print_json_call(struct pl_printer *printer, const struct pl_traced_call *call, const struct pl_task *task,
			      const struct pl_sample *sample);
void pl_trace_note_json_function(const struct pl_printer *printer, struct pl_function_call *call,
				 const struct pl_sample *entry);
void pl_trace_print_json_function(struct pl_printer *printer, const struct pl_function_call *call);
/* A signal, or a task's exit. */
void pl_trace_print_json_event(struct pl_printer *printer, const struct pl_item *item, enum pl_trace_event kind);

/* summary.c. @threads is what pl_call_counts_finish() gave. */
void pl_trace_print_counts(struct pl_buffer *out, const GList *threads, u64 lost);
void pl_trace_print_json_counts(struct pl_buffer *out, const GList *threads);
/* @rows is what pl_function_counts_finish() gave. */
void pl_trace_print_function_counts(struct pl_buffer *out, const GList *rows, u64 lost);
void pl_trace_print_json_function_counts(struct pl_buffer *out, const GList *rows);
