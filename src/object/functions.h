/* The functions of an object as clang left them, and the maps, variables and functions that their code names. */
#pragma once

#include <linux/bpf.h>

#include "object/object.h"

struct pl_mention {
	const Elf64_Sym *symbol; /* NULL for an instruction that names nothing */
	u32 offset;		 /* into it */
};

struct pl_function {
	const Elf64_Sym *symbol;
	u32 count;
	struct bpf_insn *insns;
	struct pl_mention *references; /* one for each instruction */
};

/* A list of struct pl_function. */
GPtrArray *pl_functions_read(const struct pl_object *object);
/* NULL when @symbol is no function. */
const struct pl_function *pl_function_of(const GPtrArray *functions, const Elf64_Sym *symbol);

/* The set of the symbols that the function @name can reach, with the functions that it calls. */
GHashTable *pl_function_reach(const struct pl_object *object, const GPtrArray *functions, const char *name);

/* Whether a function of that name gives the logarithm to base two, rounded down. */
bool pl_is_log2_name(const char *name);
bool pl_symbol_is_map(const struct pl_object *object, const Elf64_Sym *symbol);
