/*
 * Turns addresses into frames, by the mappings that the stream has seen so far. A file is read once, and nothing is
 * allocated for an address whose symbol has been seen before. Names come only from the build that was recorded: for
 * any other, there is a note and no name.
 */
#pragma once

#include "base/error.h"
#include "base/build_id.h"

struct pl_catalog;
struct pl_defined_frame;
struct pl_sample;
struct pl_tasks;

enum pl_frame_kind {
	PL_FRAME_NATIVE,
	PL_FRAME_INLINED, /* into the next frame, whose address it shares */
	PL_FRAME_PYTHON,
	PL_FRAME_TRUNCATED, /* the last of a stack that does not reach its root */
};

/* Its strings live as long as the pl_stacks. They are traced data: escape them. */
struct pl_frame {
	u64 ip;
	const char *symbol; /* demangled; NULL when unknown */
	u64 offset;	    /* of @ip in @symbol */
	const char *dso;    /* a path, "[kernel.kallsyms]", "[MODULE]", "[vdso]"; NULL when nothing is mapped there */
	const struct pl_build_id *build_id; /* of @dso; may be NULL */
	const char *file;		    /* of the source; NULL when unknown */
	u32 line;
	enum pl_frame_kind kind;
	bool is_kernel;
	bool is_generated; /* in memory that the program filled itself */
};

/* For tables of what was made from frames of one pl_stacks. Equal frames look the same in every output. */
static inline u32 pl_frame_hash(const struct pl_frame *frame)
{
	return (frame->ip + (uintptr_t)frame->symbol + frame->line) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

static inline bool pl_frame_equal(const struct pl_frame *a, const struct pl_frame *b)
{
	return a->ip == b->ip && a->symbol == b->symbol && a->offset == b->offset && a->dso == b->dso &&
	       a->file == b->file && a->line == b->line && a->kind == b->kind;
}

/* How much of the debug information frames get. */
enum pl_frame_detail {
	PL_DETAIL_SYMBOLS,
	PL_DETAIL_LINES, /* in the function that has the symbol */
	PL_DETAIL_INLINED,
};

struct pl_stacks;

/* Cheap: nothing is read before the first address. All three must outlive it. */
struct pl_stacks *pl_stacks_new(const struct pl_catalog *catalog, const struct pl_tasks *tasks, struct pl_notes *notes);
void pl_stacks_free(struct pl_stacks *stacks);
/* Before the first address. It never lowers the detail. */
void pl_stacks_ask_for(struct pl_stacks *stacks, enum pl_frame_detail detail);
void pl_stacks_define_frame(struct pl_stacks *stacks, const struct pl_defined_frame *defined);
/* After the last sample: says how to get names, if most samples were in generated code that has none. */
void pl_stacks_note_unnamed(const struct pl_stacks *stacks);

/*
 * The stack of @sample, innermost first; just its ip when it has no stack; nothing when it has neither. The array is
 * valid until the next call of this function or of pl_stacks_of_addresses().
 */
const struct pl_frame *pl_stacks_of_sample(struct pl_stacks *stacks, const struct pl_sample *sample, size_t *count);
/* The same for a plain stack, such as bpf_get_stack() gives. Each address is the kernel's, or in process @pid. */
const struct pl_frame *pl_stacks_of_addresses(struct pl_stacks *stacks, u32 pid, const u64 *addresses,
					      size_t address_count, size_t *count);
/* Just the place where @sample was taken: its innermost function. */
struct pl_frame pl_stacks_of_ip(struct pl_stacks *stacks, const struct pl_sample *sample);
/* The first frame of its stack, without the work of the others. */
struct pl_frame pl_stacks_innermost(struct pl_stacks *stacks, const struct pl_sample *sample);
/* One address: the kernel's, or in process @pid. */
struct pl_frame pl_stacks_resolve(struct pl_stacks *stacks, u32 pid, u64 address);

typedef struct pl_stacks pl_stacks;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_stacks, pl_stacks_free)
