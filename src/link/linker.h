/*
 * What one instance contributes to one kernel program: generated functions, and the scratch memory that they share.
 * Only the generators in this folder use it.
 *
 * A generated function that may need a stack gets the context in r5 when the probe's own function calls it. Other
 * functions cannot pass one on, so for them the wrapper takes the stack in advance.
 */
#pragma once

#include "instance/instance.h"

/* A part of the scratch memory. It belongs to one run of the program, starts as zeroes, and is never cleared. */
struct pl_region {
	struct pl_asm *address;
	u32 size;
};

struct pl_linker {
	struct pl_instance *instance;
	struct pl_codegen *codegen;
	const struct pl_routines *routines;
	bool has_slots; /* tasks can preempt each other inside it, so each takes a slot of the scratch memory */
	bool in_syscall;
	bool at_user_entry;
	GPtrArray *functions;
	GHashTable *made;      /* functions, by name */
	GHashTable *regions;   /* struct pl_region, by name */
	struct pl_asm *owners; /* gives the owners of those slots */
	int scratch_fd;
	u32 early_frames[(PL_STACK_KERNEL | PL_STACK_USER) + 1]; /* by parts: what to take in advance */
};

/* Where a generated function is called from. */
struct pl_caller {
	struct pl_linker *linker;
	bool has_context;
	bool announces; /* the current task need not be a target */
};

struct pl_linker *pl_linker_new(struct pl_instance *instance, const struct pl_site *site);
void pl_linker_free(struct pl_linker *linker);

/* The function of the formatted name for @caller. It has no instructions when it is new. */
struct pl_asm *pl_linker_function(const struct pl_caller *caller, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Adds code that keeps r6 to r9, and sets r0 to at least @size bytes of the region of the formatted name. */
void pl_linker_region(struct pl_linker *linker, struct pl_asm *code, u32 size, const char *format, ...)
	G_GNUC_PRINTF(4, 5);
/* After the last of those calls. */
bool pl_linker_finish(struct pl_linker *linker, GError **error);

/* A function's first step: returns where it has put the context, or 0 when it has none. */
s16 pl_linker_keep_context(const struct pl_caller *caller, struct pl_asm *code);
/* Passes that on to the next generated function. */
void pl_linker_pass_context(struct pl_asm *code, s16 context);
/* Sets r0 to a struct pl_callchain of the current stack. It keeps r6 to r8. */
void pl_linker_stack(struct pl_linker *linker, struct pl_asm *code, s16 context, u32 parts, u32 max_frames);

/* These keep r6 to r9. @from and @to are among those, or the frame pointer. */
void pl_linker_copy(struct pl_asm *code, u8 to, s32 to_offset, u8 from, s32 from_offset, u32 size);
void pl_linker_zero(struct pl_asm *code, u8 to, u32 size);
/* Clears the bits outside @mask in the word at @offset from @base. */
void pl_linker_mask(struct pl_asm *code, u8 base, u32 offset, u64 mask);
/* Lowers @reg to @limit, in a way that leaves the verifier one path to follow. */
void pl_linker_clamp(struct pl_asm *code, u8 reg, u32 limit);
