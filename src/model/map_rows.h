/*
 * A map's contents travel as samples of PL_ROLE_MAP, one for each row and in the order to show them; an empty map as
 * one sample. The event is called "SCRIPT:MAP", and its fields are these, of which recordings hold the names:
 *
 *	kind		an enum pl_map_kind
 *	row, rows	from 0, and how many there are
 *	dropped		updates that it could not take, most often because it was full
 *	min, max, step	only for a linear histogram
 *	unit		only where the values have one: PL_HINT_DURATION or PL_HINT_SIZE
 *	elapsed		only in a run with --interval: nanoseconds since it started. All rows of a dump have one time
 *	key		only where the map has one
 *	value		HASH, COUNTS: the value. STATS: a struct of count, sum, min and max. A histogram: an array of
 *			counts, for negative values, 0, 1, 2 to 3 and so on; if linear, for values below min, each step,
 *			and values from max on; if fine, as PL_FINE_STEPS says
 *
 * A stack in a key or a field is an id, or 0 when it could not be stored. The event PL_STACK_EVENT, which has a call
 * chain and the field "id", defines it. A user address in an aggregate's key is defined in the same way, and is
 * its own id. So is a result of bpf_get_stackid(), which is negative for no stack.
 */
#pragma once

#include <stdbool.h>

#define PL_STACK_EVENT "probelet:stack"

/*
 * A fine histogram has a bucket for negative values, one for each value below twice this, then this many for each power
 * of two, and one for all the rest.
 */
#define PL_FINE_STEPS 64

enum pl_map_kind {
	PL_MAP_KIND_HASH,
	PL_MAP_KIND_COUNTS,
	PL_MAP_KIND_STATS,
	PL_MAP_KIND_HIST,
	PL_MAP_KIND_LINEAR_HIST,
	PL_MAP_KIND_FINE_HIST,
	PL_MAP_KIND_COUNT,
};

static inline bool pl_map_kind_is_histogram(enum pl_map_kind kind)
{
	return kind == PL_MAP_KIND_HIST || kind == PL_MAP_KIND_LINEAR_HIST || kind == PL_MAP_KIND_FINE_HIST;
}
