#include "symbols/dynamic.h"

#include <gelf.h>

#include "arch/arch.h"
#include "symbols/file.h"

/* The remaining bit says that the version is not the default one. */
#define VERSION_NUMBER_MASK 0x7fff

/* A section whose entries refer to a string table. */
struct table {
	Elf *elf;
	Elf_Data *data; /* NULL when there is no such section */
	size_t strings;
};

static struct table open_table(const struct pl_binary *binary, const char *name)
{
	Elf *elf = pl_binary_elf(binary);
	Elf_Scn *section = pl_elf_section(elf, name);
	GElf_Shdr header = { 0 };

	gelf_getshdr(section, &header);
	return (struct table){ elf, elf_getdata(section, NULL), header.sh_link };
}

static bool holds(const struct pl_binary *binary, const char *section, u64 address)
{
	GElf_Shdr header;

	return gelf_getshdr(pl_elf_section(pl_binary_elf(binary), section), &header) &&
	       address - header.sh_addr < header.sh_size;
}

GPtrArray *pl_dynamic_texts(const struct pl_binary *binary, s64 tag)
{
	struct table dynamic = open_table(binary, ".dynamic");
	GPtrArray *texts = g_ptr_array_new();
	GElf_Dyn entry;

	for (int i = 0; gelf_getdyn(dynamic.data, i, &entry); i++)
		if (entry.d_tag == tag)
			g_ptr_array_add(texts, elf_strptr(dynamic.elf, dynamic.strings, entry.d_un.d_val) ?: "");
	return texts;
}

u64 pl_dynamic_value(const struct pl_binary *binary, s64 tag)
{
	struct table dynamic = open_table(binary, ".dynamic");
	GElf_Dyn entry;

	for (int i = 0; gelf_getdyn(dynamic.data, i, &entry); i++)
		if (entry.d_tag == tag)
			return entry.d_un.d_val;
	return 0;
}

static struct pl_linked_function function_of(const struct table *symbols, const GElf_Sym *symbol)
{
	bool is_defined = symbol->st_shndx != SHN_UNDEF;
	bool is_indirect = is_defined && GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;

	return (struct pl_linked_function){
		.name = elf_strptr(symbols->elf, symbols->strings, symbol->st_name),
		.address = is_defined && !is_indirect ? symbol->st_value : 0,
		.is_indirect = is_indirect,
	};
}

bool pl_dynamic_find(const struct pl_binary *binary, const char *name, struct pl_linked_function *function)
{
	struct table symbols = open_table(binary, ".dynsym");
	GElf_Sym symbol;

	for (int i = 0; gelf_getsym(symbols.data, i, &symbol); i++) {
		if (g_strcmp0(function_of(&symbols, &symbol).name, name) == 0) {
			*function = function_of(&symbols, &symbol);
			return true;
		}
	}
	return false;
}

u64 pl_dynamic_find_defined(const struct pl_binary *binary, const char *name, u64 *size)
{
	struct table symbols = open_table(binary, ".dynsym");
	GElf_Sym symbol;

	for (int i = 0; gelf_getsym(symbols.data, i, &symbol); i++) {
		if (symbol.st_shndx != SHN_UNDEF && g_strcmp0(function_of(&symbols, &symbol).name, name) == 0) {
			*size = symbol.st_size;
			return symbol.st_value;
		}
	}
	return 0;
}

/* The number by which the file's symbols refer to @version, or 0. */
static u32 version_number(const struct pl_binary *binary, const char *version)
{
	struct table versions = open_table(binary, ".gnu.version_d");
	GElf_Verdef definition;
	GElf_Verdaux name;

	for (int at = 0; gelf_getverdef(versions.data, at, &definition); at += (int)definition.vd_next) {
		if (gelf_getverdaux(versions.data, at + (int)definition.vd_aux, &name) &&
		    g_strcmp0(elf_strptr(versions.elf, versions.strings, name.vda_name), version) == 0)
			return definition.vd_ndx;
		if ((int)definition.vd_next <= 0)
			break;
	}
	return 0;
}

u64 pl_dynamic_find_version(const struct pl_binary *binary, const char *name, const char *version)
{
	struct table symbols = open_table(binary, ".dynsym"), versions = open_table(binary, ".gnu.version");
	u32 wanted = version_number(binary, version);
	GElf_Versym number;
	GElf_Sym symbol;

	for (int i = 0; wanted && gelf_getsym(symbols.data, i, &symbol); i++)
		if (gelf_getversym(versions.data, i, &number) && (number & VERSION_NUMBER_MASK) == wanted &&
		    g_strcmp0(function_of(&symbols, &symbol).name, name) == 0)
			return symbol.st_value;
	return 0;
}

static bool find_relocation(const struct pl_binary *binary, const char *section, u64 slot, GElf_Rela *relocation)
{
	struct table relocations = open_table(binary, section);

	for (int i = 0; gelf_getrela(relocations.data, i, relocation); i++)
		if (relocation->r_offset == slot)
			return true;
	return false;
}

bool pl_dynamic_find_slot(const struct pl_binary *binary, u64 slot, struct pl_linked_function *function)
{
	struct table symbols = open_table(binary, ".dynsym");
	GElf_Rela relocation;
	GElf_Sym symbol;

	/* A pointer anywhere else is a variable, which the program may change. */
	if (!holds(binary, ".got", slot) && !holds(binary, ".got.plt", slot))
		return false;
	if (!find_relocation(binary, ".rela.plt", slot, &relocation) &&
	    !find_relocation(binary, ".rela.dyn", slot, &relocation))
		return false;
	if (GELF_R_SYM(relocation.r_info) && gelf_getsym(symbols.data, (int)GELF_R_SYM(relocation.r_info), &symbol))
		*function = function_of(&symbols, &symbol);
	else if (GELF_R_TYPE(relocation.r_info) == pl_machine.ifunc_relocation)
		*function = (struct pl_linked_function){ .is_indirect = true };
	else
		*function = (struct pl_linked_function){ .address = relocation.r_addend };
	return true;
}

bool pl_dynamic_is_stub(const struct pl_binary *binary, u64 address)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
		if (holds(binary, sections[i], address))
			return true;
	return false;
}

static void add_array(GArray *addresses, const struct pl_binary *binary, const char *name)
{
	Elf_Data *array = open_table(binary, name).data;

	if (array && array->d_buf)
		g_array_append_vals(addresses, array->d_buf, array->d_size / sizeof(u64));
}

GArray *pl_dynamic_initializers(const struct pl_binary *binary)
{
	const u64 single[] = { pl_dynamic_value(binary, DT_INIT), pl_dynamic_value(binary, DT_FINI) };
	GArray *addresses = g_array_new(false, false, sizeof(u64));

	g_array_append_vals(addresses, single, G_N_ELEMENTS(single));
	add_array(addresses, binary, ".init_array");
	add_array(addresses, binary, ".fini_array");
	return addresses;
}

bool pl_binary_is_program(const struct pl_binary *binary)
{
	GElf_Ehdr header;

	if (gelf_getehdr(pl_binary_elf(binary), &header) && header.e_type == ET_EXEC)
		return true;
	return (pl_dynamic_value(binary, DT_FLAGS_1) & DF_1_PIE) != 0;
}

bool pl_binary_is_c_library(const struct pl_binary *binary)
{
	g_autoptr(GPtrArray) names = pl_dynamic_texts(binary, DT_SONAME);

	return names->len && g_regex_match_simple("^(libc\\.|libm\\.|ld-linux)", names->pdata[0], G_REGEX_RAW, 0);
}
