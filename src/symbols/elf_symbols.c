#include "symbols/elf_symbols.h"

#include <gelf.h>

#include "arch/arch.h"
#include "symbols/file.h"

struct symbol_section {
	Elf *elf;
	Elf_Data *data;
	size_t names;
};

static bool open_symbols(struct symbol_section *symbols, Elf *elf, const char *name)
{
	Elf_Scn *section = pl_elf_section(elf, name);
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header))
		return false;
	*symbols = (struct symbol_section){ .elf = elf, .data = elf_getdata(section, NULL), .names = header.sh_link };
	return symbols->data;
}

/* NULL past the end. */
static const char *read_symbol(const struct symbol_section *symbols, size_t index, GElf_Sym *entry)
{
	if (index > INT_MAX || !gelf_getsym(symbols->data, (int)index, entry))
		return NULL;
	return elf_strptr(symbols->elf, symbols->names, entry->st_name) ?: "";
}

static void add_symbol(struct pl_symbol_table *table, Elf *elf, const GElf_Sym *entry, const char *name)
{
	int type = GELF_ST_TYPE(entry->st_info);
	GElf_Shdr home;

	/* Arm's "$x" and "$d" only mark where code and data begin. */
	if (!name[0] || name[0] == '$' || entry->st_shndx == SHN_UNDEF || entry->st_shndx >= SHN_LORESERVE ||
	    !gelf_getshdr(elf_getscn(elf, entry->st_shndx), &home) || !(home.sh_flags & SHF_ALLOC))
		return;

	bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
	bool is_exported_label =
		type == STT_NOTYPE && (home.sh_flags & SHF_EXECINSTR) && GELF_ST_BIND(entry->st_info) != STB_LOCAL;

	if (!is_function && !is_exported_label && !(type == STT_OBJECT && entry->st_size > 0))
		return;

	g_autofree char *unversioned = strchr(name, '@') ? g_strndup(name, strcspn(name, "@")) : NULL;
	struct pl_symbol symbol = {
		.address = entry->st_value,
		.size = entry->st_size,
		.name = unversioned ?: name,
		.is_function = is_function,
		.is_indirect = type == STT_GNU_IFUNC,
		.binding = GELF_ST_BIND(entry->st_info),
	};

	pl_symbol_table_add(table, &symbol, home.sh_addr + home.sh_size);
}

bool pl_add_elf_symbols(struct pl_symbol_table *table, Elf *elf, const char *name)
{
	struct symbol_section symbols;
	const char *symbol_name;
	GElf_Sym entry;

	if (!open_symbols(&symbols, elf, name))
		return false;
	for (size_t i = 0; (symbol_name = read_symbol(&symbols, i, &entry)); i++)
		add_symbol(table, elf, &entry, symbol_name);
	return true;
}

bool pl_find_thread_variable(Elf *elf, const char *name, const char *wanted, u64 *value)
{
	struct symbol_section symbols;
	const char *symbol_name;
	GElf_Sym entry;
	u32 found = 0;

	if (!open_symbols(&symbols, elf, name))
		return false;
	for (size_t i = 0; (symbol_name = read_symbol(&symbols, i, &entry)); i++) {
		if (GELF_ST_TYPE(entry.st_info) == STT_TLS && entry.st_shndx != SHN_UNDEF &&
		    strcmp(symbol_name, wanted) == 0) {
			*value = entry.st_value;
			found++;
		}
	}
	return found == 1;
}

static const struct pl_arch *arch_of(Elf *elf)
{
	GElf_Ehdr file;

	return gelf_getehdr(elf, &file) ? pl_arch_by_elf_machine(file.e_machine) : NULL;
}

static bool find_plt(Elf *elf, const struct pl_arch *arch, u64 *first, u64 *end)
{
	GElf_Shdr header;

	if (gelf_getshdr(pl_elf_section(elf, ".plt.sec"), &header))
		*first = header.sh_addr;
	else if (gelf_getshdr(pl_elf_section(elf, ".plt"), &header))
		*first = header.sh_addr + arch->plt_header_size;
	else
		return false;
	*end = header.sh_addr + header.sh_size;
	return true;
}

void pl_add_plt_symbols(struct pl_symbol_table *table, Elf *elf)
{
	const struct pl_arch *arch = arch_of(elf);
	Elf_Data *relocations = elf_getdata(pl_elf_section(elf, ".rela.plt"), NULL);
	struct symbol_section symbols;
	u64 first, end, first_slot = UINT64_MAX, count = 0;
	GElf_Rela relocation;
	GElf_Sym entry;

	if (!arch || !relocations || !open_symbols(&symbols, elf, ".dynsym") || !find_plt(elf, arch, &first, &end))
		return;
	for (; gelf_getrela(relocations, (int)count, &relocation); count++)
		first_slot = MIN(first_slot, relocation.r_offset);
	/* Any other layout would give stubs the wrong names. */
	if (first + count * arch->plt_entry_size != end)
		return;

	/* Stubs are in the order of their slots in the offset table, which the relocations need not be. */
	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		const char *target = read_symbol(&symbols, GELF_R_SYM(relocation.r_info), &entry);
		u64 slot = (relocation.r_offset - first_slot) / sizeof(u64);
		g_autofree char *name = g_strconcat(target && target[0] ? target : PL_IFUNC_STUB, PL_STUB_SUFFIX, NULL);
		struct pl_symbol stub = { .address = first + slot * arch->plt_entry_size,
					  .size = arch->plt_entry_size,
					  .name = name };

		if (slot < count)
			pl_symbol_table_add(table, &stub, end);
	}
}

void pl_add_vdso_symbols(struct pl_symbol_table *table, Elf *elf)
{
	size_t size;
	const char *image = elf_rawfile(elf, &size), *name;
	struct symbol_section symbols;
	const struct pl_arch *arch = arch_of(elf);
	GElf_Sym entry;

	if (!arch || !arch->is_only_jump || !open_symbols(&symbols, elf, ".dynsym"))
		return;
	for (size_t i = 0; (name = read_symbol(&symbols, i, &entry)); i++) {
		u64 end = entry.st_value + entry.st_size, start, next;
		s64 distance;

		if (entry.st_value > size || entry.st_size > size - entry.st_value ||
		    !arch->is_only_jump((const u8 *)image + entry.st_value, entry.st_size, &distance))
			continue;
		entry.st_value = end + distance;
		if (!pl_elf_function_starts(elf, entry.st_value, &start, &next))
			continue;
		entry.st_size = MIN(next, size) - entry.st_value;
		add_symbol(table, elf, &entry, name);
	}
}
