#include "object/object.h"

#include "bpf/asm.h"

static bool holds(size_t whole, u64 offset, u64 size)
{
	return offset <= whole && size <= whole - offset;
}

static const char *string_table(const struct pl_object *object, u32 index, u64 *size)
{
	if (index >= object->section_count || object->sections[index].sh_type != SHT_STRTAB)
		return NULL;

	const char *text = pl_object_data(object, &object->sections[index]);

	*size = object->sections[index].sh_size;
	return *size && !text[*size - 1] ? text : NULL;
}

static bool read_symbols(struct pl_object *object, const Elf64_Shdr *table)
{
	u64 names_size;

	object->symbols = pl_object_data(object, table);
	object->symbol_count = table->sh_size / sizeof(Elf64_Sym);
	object->symbol_names = string_table(object, table->sh_link, &names_size);
	if (!object->symbol_names || table->sh_offset % 8)
		return false;
	pl_object_for_each_symbol(symbol, object)
		if (symbol->st_name >= names_size)
			return false;
	return true;
}

static bool read_tables(struct pl_object *object, const Elf64_Ehdr *header)
{
	u64 names_size;

	if (header->e_shoff % 8 || !holds(object->size, header->e_shoff, (u64)header->e_shnum * sizeof(Elf64_Shdr)))
		return false;
	object->sections = (Elf64_Shdr *)(object->image + header->e_shoff);
	object->section_count = header->e_shnum;
	for (u32 i = 0; i < object->section_count; i++)
		if (object->sections[i].sh_type != SHT_NOBITS &&
		    !holds(object->size, object->sections[i].sh_offset, object->sections[i].sh_size))
			return false;
	object->section_names = string_table(object, header->e_shstrndx, &names_size);
	for (u32 i = 0; object->section_names && i < object->section_count; i++) {
		const Elf64_Shdr *section = &object->sections[i];

		if (section->sh_name >= names_size ||
		    (section->sh_type == SHT_SYMTAB && !read_symbols(object, section)))
			return false;
	}
	return object->symbols;
}

struct pl_object *pl_object_new(const char *path, GBytes *elf, GError **error)
{
	struct pl_object *object = g_new0(struct pl_object, 1);
	const void *bytes = g_bytes_get_data(elf, &object->size);

	object->image = g_memdup2(bytes, object->size);

	const Elf64_Ehdr *header = (void *)object->image;

	if (object->size < sizeof(*header) || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != EM_BPF)
		pl_fail(error, PL_ERROR_SCRIPT, "%s is not a BPF object; make one with: probelet build SCRIPT.c", path);
	else if (!read_tables(object, header))
		pl_fail(error, PL_ERROR_SCRIPT, "%s is damaged or cut short; build it again", path);
	else
		return object;
	pl_object_free(object);
	return NULL;
}

void pl_object_free(struct pl_object *object)
{
	g_free(object->image);
	g_free(object);
}

Elf64_Shdr *pl_object_section(const struct pl_object *object, const char *name)
{
	for (u32 i = 0; i < object->section_count; i++)
		if (object->sections[i].sh_type != SHT_NOBITS &&
		    !strcmp(pl_object_section_name(object, &object->sections[i]), name))
			return &object->sections[i];
	return NULL;
}

const Elf64_Sym *pl_object_symbol(const struct pl_object *object, const char *name)
{
	pl_object_for_each_symbol(symbol, object)
		if (!strcmp(pl_object_symbol_name(object, symbol), name))
			return symbol;
	return NULL;
}

Elf64_Shdr *pl_object_section_of(const struct pl_object *object, const Elf64_Sym *symbol)
{
	if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= object->section_count)
		return NULL;

	Elf64_Shdr *section = &object->sections[symbol->st_shndx];

	return section->sh_type != SHT_NOBITS && holds(section->sh_size, symbol->st_value, symbol->st_size) ? section
													    : NULL;
}

bool pl_object_calls_helper(const struct pl_object *object, s32 helper)
{
	for (u32 i = 0; i < object->section_count; i++) {
		const Elf64_Shdr *section = &object->sections[i];
		struct bpf_insn insn;

		if (section->sh_type != SHT_PROGBITS || !(section->sh_flags & SHF_EXECINSTR))
			continue;
		for (size_t at = 0; at + sizeof(insn) <= section->sh_size; at += sizeof(insn)) {
			memcpy(&insn, (const u8 *)pl_object_data(object, section) + at, sizeof(insn));
			if (pl_insn_is_helper_call(&insn) && insn.imm == helper)
				return true;
		}
	}
	return false;
}
