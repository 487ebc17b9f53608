/*
 * An assembler for BPF. A struct pl_asm is one function, whose jumps name labels and whose calls name other
 * functions, so code can be inserted anywhere. Linking lays a function out with all that it calls.
 */
#pragma once

#include <linux/bpf.h>

#include "base/error.h"

#define PL_FP BPF_REG_10
#define PL_LOAD_IMM64 (BPF_LD | BPF_DW | BPF_IMM)

/* A whole program that returns 0. */
extern const struct bpf_insn pl_empty_program[2];

/* Where an instruction came from. */
struct pl_line {
	const char *file;
	const char *text;
	u32 number;
	u32 column;
};

/* Labels are numbered from 1 within a function. */
typedef u32 pl_label;

struct pl_op {
	struct bpf_insn insn;
	pl_label target;	     /* of a jump */
	const struct pl_asm *callee; /* of a call, or of a load of a function's address */
	const int *map_fd;	     /* read when linking, so that the map may be created after the code */
	const struct pl_line *line;  /* NULL in code that is not a script's */
};

struct btf;

/* Whose code a function is. */
enum pl_author {
	PL_BY_PROBELET,
	PL_BY_SCRIPT,
	PL_BY_SCRIPT_AS_BODY, /* see pl_asm_call_body() in bpf/flatten.h */
};

/* The type of a global function, which the kernel verifies once, for all arguments of that type. */
struct pl_global {
	const struct btf *btf; /* NULL for a static function */
	u32 type_id;
};

struct pl_asm {
	char *name;
	enum pl_author author;
	struct pl_global global;
	GArray *ops;		    /* struct pl_op */
	GArray *labels;		    /* u32: where each label stands */
	u32 frame;		    /* bytes of stack in use */
	const struct pl_line *line; /* given to the instructions that are added next */
};

struct pl_asm *pl_asm_new(const char *name);
void pl_asm_free(struct pl_asm *code);
typedef struct pl_asm pl_asm;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_asm, pl_asm_free)

pl_label pl_asm_label(struct pl_asm *code);
void pl_asm_place(struct pl_asm *code, pl_label label);
/* Takes @size more bytes of stack, 8-aligned, and returns their offset from PL_FP. */
s16 pl_asm_alloc(struct pl_asm *code, u32 size);

struct pl_op *pl_asm_raw(struct pl_asm *code, u8 opcode, u8 dst, u8 src, s16 offset, s32 imm);

/* Arithmetic is 64-bit; @op is BPF_ADD, BPF_AND and so on. */
void pl_asm_mov(struct pl_asm *code, u8 dst, u8 src);
void pl_asm_set(struct pl_asm *code, u8 dst, u64 value);
void pl_asm_alu(struct pl_asm *code, u8 op, u8 dst, u8 src);
void pl_asm_alu_imm(struct pl_asm *code, u8 op, u8 dst, s32 imm);
/* dst = base + offset */
void pl_asm_address(struct pl_asm *code, u8 dst, u8 base, s32 offset);
/* Widens the low @bits of @reg to 64. */
void pl_asm_extend(struct pl_asm *code, u8 reg, u32 bits, bool is_signed);
/* Takes arm64's tag off the address in @reg, which becomes a plain number. A kernel address keeps its value. */
void pl_asm_untag(struct pl_asm *code, u8 reg);

/* @size is 1, 2, 4 or 8 bytes. */
void pl_asm_load(struct pl_asm *code, u32 size, u8 dst, u8 base, s16 offset);
void pl_asm_store(struct pl_asm *code, u32 size, u8 base, s16 offset, u8 src);
void pl_asm_store_imm(struct pl_asm *code, u32 size, u8 base, s16 offset, s32 imm);
void pl_asm_atomic_add(struct pl_asm *code, u8 base, s16 offset, u8 src);

/* Comparisons are 64-bit, with @imm sign-extended; @op is BPF_JEQ, BPF_JSLT and so on. */
void pl_asm_jump(struct pl_asm *code, u8 op, u8 left, u8 right, pl_label target);
void pl_asm_jump_imm(struct pl_asm *code, u8 op, u8 left, s32 imm, pl_label target);
void pl_asm_goto(struct pl_asm *code, pl_label target);

void pl_asm_helper(struct pl_asm *code, enum bpf_func_id helper);
void pl_asm_kfunc(struct pl_asm *code, u32 btf_id);
/* @callee and *@fd must live until @code is linked. */
void pl_asm_call(struct pl_asm *code, const struct pl_asm *callee);
/* For a helper that takes a callback. */
void pl_asm_function_address(struct pl_asm *code, u8 dst, const struct pl_asm *function);
void pl_asm_map(struct pl_asm *code, u8 dst, const int *fd);
/* The address @offset bytes into an array map of one element. */
void pl_asm_map_value(struct pl_asm *code, u8 dst, const int *fd, u32 offset);
void pl_asm_exit(struct pl_asm *code);
void pl_asm_return(struct pl_asm *code, s32 value);

/* Adds one instruction's replacement to @code and returns true, or returns false to keep the instruction. */
typedef bool (*pl_rewrite_fn)(struct pl_asm *code, const struct pl_op *op, void *data);

/*
 * Appends @function, through @rewrite when it is not NULL. Its stack lies below what @code has taken so far, and
 * shares its place with what @code takes later, so @rewrite must take none.
 */
void pl_asm_copy(struct pl_asm *code, const struct pl_asm *function, pl_rewrite_fn rewrite, void *data);
/* The same, but its exits lead to what is added next. It may change every register. */
void pl_asm_inline(struct pl_asm *code, const struct pl_asm *function, pl_rewrite_fn rewrite, void *data);

static inline const struct pl_op *pl_asm_op(const struct pl_asm *code, u32 index)
{
	return &g_array_index(code->ops, struct pl_op, index);
}

static inline bool pl_insn_is_call(const struct bpf_insn *insn)
{
	return insn->code == (BPF_JMP | BPF_CALL);
}

static inline bool pl_insn_is_helper_call(const struct bpf_insn *insn)
{
	return pl_insn_is_call(insn) && insn->src_reg == 0;
}

/* Whether @function itself calls a helper whose number has @id in the bits of @mask. */
bool pl_asm_calls(const struct pl_asm *function, u32 id, u32 mask);

static inline bool pl_insn_is_jump(const struct bpf_insn *insn)
{
	return (BPF_CLASS(insn->code) == BPF_JMP || BPF_CLASS(insn->code) == BPF_JMP32) &&
	       BPF_OP(insn->code) != BPF_CALL && BPF_OP(insn->code) != BPF_EXIT;
}

static inline s32 pl_insn_jump_distance(const struct bpf_insn *insn)
{
	return insn->code == (BPF_JMP32 | BPF_JA) ? insn->imm : insn->off;
}

/* A program as the kernel takes it. It refers to the functions and lines that it was linked from. */
struct pl_image {
	GArray *insns;	      /* struct bpf_insn */
	GPtrArray *lines;     /* const struct pl_line, or NULL: one for each instruction */
	GPtrArray *functions; /* const struct pl_asm, in their order */
	GArray *starts;	      /* u32: each function's first instruction */
};

struct pl_image *pl_asm_assemble(const struct pl_asm *entry, GError **error);
void pl_image_free(struct pl_image *image);
typedef struct pl_image pl_image;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_image, pl_image_free)
