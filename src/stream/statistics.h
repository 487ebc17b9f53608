/*
 * What a live run counts beside its events: what it could not keep, and with --stats what its probes cost. The counts
 * are kept as data, so that recordings and exports have them. The sentences for standard error are made from that data.
 */
#pragma once

#include "base/error.h"

/* Recordings hold these numbers, so a new kind goes at the end. */
enum pl_statistic_kind {
	PL_STATISTIC_PROBE_HITS,	/* detail: the nanoseconds that they took together */
	PL_STATISTIC_SKIPPED_HITS,	/* by the kernel, which runs one tracing program at a time on a CPU */
	PL_STATISTIC_CROWDED_HITS,	/* too many calls were in progress for a return probe or the scratch memory */
	PL_STATISTIC_DROPPED_SAMPLES,	/* by the kernel, although their ring had room */
	PL_STATISTIC_MAP_FULL,		/* detail: the map's number of keys */
	PL_STATISTIC_MAP_FULL_OR_RANGE, /* the same for STATS, which also drops what is too large */
	PL_STATISTIC_OUT_OF_RANGE,	/* STATS without keys */
	PL_STATISTIC_MISROUTED_RECORDS,
	PL_STATISTIC_CUT_RECORDS,
	PL_STATISTIC_UNTIMED_STARTS,
	PL_STATISTIC_UNSTORED_STACKS,
	PL_STATISTIC_UNREAD_ARGUMENTS,
	PL_STATISTIC_CUT_ARGUMENTS, /* detail: how many bytes were kept */
	PL_STATISTIC_MISSED_CALLS,
	PL_STATISTIC_LOST_TASK_RECORDS,
	PL_STATISTIC_UNRETURNED_CALLS,
	PL_STATISTIC_UNSEEN_RETURNS,
	PL_STATISTIC_UNPROBED_PROCESSES,
	PL_STATISTIC_UNREADABLE_HITS,
	PL_STATISTIC_UNREADABLE_KEYS,
	PL_STATISTIC_UNRAISED_SEMAPHORES,
	PL_STATISTIC_SKIPPED_DUMPS,
	PL_STATISTIC_UNSAVED_ROWS,
	PL_STATISTIC_TRUNCATED_STACKS,
	PL_STATISTIC_UNREAD_PYTHON_STACKS,
	PL_STATISTIC_ADDED_ROWS,
	PL_STATISTIC_UNREADABLE_VALUES,
	PL_STATISTIC_OUTGROWN_HOLDS,
	PL_STATISTIC_UNENDED_HOLDS,
	PL_STATISTIC_LOST_HOLD_MARKS,
	PL_STATISTIC_KIND_COUNT,
};

/* The texts are borrowed from the source. */
struct pl_statistic {
	enum pl_statistic_kind kind;
	const char *script; /* its path, or NULL */
	const char *name;   /* of the probe, map or timer; or NULL */
	u64 count;
	u64 detail;
};

/* Appends to a GArray of struct pl_statistic. A count of 0 is left out, except for a probe's hits. */
void pl_statistics_add(GArray *statistics, struct pl_statistic statistic);

/* The words that JSON uses. The second is NULL for a kind that has no detail. */
const char *pl_statistic_kind_name(enum pl_statistic_kind kind);
const char *pl_statistic_detail_name(enum pl_statistic_kind kind);
/* For people. The caller frees it. */
char *pl_statistic_text(const struct pl_statistic *statistic);
/* The sum of the counts whose kind JSON calls as it calls @kind. @statistics may be NULL, here and below. */
u64 pl_statistics_total(const GArray *statistics, enum pl_statistic_kind kind);
void pl_statistics_say(const GArray *statistics, struct pl_notes *notes);
