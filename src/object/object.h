/* A private copy of a script's ELF file, which the loader reads and edits before libbpf sees it. */
#pragma once

#include <elf.h>

#include "base/error.h"

/* Every section lies inside @image, and every name ends inside its table. */
struct pl_object {
	u8 *image;
	size_t size;
	Elf64_Shdr *sections;
	u32 section_count;
	Elf64_Sym *symbols;
	u32 symbol_count;
	const char *section_names;
	const char *symbol_names;
};

struct pl_object *pl_object_new(const char *path, GBytes *elf, GError **error);
void pl_object_free(struct pl_object *object);

/* NULL when there is none. */
Elf64_Shdr *pl_object_section(const struct pl_object *object, const char *name);
const Elf64_Sym *pl_object_symbol(const struct pl_object *object, const char *name);
/* NULL for a symbol that is not wholly inside a section of the file. */
Elf64_Shdr *pl_object_section_of(const struct pl_object *object, const Elf64_Sym *symbol);
/* Whether any of its code calls the BPF helper of that number. */
bool pl_object_calls_helper(const struct pl_object *object, s32 helper);

static inline const char *pl_object_section_name(const struct pl_object *object, const Elf64_Shdr *section)
{
	return object->section_names + section->sh_name;
}

/* Also of a section that has no bytes in the file, such as .bss. "" for a symbol that is in none. */
static inline const char *pl_object_section_name_of(const struct pl_object *object, const Elf64_Sym *symbol)
{
	if (symbol->st_shndx >= object->section_count)
		return "";
	return pl_object_section_name(object, &object->sections[symbol->st_shndx]);
}

static inline const char *pl_object_symbol_name(const struct pl_object *object, const Elf64_Sym *symbol)
{
	return object->symbol_names + symbol->st_name;
}

static inline void *pl_object_data(const struct pl_object *object, const Elf64_Shdr *section)
{
	return object->image + section->sh_offset;
}

/* For a symbol that has a section. */
static inline void *pl_object_value(const struct pl_object *object, const Elf64_Sym *symbol)
{
	return object->image + object->sections[symbol->st_shndx].sh_offset + symbol->st_value;
}

#define pl_object_for_each_symbol(symbol, object) \
	for (const Elf64_Sym *symbol = (object)->symbols; symbol < (object)->symbols + (object)->symbol_count; symbol++)
