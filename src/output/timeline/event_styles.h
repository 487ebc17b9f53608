/* What the events of a recording become on a timeline. */
#pragma once

#include "model/record.h"

enum pl_timeline_role {
	PL_TIMELINE_AS_INSTANT,
	PL_TIMELINE_AS_PRINT,
	PL_TIMELINE_AS_SPAN_BEGIN,
	PL_TIMELINE_AS_SPAN_END,
	PL_TIMELINE_AS_COUNTER,
	PL_TIMELINE_AS_CALL_ENTRY,
	PL_TIMELINE_AS_CALL_EXIT,
	PL_TIMELINE_AS_SWITCH,
	PL_TIMELINE_AS_WAKING, /* recorded in the waker */
	PL_TIMELINE_AS_WAKEUP, /* recorded in any task */
	PL_TIMELINE_AS_EXEC,
};

#define PL_STYLE_FIELDS 4

/* How one event class is shown. */
struct pl_event_style {
	enum pl_timeline_role role;
	const char *call; /* NULL when the first field has the call's number */
	/* By role: text; name; name, value; id, ret; prev_comm, prev_pid, next_pid, prev_state; pid; line. */
	struct pl_member fields[PL_STYLE_FIELDS];
};

static inline struct pl_value pl_style_field(const struct pl_event_style *style, const struct pl_sample *sample,
					     int index)
{
	struct pl_value fields = pl_sample_fields(sample);

	return pl_value_member(&fields, &style->fields[index]);
}

static inline s64 pl_style_number(const struct pl_event_style *style, const struct pl_sample *sample, int index)
{
	struct pl_value value = pl_style_field(style, sample, index);

	return (s64)pl_value_int(&value);
}

/* One for each event of @catalog. The caller frees the array. */
struct pl_event_style *pl_event_styles(const struct pl_catalog *catalog);
