/*
 * The outputs of "report". One reader turns a stream into stacks with weights (weighted_stacks.h), and a view shows
 * those: as a table, as a tree of callers or callees, as folded stacks or as a flame graph.
 */
#pragma once

#include "base/buffer.h"
#include "output/print/lines.h"

enum pl_report_column {
	PL_REPORT_COMMAND,
	PL_REPORT_FILE,
	PL_REPORT_SYMBOL,
	PL_REPORT_LINE,
	PL_REPORT_THREAD,
	PL_REPORT_PID,
	PL_REPORT_CPU,
	PL_REPORT_STATE,
	PL_REPORT_COLUMN_COUNT,
};

struct pl_report_columns {
	u32 count;
	enum pl_report_column columns[PL_REPORT_COLUMN_COUNT];
};

/* Reads a list such as "comm,symbol" into a struct pl_report_columns; it fits struct pl_option. */
bool pl_set_report_columns(void *field, const char *argument, GError **error);
bool pl_report_has_column(const struct pl_report_columns *columns, enum pl_report_column column);

/* All zero is the table of all samples. */
struct pl_report_options {
	/* What to read. */
	const char *map;
	const char *weight; /* a field */
	const char *callers_of, *callees_of;
	/* How to show it. */
	struct pl_report_columns columns;
	bool children;
	bool compares; /* an older recording comes first */
	bool lines;
	bool has_states; /* it is of wall-clock time */
	u64 max_rows;	 /* of each event's table in text; 0 for all */
	enum pl_format format;
};

struct pl_weighted_stack {
	const char *source; /* the event or the map */
	const char *unit;   /* the field or the map that @weight is from; NULL when that is the sample's period */
	const struct pl_item *item;    /* NULL for a row of a map */
	const char *heading;	       /* the command, or the rest of the row's key; may be NULL */
	const struct pl_frame *frames; /* the one nearest the root of a tree comes last */
	size_t frame_count;
	u64 weight;
	/* For wall-clock time, what the thread did, which is also the innermost frame. Else NULL. */
	const char *state;
	bool is_off_cpu;
	bool is_old; /* from the recording that is compared with */
};

struct pl_report_view {
	void (*add)(struct pl_report_view *view, const struct pl_weighted_stack *stack);
	bool (*finish)(struct pl_report_view *view, struct pl_stream *stream, GError **error);
	void (*free)(struct pl_report_view *view);
	bool needs_callers; /* otherwise it gets only the innermost frame */
};

static inline void pl_report_view_free(struct pl_report_view *view)
{
	view->free(view);
}

typedef struct pl_report_view pl_report_view;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_report_view, pl_report_view_free)

/* These borrow their arguments. */
struct pl_report_view *pl_report_table_new(struct pl_buffer *out, const struct pl_report_options *options);
/* For callers_of and callees_of. */
struct pl_report_view *pl_report_tree_new(struct pl_buffer *out, const struct pl_report_options *options);
/* One of @folded and @flamegraph may be NULL. */
struct pl_report_view *pl_report_stacks_new(struct pl_buffer *folded, struct pl_buffer *flamegraph,
					    const struct pl_report_options *options);
