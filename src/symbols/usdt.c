#include "symbols/usdt.h"

#include <gelf.h>

#include "base/cursor.h"
#include "symbols/file.h"

#define NOTE_OWNER "stapsdt"
#define NOTE_TYPE 3

GArray *pl_usdt_list(struct pl_binary *binary)
{
	GArray *list = g_array_new(false, false, sizeof(struct pl_usdt));
	Elf *elf = pl_binary_elf(binary);
	Elf_Data *data = elf_getdata(pl_elf_section(elf, ".note.stapsdt"), NULL);
	size_t at = 0, owner, body;
	GElf_Shdr base;
	GElf_Nhdr note;
	bool has_base = gelf_getshdr(pl_elf_section(elf, ".stapsdt.base"), &base);
	bool is_wide = gelf_getclass(elf) == ELFCLASS64;

	while (data && (at = gelf_getnote(data, at, &note, &owner, &body))) {
		struct pl_cursor cursor = pl_cursor_over((const u8 *)data->d_buf + body, note.n_descsz);
		u64 words[3];

		if (note.n_type != NOTE_TYPE || note.n_namesz != sizeof(NOTE_OWNER) ||
		    memcmp((const u8 *)data->d_buf + owner, NOTE_OWNER, sizeof(NOTE_OWNER)) != 0)
			continue;
		for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
			words[i] = is_wide ? pl_take_u64(&cursor) : pl_take_u32(&cursor);

		/* A note may say where the base section was, so that it holds after the file has been prelinked. */
		u64 shift = has_base && words[1] ? base.sh_addr - words[1] : 0;
		struct pl_usdt usdt = { .address = words[0] + shift, .semaphore = words[2] ? words[2] + shift : 0 };

		usdt.provider = pl_take_string(&cursor);
		usdt.name = pl_take_string(&cursor);
		usdt.arguments = pl_take_string(&cursor);
		if (!cursor.overrun && pl_binary_has_code_at(binary, usdt.address))
			g_array_append_val(list, usdt);
	}
	return list;
}

GStrv pl_usdt_operands(const struct pl_usdt *usdt)
{
	g_autofree char *text = g_strstrip(g_strdup(usdt->arguments));

	/* Arm's "[sp, 8]" has a blank of its own. */
	return text[0] ? g_regex_split_simple("(?<![, ]) +", text, 0, 0) : g_new0(char *, 1);
}

static bool take_character(const char **text, char wanted)
{
	*text += strspn(*text, " ");
	if (**text != wanted)
		return false;
	++*text;
	return true;
}

static bool take_number(const char **text, s64 *number)
{
	char *end;

	*number = (s64)g_ascii_strtoull(*text, &end, 0);
	if (end == *text)
		return false;
	*text = end;
	return true;
}

static bool take_register(const char **text, int *offset)
{
	const char *name = *text + strspn(*text, " %");
	size_t length = strspn(name, G_CSET_a_2_z G_CSET_DIGITS);
	int number = length ? pl_register_by_name(name, length) : -1;

	if (number < 0)
		return false;
	*offset = pl_machine.registers[number].offset;
	*text = name + length;
	return true;
}

/* False unless exactly one place has the name. */
static bool take_symbol(const char **text, struct pl_binary *binary, s64 *address)
{
	size_t length = strcspn(*text, "+-("), count;
	const struct pl_symbol *symbols = pl_symbol_table_all(pl_binary_symbols(binary), &count);
	u32 found = 0;

	for (size_t i = 0; i < count; i++) {
		if (strncmp(symbols[i].name, *text, length) == 0 && !symbols[i].name[length]) {
			*address = (s64)symbols[i].address;
			found++;
		}
	}
	*text += length;
	return found == 1;
}

/* x86: "8(%rbp)", "(%rax,%rcx,4)", "16+table(%rip)" or "table(,%rax,8)". */
static bool parse_x86_memory(const char *text, struct pl_binary *binary, const struct pl_usdt *usdt,
			     struct pl_location *location)
{
	s64 term, scale = 1;

	while (*text && *text != '(') {
		take_character(&text, '+');
		if (!take_number(&text, &term) && !take_symbol(&text, binary, &term))
			return false;
		location->addend = (s64)((u64)location->addend + (u64)term);
	}
	if (take_character(&text, '(')) {
		take_register(&text, &location->base);
		if (take_character(&text, ',') && (!take_register(&text, &location->index) ||
						   (take_character(&text, ',') && !take_number(&text, &scale))))
			return false;
		if (!take_character(&text, ')'))
			return false;
	}
	location->scale = (s32)scale;
	if (location->base == pl_machine.registers[pl_machine.ip].offset)
		location->addend = (s64)((u64)location->addend - usdt->address);
	return !*text && pl_location_add_read(location, 0);
}

/* arm64, after the bracket: "sp]", "sp, 16]" or "x0, x1]". */
static bool parse_arm_memory(const char *text, struct pl_location *location)
{
	location->scale = 1;
	if (!take_register(&text, &location->base))
		return false;
	if (take_character(&text, ',') && !take_register(&text, &location->index)) {
		take_character(&text, '#');
		if (!take_number(&text, &location->addend))
			return false;
	}
	return strcmp(text, "]") == 0 && pl_location_add_read(location, 0);
}

static bool parse_operand(const char *text, struct pl_binary *binary, const struct pl_usdt *usdt,
			  struct pl_location *location)
{
	if (pl_machine.elf_machine == EM_X86_64 && !strchr("$%", text[0]))
		return parse_x86_memory(text, binary, usdt, location);
	if (take_character(&text, '['))
		return parse_arm_memory(text, location);
	if (take_register(&text, &location->base))
		return !*text;
	take_character(&text, '$');
	return take_number(&text, &location->addend) && !*text;
}

bool pl_usdt_locate(struct pl_binary *binary, const struct pl_usdt *usdt, const char *operand,
		    struct pl_location *location, GError **error)
{
	const char *at = strchr(operand, '@');
	s64 size = at ? g_ascii_strtoll(operand, NULL, 10) : 8;
	u64 bytes = size < 0 ? -(u64)size : (u64)size;

	*location = pl_location_of_constant(0);
	if ((bytes != 1 && bytes != 2 && bytes != 4 && bytes != 8) ||
	    !parse_operand(at ? at + 1 : operand, binary, usdt, location))
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "%s:%s has an argument at '%s', which is no general register, constant or known address",
			       usdt->provider, usdt->name, operand);
	pl_location_set_size(location, bytes, size < 0);
	return true;
}
