/*
 * What the names in a filter mean for an event. The event's own fields come first, as in the kernel's tracepoint
 * filters; "sample.NAME" and "fields.NAME" say which is meant.
 */
#pragma once

#include "filter/predicate.h"

/* A live event can be asked about its task, which a recording cannot. */
enum pl_filter_time {
	PL_FILTER_LIVE,
	PL_FILTER_RECORDED,
};

enum pl_meaning_kind {
	PL_MEANS_NOTHING,
	PL_MEANS_ABSENT, /* a term that the event's samples do not have */
	PL_MEANS_DATUM,
	PL_MEANS_ATTR,
	PL_MEANS_EVENT_NAME,
};

struct pl_meaning {
	enum pl_meaning_kind kind;
	struct pl_datum datum;
	u64 attr_value;
	const struct pl_enumerator *constants; /* may be NULL */
	u64 sample_bits;		       /* the event must sample one of these, if there are any */
	const char *option;		       /* which adds them; may be NULL */
	bool hides_term;
};

struct pl_meaning pl_meaning_of(const char *name, const struct pl_event *event, enum pl_filter_time time);

/* Makes the live @event sample what @filter's terms need. */
void pl_filter_require_terms(const struct pl_filter *filter, struct pl_event *event);
/* Fails for a name that none of @events has, and notes one that only some have. */
bool pl_filter_check_names(const struct pl_filter *filter, const GPtrArray *events, enum pl_filter_time time,
			   struct pl_notes *notes, GError **error);

/* The unsigned number of @size bytes at @offset in the raw record. */
struct pl_datum pl_datum_of_bytes(u32 offset, u32 size);
