#include "object/functions.h"

#define INSN_SIZE sizeof(struct bpf_insn)

static void free_function(void *data)
{
	struct pl_function *function = data;

	g_free(function->insns);
	g_free(function->references);
	g_free(function);
}

bool pl_is_log2_name(const char *name)
{
	static const char *const names[] = { "log2", "log2l", "ilog2", "log2_u32", "log2_u64", NULL };

	return g_strv_contains(names, name);
}

bool pl_symbol_is_map(const struct pl_object *object, const Elf64_Sym *symbol)
{
	return !strcmp(pl_object_section_name_of(object, symbol), ".maps");
}

/* The code names what is static by its section and an offset. */
static struct pl_mention reference_to(const struct pl_object *object, u16 section, u64 offset)
{
	pl_object_for_each_symbol(symbol, object) {
		u8 type = ELF64_ST_TYPE(symbol->st_info);

		if (symbol->st_shndx == section && (type == STT_OBJECT || type == STT_FUNC) &&
		    offset - symbol->st_value < symbol->st_size)
			return (struct pl_mention){ symbol, offset - symbol->st_value };
	}
	return (struct pl_mention){ 0 };
}

static bool calls_function(const struct bpf_insn *insn)
{
	return insn->code == (BPF_JMP | BPF_CALL) && insn->src_reg == BPF_PSEUDO_CALL;
}

static void read_relocations(const struct pl_object *object, const Elf64_Shdr *table, struct pl_function *function)
{
	for (u64 at = 0; at + sizeof(Elf64_Rel) <= table->sh_size; at += sizeof(Elf64_Rel)) {
		Elf64_Rel relocation;

		memcpy(&relocation, (const u8 *)pl_object_data(object, table) + at, sizeof(relocation));

		u64 index = (relocation.r_offset - function->symbol->st_value) / INSN_SIZE;

		if (index >= function->count || ELF64_R_SYM(relocation.r_info) >= object->symbol_count)
			continue;

		const Elf64_Sym *base = &object->symbols[ELF64_R_SYM(relocation.r_info)];
		const struct bpf_insn *insn = &function->insns[index];
		u64 addend = calls_function(insn) ? ((u64)insn->imm + 1) * INSN_SIZE : (u64)insn->imm;

		function->references[index] = reference_to(object, base->st_shndx, base->st_value + addend);
	}
}

static struct pl_function *read_function(const struct pl_object *object, const Elf64_Sym *symbol)
{
	struct pl_function *function = g_new(struct pl_function, 1);

	function->symbol = symbol;
	function->count = symbol->st_size / INSN_SIZE;
	function->insns = g_memdup2(pl_object_value(object, symbol), symbol->st_size);
	function->references = g_new0(struct pl_mention, function->count);
	/* A call within a section has no relocation. */
	for (u32 i = 0; i < function->count; i++)
		if (calls_function(&function->insns[i]))
			function->references[i] =
				reference_to(object, symbol->st_shndx,
					     symbol->st_value + ((u64)function->insns[i].imm + i + 1) * INSN_SIZE);
	for (u32 i = 0; i < object->section_count; i++)
		if (object->sections[i].sh_type == SHT_REL && object->sections[i].sh_info == symbol->st_shndx)
			read_relocations(object, &object->sections[i], function);
	return function;
}

GPtrArray *pl_functions_read(const struct pl_object *object)
{
	GPtrArray *functions = g_ptr_array_new_with_free_func(free_function);

	pl_object_for_each_symbol(symbol, object)
		if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_size >= INSN_SIZE &&
		    pl_object_section_of(object, symbol))
			g_ptr_array_add(functions, read_function(object, symbol));
	return functions;
}

const struct pl_function *pl_function_of(const GPtrArray *functions, const Elf64_Sym *symbol)
{
	for (guint i = 0; i < functions->len; i++)
		if (((struct pl_function *)functions->pdata[i])->symbol == symbol)
			return functions->pdata[i];
	return NULL;
}

GHashTable *pl_function_reach(const struct pl_object *object, const GPtrArray *functions, const char *name)
{
	GHashTable *reached = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) pending = g_ptr_array_new();

	g_ptr_array_add(pending, (void *)pl_object_symbol(object, name));
	while (pending->len) {
		const Elf64_Sym *symbol = g_ptr_array_steal_index(pending, pending->len - 1);

		if (!symbol || !g_hash_table_add(reached, (void *)symbol))
			continue;

		const struct pl_function *function = pl_function_of(functions, symbol);

		for (u32 i = 0; function && i < function->count; i++)
			g_ptr_array_add(pending, (void *)function->references[i].symbol);
	}
	return reached;
}
