/*
 * What a BPF program can learn about the sample that it runs for, on this kernel, and the code that gets it.
 * The code keeps the registers below, and may change r0 to r5.
 */
#pragma once

#include "bpf/asm.h"
#include "filter/terms.h"

#define PL_REG_CONTEXT BPF_REG_6
#define PL_REG_SAMPLE_DATA BPF_REG_7
#define PL_REG_RAW BPF_REG_8
#define PL_REG_RAW_SIZE BPF_REG_9

#define PL_SCRATCH_SIZE 16

struct pl_access {
	/* The program belongs to a sampled event. Otherwise it is writing the record itself. */
	bool is_sampling;
	u32 direct_raw_size;  /* how much of the raw record it can then load without a helper */
	bool raw_comes_later; /* print(): the kernel has the arguments, and user space makes the text */
	bool in_pid_namespace;
	/* The BTF id of bpf_cast_to_kern_ctx(). 0 unless the kernel also fills in the sample before the program runs.
	 */
	u32 cast_function;
	/* The kernel's structs; NULL without its BTF. */
	const struct pl_type *context, *sample_data, *raw_record, *branch_stack;
};

/* A function being written, with PL_SCRATCH_SIZE bytes of its stack. */
struct pl_access_code {
	const struct pl_access *access;
	struct pl_asm *code;
	s16 scratch;
	const struct pl_asm *current_ids; /* optional: stands in for bpf_get_current_pid_tgid() */
};

struct pl_access pl_access_for_records(const struct pl_event *event);
/* Reads the kernel's BTF. The structs live as long as @types. */
/* @btf is the kernel's, or NULL where it has none. */
struct pl_access pl_access_for_samples(struct pl_types *types, const struct btf *btf);

/* Why the program cannot get @term, or with NULL the sample's own memory, in words that follow "because"; else NULL. */
const char *pl_access_obstacle(const struct pl_access *access, const struct pl_sample_term *term);

struct pl_access_code pl_access_code_of(const struct pl_access *access, struct pl_asm *code);
/* Sets PL_REG_SAMPLE_DATA from PL_REG_CONTEXT, where the kernel allows it. */
void pl_access_find_sample(const struct pl_access_code *out);
/* Sets PL_REG_RAW, to an address that only helpers can read, and PL_REG_RAW_SIZE. */
void pl_access_find_raw(const struct pl_access_code *out);

/* These leave their result in r0. */
void pl_access_term(const struct pl_access_code *out, const struct pl_sample_term *term);
/* @size bytes of kernel memory at @offset from the register @base; 0 when they cannot be read. */
void pl_access_read(const struct pl_access_code *out, u8 base, u32 offset, u32 size);

/* In bytes. The kernel's struct must have the member. */
u32 pl_access_offset(const struct pl_type *type, const char *path);
