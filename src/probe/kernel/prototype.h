/* A kernel function's or a system call's parameters, and where a probe finds them and what they point to. */
#pragma once

#include "probe/args/prologue.h"
#include "probe/kernel/functions.h"

#define PL_MAX_PARAMETERS 12

struct pl_parameter {
	char name[64];
	u32 type;     /* in the prototype's BTF; 0 for void, and where it is unknown */
	u32 pointers; /* levels of pointer on top of @type */
	struct pl_location location;
	struct pl_location second_word; /* of a function's struct that takes two */
};

struct pl_prototype {
	const struct btf *btf;
	bool is_system_call; /* its pointers lead to the user's memory */
	bool is_open;	     /* there may be further arguments */
	bool has_result;
	u32 count;
	struct pl_parameter parameters[PL_MAX_PARAMETERS];
	struct pl_parameter result;
};

/* What locations count from. */
enum pl_saved {
	PL_SAVED_REGISTERS, /* a struct pt_regs */
	PL_SAVED_WORDS,	    /* the arguments as an array, and then the result: the context of fentry and fexit */
};

/* With no @function, nothing is known: it is open, and returns a whole register. */
void pl_prototype_of_function(struct pl_prototype *prototype, const struct pl_kernel_function *function,
			      enum pl_saved saved);
/* Locations are in an array of PL_SYSCALL_ARGS words and the result. */
void pl_prototype_of_system_call(struct pl_prototype *prototype, struct pl_probe_env *env, const char *name);

/* Adds the arguments of @section, which probes a function's entry or return, to @prologue. */
bool pl_prototype_fill_prologue(const struct pl_prototype *prototype, struct pl_probe_env *env,
				const struct pl_section *section, struct pl_prologue *prologue, GError **error);
