/* What the events of a recording become on a timeline. */
#pragma once

#include "model/catalog.h"

enum pl_timeline_role {
	PL_TIMELINE_AS_INSTANT,
	PL_TIMELINE_AS_PRINT,
	PL_TIMELINE_AS_SPAN_BEGIN,
	PL_TIMELINE_AS_SPAN_END,
	PL_TIMELINE_AS_COUNTER,
	PL_TIMELINE_AS_CALL_ENTRY,
	PL_TIMELINE_AS_CALL_EXIT,
	PL_TIMELINE_AS_SWITCH,
};

/* How one event class is shown. */
struct pl_event_style {
	enum pl_timeline_role role;
	const char *call; /* NULL when the first field has the call's number */
	/* By role: text; name; name, value; id, ret; prev_comm, prev_pid, next_pid. */
	struct pl_member fields[3];
};

/* One for each event of @catalog. The caller frees the array. */
struct pl_event_style *pl_event_styles(const struct pl_catalog *catalog);
