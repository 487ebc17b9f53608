/*
 * Turns addresses into frames, by the mappings that the stream has seen so far. A file is read once, and nothing is
 * allocated for an address whose symbol has been seen before. Names come only from the build that was recorded: for
 * any other, there is a note and no name.
 */
#pragma once

#include "base/error.h"

struct pl_catalog;
struct pl_sample;
struct pl_tasks;

/* Its strings live as long as the pl_stacks. They are traced data: escape them. */
struct pl_frame {
	u64 ip;
	const char *symbol; /* demangled; NULL when unknown */
	u64 offset;	    /* of @ip in @symbol */
	const char *dso;    /* a path, "[kernel.kallsyms]", "[MODULE]", "[vdso]"; NULL when nothing is mapped there */
	bool is_kernel;
};

struct pl_stacks;

/* Cheap: nothing is read before the first address. All three must outlive it. */
struct pl_stacks *pl_stacks_new(const struct pl_catalog *catalog, const struct pl_tasks *tasks, struct pl_notes *notes);
void pl_stacks_free(struct pl_stacks *stacks);

/*
 * The stack of @sample, innermost first; just its ip when it has no stack; nothing when it has neither. The array is
 * valid until the next call of this function or of pl_stacks_of_addresses().
 */
const struct pl_frame *pl_stacks_of_sample(struct pl_stacks *stacks, const struct pl_sample *sample, size_t *count);
/* The same for a plain stack, such as bpf_get_stack() gives. Each address is the kernel's, or in process @pid. */
const struct pl_frame *pl_stacks_of_addresses(struct pl_stacks *stacks, u32 pid, const u64 *addresses,
					      size_t address_count, size_t *count);
/* Just the place where @sample was taken. */
struct pl_frame pl_stacks_of_ip(struct pl_stacks *stacks, const struct pl_sample *sample);
/* One address: the kernel's, or in process @pid. */
struct pl_frame pl_stacks_resolve(struct pl_stacks *stacks, u32 pid, u64 address);

typedef struct pl_stacks pl_stacks;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_stacks, pl_stacks_free)
