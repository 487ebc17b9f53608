/*
 * Follows what the registers and the stack of a function hold, as far as that says something about its maps. It proves
 * nothing, and no program's safety rests on it: it serves to find the types of events, and the fields with stack ids or
 * histograms.
 */
#pragma once

#include "object/functions.h"

#define PL_FRAME_SIZE 512
#define PL_SLOT_SIZE 4
#define PL_ANY_OFFSET INT32_MIN

enum pl_held_kind {
	PL_HELD_UNKNOWN,
	PL_HELD_NUMBER,	  /* the constant @offset */
	PL_HELD_MAP,	  /* the map @origin, which is a symbol's index */
	PL_HELD_STACK_ID, /* a result of bpf_get_stackid() for the map @origin */
	PL_HELD_TIME,	  /* a reading of a clock */
	PL_HELD_LOG2,	  /* a result of the script's own log2(), perhaps scaled to index an array */
	/* The rest are pointers, each with an @offset. */
	PL_HELD_FRAME,
	PL_HELD_GLOBAL,	     /* to the variable @origin, which is a symbol's index */
	PL_HELD_MAP_VALUE,   /* to a value of the map @origin */
	PL_HELD_BUCKET,	     /* the same, plus a PL_HELD_LOG2 */
	PL_HELD_RESERVATION, /* to what the instruction @origin has reserved in a ring buffer */
	PL_HELD_ARGUMENT,    /* to whatever the caller gave in the register @origin */
};

struct pl_held {
	enum pl_held_kind kind;
	u32 origin;
	s32 offset;
};

struct pl_flow_state {
	struct pl_held registers[MAX_BPF_REG];
	struct pl_held slots[PL_FRAME_SIZE / PL_SLOT_SIZE]; /* from the frame's lowest address up */
};

struct pl_flow_visitor {
	/* What a load through a pointer into a map's value gives. */
	struct pl_held (*load)(void *data, struct pl_held pointer);
	/* Gets the state before each instruction that can be reached, in their order. */
	void (*visit)(void *data, u32 index, const struct pl_flow_state *state);
	void *data;
	const bool *in_log2; /* optional: whether each instruction belongs to an inlined log2() */
};

/* @arguments has what is known of r1 to r5. */
void pl_flow_follow(const struct pl_object *object, const struct pl_function *function, const struct pl_held *arguments,
		    const struct pl_flow_visitor *visitor);

/* What lies @offset bytes from the frame pointer. */
struct pl_held pl_flow_slot(const struct pl_flow_state *state, s64 offset);
/* @pointer, @distance bytes further on. */
struct pl_held pl_held_moved(struct pl_held pointer, s64 distance);

static inline bool pl_held_equal(struct pl_held first, struct pl_held second)
{
	return first.kind == second.kind && first.origin == second.origin && first.offset == second.offset;
}
