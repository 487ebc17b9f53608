/* Turns a program that libbpf has relocated into functions that can be rewritten. */
#pragma once

#include "object/script.h"

struct pl_relocated {
	const char *name;
	const struct bpf_insn *insns; /* the program, and after it the functions that it calls */
	u32 count;
	const struct btf *btf; /* for the names in @lines and @functions */
	const void *lines;     /* struct bpf_line_info, each of @line_size bytes */
	u32 line_count;
	u32 line_size;
	const void *functions; /* struct bpf_func_info, each of @function_size bytes */
	u32 function_count;
	u32 function_size;
};

/* Returns the program's own function. @script owns it and the others. NULL when a jump leaves its function. */
const struct pl_asm *pl_script_import(struct pl_script *script, const struct pl_relocated *program);
