#include "link/probe_name.h"

#include "base/glob.h"
#include "instance/call_names.h"
#include "link/memory.h"

#define NAME BPF_REG_6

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
	for (s16 offset = 0; offset < PL_CALL_NAME_SIZE; offset += 8) {
		pl_asm_load(code, 8, BPF_REG_0, BPF_REG_2, offset);
		pl_asm_store(code, 8, NAME, offset, BPF_REG_0);
	}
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

bool pl_probe_name_add(const struct pl_caller *caller, struct pl_asm *code, const struct pl_site *site)
{
	g_autofree char *name = short_name(site);

	if (site->syscall.name && !site->tracepoint)
		pl_asm_call(code, name_of_call(caller));
	else if (!pl_glob_has_wildcards(name))
		store_name(code, name);
	else if (site->reentrant)
		return false;
	else
		pl_asm_set(code, BPF_REG_0, 1);
	return true;
}
