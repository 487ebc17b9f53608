#include "object/architecture.h"

#include "arch/arch.h"
#include "object/context_use.h"
#include "object/object.h"

/* The sections whose context starts with the saved registers. One with a '=' is in perf's syntax. */
#define REGISTER_SECTIONS "^(" PL_SECTION_PREFIX ")?([ku](ret)?probe|k(ret)?syscall|usdt|perf_event)|="

static bool has_symbol(const struct pl_script *script, const struct pl_arch *arch)
{
	return pl_object_symbol(script->object, arch->signs.symbol) != NULL;
}

static bool section_has_string(const struct pl_object *object, const char *name, const char *string)
{
	const Elf64_Shdr *section = pl_object_section(object, name);
	g_autoptr(GString) whole = g_string_new_len("", 1);

	if (!section)
		return false;
	g_string_append(whole, string);
	return memmem(pl_object_data(object, section), section->sh_size, whole->str, whole->len + 1) != NULL;
}

/* A type that is used only in a cast is in the DWARF alone, and an object that was stripped has only its BTF. */
static bool types_mention(const struct pl_script *script, const char *name)
{
	return section_has_string(script->object, ".BTF", name) ||
	       section_has_string(script->object, ".debug_str", name);
}

static bool has_register_types(const struct pl_script *script, const struct pl_arch *arch)
{
	return types_mention(script, arch->signs.type_names[0]) || types_mention(script, arch->signs.type_names[1]);
}

/* For each program that reads the saved registers: the offset of its first read, or PL_UNKNOWN_OFFSET. */
static GArray *first_register_reads(const struct pl_script *script)
{
	GArray *offsets = g_array_new(false, false, sizeof(int));

	for (guint i = 0; i < script->probes->len; i++) {
		const struct pl_probe *probe = script->probes->pdata[i];
		const Elf64_Sym *symbol = pl_object_symbol(script->object, probe->function);

		if (!g_regex_match_simple(REGISTER_SECTIONS, probe->section, 0, 0) ||
		    !pl_object_section_of(script->object, symbol))
			continue;

		g_autofree struct bpf_insn *insns = g_memdup2(pl_object_value(script->object, symbol), symbol->st_size);
		int offset;

		if (pl_code_find_context_read(insns, symbol->st_size / sizeof(*insns), &offset))
			g_array_append_val(offsets, offset);
	}
	return offsets;
}

static bool any_is_typical(const GArray *reads, const struct pl_arch *arch)
{
	for (guint i = 0; i < reads->len; i++) {
		int offset = g_array_index(reads, int, i);

		for (size_t j = 0; j < G_N_ELEMENTS(arch->signs.offsets); j++)
			if (offset >= arch->signs.offsets[j].first && offset <= arch->signs.offsets[j].last)
				return true;
	}
	return false;
}

/* Plain libbpf programs, and objects from before that symbol, are known by their types or else by their code. */
static bool reads_foreign_registers(const struct pl_script *script, const struct pl_arch *ours,
				    const struct pl_arch *other)
{
	if (has_register_types(script, ours))
		return false;

	g_autoptr(GArray) reads = first_register_reads(script);

	/* In a vmlinux.h, task_struct leads to the registers' types whether or not the script uses them. */
	if (has_register_types(script, other))
		return reads->len || !types_mention(script, "task_struct");
	/* With DWARF and no such type, the script has spelled out its offsets, and may mean any register. */
	if (pl_object_section(script->object, ".debug_str"))
		return false;
	return any_is_typical(reads, other) && !any_is_typical(reads, ours);
}

static bool check_against(const struct pl_script *script, const struct pl_arch *other, GError **error)
{
	const char *ours = pl_machine.display_name;

	if (has_symbol(script, other))
		return pl_fail(error, PL_ERROR_UNSUPPORTED,
			       "%s was built for %s, and this machine is %s\n"
			       "run its source here, or build it again on an %s machine",
			       script->path, other->display_name, ours, ours);
	if (reads_foreign_registers(script, &pl_machine, other))
		return pl_fail(error, PL_ERROR_UNSUPPORTED,
			       "%s reads registers as if it was built for %s, and this machine is %s\n"
			       "run its source here, or build it again with -g and the headers of %s",
			       script->path, other->display_name, ours, ours);
	return true;
}

bool pl_script_check_architecture(const struct pl_script *script, GError **error)
{
	if (has_symbol(script, &pl_machine))
		return true;
	/* The symbol is certain, so it decides before any guess does. */
	for (const struct pl_arch *const *other = pl_archs; *other; other++)
		if (has_symbol(script, *other))
			return check_against(script, *other, error);
	for (const struct pl_arch *const *other = pl_archs; *other; other++)
		if (*other != &pl_machine && !check_against(script, *other, error))
			return false;
	return true;
}
