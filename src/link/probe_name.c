#include "link/probe_name.h"

#include "base/glob.h"
#include "instance/call_names.h"
#include "link/memory.h"

#include "runtime/shared.h"

#define NAME BPF_REG_6

/* From the address in @from, which is not r0. */
static void copy_name(struct pl_asm *code, u8 from, s16 size)
{
	for (s16 offset = 0; offset < size; offset += 8) {
		pl_asm_load(code, 8, BPF_REG_0, from, offset);
		pl_asm_store(code, 8, NAME, offset, BPF_REG_0);
	}
}

static const struct pl_asm *name_of_call(const struct pl_caller *caller)
{
	struct pl_asm *code = pl_linker_function(caller, NULL, "name of call");

	if (code->ops->len)
		return code;
	pl_asm_mov(code, NAME, BPF_REG_1);
	pl_asm_call(code, caller->linker->routines->current_syscall);
	/* Bit 31 marks a 32-bit call. */
	pl_asm_mov(code, BPF_REG_1, BPF_REG_0);
	pl_asm_alu_imm(code, BPF_RSH, BPF_REG_1, 31);
	pl_asm_alu_imm(code, BPF_AND, BPF_REG_1, 1);
	pl_asm_alu_imm(code, BPF_MUL, BPF_REG_1, PL_SYSCALL_SLOTS);
	pl_asm_alu_imm(code, BPF_AND, BPF_REG_0, INT32_MAX);
	pl_code_clamp(code, BPF_REG_0, PL_SYSCALL_SLOTS - 1);
	pl_asm_alu(code, BPF_ADD, BPF_REG_1, BPF_REG_0);
	pl_asm_alu_imm(code, BPF_MUL, BPF_REG_1, PL_CALL_NAME_SIZE);
	pl_asm_map_value(code, BPF_REG_2, &caller->linker->instance->call_names->fd, 0);
	pl_asm_alu(code, BPF_ADD, BPF_REG_2, BPF_REG_1);
	copy_name(code, BPF_REG_2, PL_CALL_NAME_SIZE);
	pl_asm_return(code, 0);
	return code;
}

/* (name, context) */
static const struct pl_asm *name_of_user_function(const struct pl_caller *caller, const struct pl_map *names)
{
	struct pl_asm *code = pl_linker_function(caller, names, "name of function");

	if (code->ops->len)
		return code;

	s16 key = pl_asm_alloc(code, 8);
	pl_label done = pl_asm_label(code);

	pl_asm_mov(code, NAME, BPF_REG_1);
	pl_asm_mov(code, BPF_REG_1, BPF_REG_2);
	pl_asm_helper(code, BPF_FUNC_get_attach_cookie);
	/* PL_COOKIE_FUNCTION() */
	pl_asm_alu_imm(code, BPF_RSH, BPF_REG_0, 32);
	pl_asm_alu_imm(code, BPF_AND, BPF_REG_0, PL_COOKIE_FUNCTION_MASK);
	pl_asm_store(code, 4, PL_FP, key, BPF_REG_0);
	pl_asm_map(code, BPF_REG_1, &names->fd);
	pl_asm_address(code, BPF_REG_2, PL_FP, key);
	pl_asm_helper(code, BPF_FUNC_map_lookup_elem);
	pl_asm_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, done);
	pl_asm_mov(code, BPF_REG_2, BPF_REG_0);
	copy_name(code, BPF_REG_2, PL_PROBE_NAME_SIZE);
	pl_asm_place(code, done);
	pl_asm_return(code, 0);
	return code;
}

static void store_name(struct pl_asm *code, const char *name)
{
	u64 words[PL_PROBE_NAME_SIZE / 8] = { 0 };

	g_strlcpy((char *)words, name, sizeof(words));
	for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
		pl_asm_set(code, BPF_REG_0, words[i]);
		pl_asm_store(code, 8, BPF_REG_1, (s16)(i * 8), BPF_REG_0);
	}
	pl_asm_set(code, BPF_REG_0, 0);
}

/* A site is called "KIND:NAME", or in a user probe "KIND:FILE:NAME". The name may be in quotes. */
static char *short_name(const struct pl_site *site)
{
	g_auto(GStrv) parts = g_strsplit(site->name, ":", site->reentrant ? 3 : 2);

	return g_strstrip(g_strdelimit(g_strdup(parts[g_strv_length(parts) - 1]), "\"", ' '));
}

void pl_probe_name_add(const struct pl_caller *caller, struct pl_asm *code, const struct pl_site *site, s16 context)
{
	const struct pl_map *names = g_hash_table_lookup(caller->linker->instance->function_names, site);
	g_autofree char *name = short_name(site);

	if (names) {
		pl_asm_load(code, 8, BPF_REG_2, PL_FP, context);
		pl_asm_call(code, name_of_user_function(caller, names));
	} else if (site->syscall.name && !site->tracepoint) {
		pl_asm_call(code, name_of_call(caller));
	} else if (site->reentrant || !pl_glob_has_wildcards(name)) {
		store_name(code, name);
	} else {
		pl_asm_set(code, BPF_REG_0, 1);
	}
}
