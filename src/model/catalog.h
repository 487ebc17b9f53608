/*
 * The catalog: all that is needed to decode a stream of perf records. It is complete before the first record, so a
 * recording whose writer was killed still reads. A decoder looks at nothing else: not tracefs, not procfs.
 */
#pragma once

#include <linux/perf_event.h>

#include "base/build_id.h"
#include "model/host.h"
#include "model/type.h"

#define PL_MAX_EVENTS 65536
#define PL_LATEST_IDS 1024
#define PL_KERNEL_FILE "[kernel.kallsyms]"

/* What an event means beyond its fields. */
enum pl_role {
	PL_ROLE_PLAIN,
	PL_ROLE_PRINT,	    /* print(): one string field, "text" */
	PL_ROLE_SPAN_BEGIN, /* one string field, "name" */
	PL_ROLE_SPAN_END,   /* the same */
	PL_ROLE_COUNTER,    /* "name", and an s64 "value" */
	PL_ROLE_MAP,	    /* part of a map's contents: not counted as an event */
	PL_ROLE_TRACE,	    /* one of the events behind "probelet trace" */
	/* The two ends of a call that --calls follows: "call:FUNCTION" and "return:FUNCTION". See struct pl_call_place.
	 */
	PL_ROLE_CALL,
	PL_ROLE_RETURN,
	PL_ROLE_WALL, /* a change of a thread's state: see stream/thread_states.h */
	PL_ROLE_COUNT,
};

/*
 * Follows the common fields in the raw record of those two, and is none of their fields. A return has the same
 * goroutine and depth as its call. In the kernel's functions, both are 0.
 */
struct __attribute__((packed)) pl_call_place {
	u64 goroutine; /* or 0 */
	u64 depth;     /* grows towards the callees: the distance of the call's stack pointer from some fixed address */
	u32 caller;    /* at a user function's entry, the low half of the return address */
	u32 flags;
	u32 kernel_tid, kernel_pid; /* a sample's own ids are 0 outside the pid namespace */
};

#define PL_PLACE_IN_KERNEL 1
#define PL_PLACE_HAS_TAIL_CALLS 2  /* the function can jump to another, which then has the same depth and caller */
#define PL_PLACE_HIDES_CALLER 4	   /* that other may find the kernel's return probe as its caller */
#define PL_PLACE_SWITCHES_STACKS 8 /* the program has coroutines */

/* A byte of padding in the raw record of a print(). It is 1 when an argument put a line break into the text. */
#define PL_PRINT_BREAKS_LINE 8

/* How the user part of a stack is found. */
enum pl_stack_method {
	PL_STACK_WHOLE, /* unwound from a copy while recording */
	PL_STACK_BY_FRAME_POINTERS,
	PL_STACK_BY_DWARF, /* the copy is recorded, and unwound when it is read */
};

/* In a live run, who makes the copy for PL_STACK_WHOLE. An event's attr describes its samples after the unwinding. */
enum pl_stack_copier {
	PL_NOT_COPIED,
	PL_COPIED_BY_KERNEL,
	PL_COPIED_BY_BPF,
};

struct pl_event {
	u32 index;  /* in the catalog */
	char *name; /* "sched:sched_switch", "writes:big_write", "cpu-clock" */
	enum pl_role role;
	struct perf_event_attr attr;
	GArray *ids; /* u64: the sample ids that mean this event */
	/* A struct laid over the raw record, without the common_ fields. NULL when the event has no typed payload. */
	const struct pl_type *fields;
	char *format; /* the kernel's tracepoint format; NULL for an event of ours, whose format follows from @fields */
	enum pl_stack_copier stack_copier;
};

struct pl_catalog {
	GPtrArray *events; /* struct pl_event */
	struct pl_types *types;
	struct pl_host host;
	GHashTable *build_ids; /* path to struct pl_build_id; the kernel's is PL_KERNEL_FILE */
	GHashTable *jit_maps;  /* pid to GBytes: the names of generated code that a recording has kept */
	/* Private. */
	GHashTable *by_id;
	struct pl_known_id {
		u64 id;
		const struct pl_event *event;
	} latest_ids[PL_LATEST_IDS]; /* by the id's low bits. The kernel counts ids up, so most have a place here */
};

struct pl_catalog *pl_catalog_new(void);
void pl_catalog_free(struct pl_catalog *catalog);

typedef struct pl_catalog pl_catalog;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_catalog, pl_catalog_free)

static inline struct pl_event *pl_catalog_event(const struct pl_catalog *catalog, u32 index)
{
	return catalog->events->pdata[index];
}

/* NULL when no event has this sample id. */
static inline const struct pl_event *pl_catalog_find_id(const struct pl_catalog *catalog, u64 id)
{
	const struct pl_known_id *latest = &catalog->latest_ids[id % PL_LATEST_IDS];

	return G_LIKELY(latest->id == id) ? latest->event : g_hash_table_lookup(catalog->by_id, GSIZE_TO_POINTER(id));
}

/* Whether its events are those of every task, and not of a command or of chosen ones. */
bool pl_catalog_is_system_wide(const struct pl_catalog *catalog);

bool pl_catalog_has_copier(const struct pl_catalog *catalog, enum pl_stack_copier copier);

struct pl_event *pl_catalog_add(struct pl_catalog *catalog, const char *name, const struct perf_event_attr *attr);
void pl_catalog_add_id(struct pl_catalog *catalog, struct pl_event *event, u64 id);
/* Keeps a kernel tracepoint's @format, and sets the event's fields from it. */
bool pl_event_set_format(struct pl_catalog *catalog, struct pl_event *event, const char *format, GError **error);

/* A tracepoint's own fields, at their offsets in the raw record, and the tracepoint's id. */
const struct pl_type *pl_type_from_format(struct pl_types *types, const char *format, u32 *id, GError **error);

static inline bool pl_event_is_bpf_output(const struct pl_event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_BPF_OUTPUT;
}

/* Whether a sample stands for a period of some counter, where a trace event stands for itself. */
static inline bool pl_event_is_profile(const struct pl_event *event)
{
	return !event->fields && event->attr.type != PERF_TYPE_TRACEPOINT && !pl_event_is_bpf_output(event);
}

/* Whether any of its samples can be an event: it is no map, and no dummy that only brings names and mappings. */
static inline bool pl_event_has_events(const struct pl_event *event)
{
	return event->role != PL_ROLE_MAP &&
	       (event->attr.type != PERF_TYPE_SOFTWARE || event->attr.config != PERF_COUNT_SW_DUMMY);
}

/* Every live event samples at least these, with sample_id_all and CLOCK_MONOTONIC. */
#define PL_SAMPLE_BASE (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)
