/*
 * What one instance contributes to one kernel program: generated functions, and the scratch memory that they share.
 * Nothing in this directory makes a system call. It only produces instructions, and says which maps they need.
 *
 * The registers follow BPF's calling convention. A call takes its arguments in r1 to r5, answers in r0, destroys r1 to
 * r5, and keeps r6 to r9. Code that pl_asm_inline() adds is not a call, and keeps nothing but the stack.
 *
 * Taking a stack needs the program's context. A generated function that may need it gets it in r5 when the probe's own
 * function is the caller. The script's other functions cannot pass it on, so for them the wrapper takes the stack in
 * advance.
 */
#pragma once

#include "instance/instance.h"

/* A part of the scratch memory. It belongs to one run of the program, starts as zeroes, and is never cleared. */
struct pl_region {
	struct pl_asm *address;
	u32 size;
};

/* See link/outbox.h. */
struct pl_outbox_plan {
	bool takes_ring_output; /* what bpf_ringbuf_output() sends goes through it too */
	bool is_used;
	u32 room, largest, most; /* as in PL_OUTBOX_LIMITS() */
};

struct pl_linker {
	struct pl_instance *instance;
	struct pl_codegen *codegen;
	const struct pl_routines *routines;
	bool has_slots; /* tasks can preempt each other inside it, so each takes a slot of the scratch memory */
	bool is_lean;	/* see struct pl_linked */
	bool in_syscall;
	bool may_fault;	      /* its reads wait for a page that is not in memory */
	bool is_on_own_stack; /* the hook has no saved registers, so the kernel's stack starts inside the program */
	enum pl_call_role call_role;
	bool times_calls; /* it has a timer or a hold that belongs to a call or a goroutine */
	GPtrArray *functions;
	GPtrArray *tables;   /* struct pl_private_map, beside the scratch memory */
	GHashTable *by_name; /* those of @functions that pl_linker_function() made */
	GHashTable *regions; /* struct pl_region, by name */
	/* With @has_slots: the first answers whether it got one. Both do nothing if no scratch memory is needed. */
	struct pl_asm *claim_slot, *release_slot;
	struct pl_outbox_plan outbox;
	/* For the callbacks of timers, which can interrupt the program, and so need scratch memory of their own. */
	struct pl_linker *of_timers;
	u32 early_frames[(PL_STACK_KERNEL | PL_STACK_USER | PL_STACK_COPIED) +
			 1]; /* by parts: what to take in advance */
};

/* Where a generated function is called from. */
struct pl_caller {
	struct pl_linker *linker;
	bool has_context;
	bool announces; /* the current task need not be a target */
	u32 depth;	/* how many generated functions lie between it and the wrapper */
};

/* For what a function of @caller calls in turn. */
static inline struct pl_caller pl_caller_inside(const struct pl_caller *caller)
{
	struct pl_caller inside = *caller;

	inside.depth++;
	return inside;
}

/* Whether the site's wrapper turns preemption off around the body. It does wherever it must and can. */
bool pl_site_holds_cpu(const struct pl_site *site, const struct pl_preemption *preemption);

struct pl_linker *pl_linker_new(struct pl_instance *instance, const struct pl_site *site, bool is_lean);
void pl_linker_free(struct pl_linker *linker);

/*
 * The function of the formatted name for @caller. It has no instructions when it is new. Listings show the name, so
 * @subject, which may be NULL, is there to keep apart functions whose names are alike.
 */
struct pl_asm *pl_linker_function(const struct pl_caller *caller, const void *subject, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
/* Adds code that keeps r6 to r9, and sets r0 to at least @size bytes of the region of the formatted name. */
void pl_linker_region(struct pl_linker *linker, struct pl_asm *code, u32 size, const char *format, ...)
	G_GNUC_PRINTF(4, 5);
/* After the last of those calls. Moves the tables, and the scratch memory if any is needed, to @maps: struct
 * pl_private_map. */
bool pl_linker_finish(struct pl_linker *linker, GPtrArray *maps, GError **error);

/* Adds a call that copies r2 bytes, or a string, from any address in r3 to r1. r0 is negative if that fails. */
void pl_linker_read(const struct pl_linker *linker, struct pl_asm *code, bool is_text);
/* The same for a string that becomes "(unreadable)" in that case. r0 is its size with the NUL. */
void pl_linker_read_marked(const struct pl_linker *linker, struct pl_asm *code);

/* A function's first step: returns where it has put the context, or 0 when it has none. */
s16 pl_linker_keep_context(const struct pl_caller *caller, struct pl_asm *code);
/* Passes that on to the next generated function. */
void pl_linker_pass_context(struct pl_asm *code, s16 context);
/* Returns what @function does. The frame of @code stays on the kernel's stack meanwhile, as pl_caller's depth says. */
void pl_linker_end_with_call(struct pl_asm *code, const struct pl_asm *function);
