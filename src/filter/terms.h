/* The numbers of a perf sample that a filter can name, and where each is: in a record, and in the kernel. */
#pragma once

#include "model/record.h"

/* How a BPF program gets a term where the kernel has not filled in a sample. */
enum pl_origin {
	PL_ORIGIN_NONE,
	PL_ORIGIN_IP,
	PL_ORIGIN_ADDR,
	PL_ORIGIN_PERIOD,
	PL_ORIGIN_PID,
	PL_ORIGIN_TID,
	PL_ORIGIN_CPU,
	PL_ORIGIN_UID,
	PL_ORIGIN_GID,
	PL_ORIGIN_CGROUP,
};

struct pl_bit_range {
	u8 shift;
	u8 width;
};

/* One number as the kernel delivers it. */
struct pl_sample_word {
	u64 sample_bits;    /* a record has it with any of these; 0 when no record does */
	const char *option; /* of record, that adds it */
	u16 offset;	    /* in struct pl_sample */
	u8 size;
	const char *member; /* of the kernel's struct perf_sample_data */
	enum pl_origin origin;
};

struct pl_sample_term {
	const char *name;
	struct pl_sample_word word;
	/* The term is these bits of the word, the second range above the first. Without any, the whole word. */
	struct pl_bit_range ranges[2];
	const struct pl_enumerator *constants; /* ends with a NULL name; may be NULL */
};

/* Ends with a NULL name. */
extern const struct pl_sample_term pl_sample_terms[];

/* The task's own cgroup of version 2, whatever its samples say. */
extern const struct pl_sample_term pl_task_cgroup_term;

/* NULL for an unknown @name. What "weight" means depends on the event's @sample_type. */
const struct pl_sample_term *pl_sample_term_find(const char *name, u64 sample_type);
u64 pl_sample_term_value(const struct pl_sample_term *term, const struct pl_sample *sample);
/* Makes an event with @attr sample one of @sample_bits. */
void pl_attr_require(struct perf_event_attr *attr, u64 sample_bits);

/* The fields of perf_event_attr that a filter can name. The list ends with NULL. */
extern const char *const pl_attr_field_names[];
extern const struct pl_enumerator pl_attr_type_constants[];
bool pl_attr_field(const struct perf_event_attr *attr, const char *name, u64 *value);
