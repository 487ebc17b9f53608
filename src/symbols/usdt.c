#include "symbols/usdt.h"

#include <gelf.h>

#include "arch/operand.h"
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

/* The program's thread-local variables end at the thread pointer. */
static u64 thread_block_size(Elf *elf)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_TLS)
			return PL_ROUND_UP(segment.p_memsz, MAX(segment.p_align, 1));
	return 0;
}

/* @text is "NAME@tpoff" or "NAME@dtpoff". */
static bool find_thread_variable(struct pl_binary *binary, const char *text, s64 *offset)
{
	g_auto(GStrv) parts = g_strsplit(text, "@", 2);
	u64 in_block;

	if (!pl_binary_thread_variable(binary, parts[0], &in_block))
		return false;
	*offset = (s64)in_block;
	if (g_ascii_strcasecmp(parts[1], "tpoff") == 0)
		*offset -= (s64)thread_block_size(pl_binary_elf(binary));
	else if (g_ascii_strcasecmp(parts[1], "dtpoff") != 0)
		return false;
	return true;
}

/* False unless exactly one place has the name. */
static bool find_symbol(void *binary, const char *name, size_t length, s64 *address)
{
	size_t count;
	const struct pl_symbol *symbols = pl_symbol_table_all(pl_binary_symbols(binary), &count);
	g_autofree char *text = g_strndup(name, length);
	u32 found = 0;

	if (strchr(text, '@'))
		return find_thread_variable(binary, text, address);
	for (size_t i = 0; i < count; i++) {
		if (strcmp(symbols[i].name, text) == 0) {
			*address = (s64)symbols[i].address;
			found++;
		}
	}
	return found == 1;
}

static int offset_of_register(int number)
{
	return number == PL_NO_OPERAND_REGISTER ? PL_NO_REGISTER : pl_machine.registers[number].offset;
}

static bool parse_operand(const char *text, struct pl_binary *binary, const struct pl_usdt *usdt,
			  struct pl_location *location)
{
	struct pl_operand_parser parser = {
		.text = text,
		.operand = { .base = PL_NO_OPERAND_REGISTER, .index = PL_NO_OPERAND_REGISTER, .scale = 1 },
		.find_symbol = find_symbol,
		.data = binary,
	};
	const struct pl_operand *operand = &parser.operand;

	if (!pl_machine.parse_operand(&parser) || *parser.text)
		return false;
	location->base = offset_of_register(operand->base);
	location->addend = operand->displacement;
	location->bit_offset = operand->bit_offset;
	location->in_thread = operand->in_thread;
	if (!operand->is_memory)
		return true;
	location->index = offset_of_register(operand->index);
	location->scale = (s32)operand->scale;
	/* In "table(%rip)" the symbol stands for its distance from the probe, wherever the file is loaded. */
	if (operand->base == (int)pl_machine.ip)
		location->addend = (s64)((u64)location->addend - usdt->address);
	return pl_location_add_read(location, 0);
}

bool pl_usdt_locate(struct pl_binary *binary, const struct pl_usdt *usdt, const char *operand,
		    struct pl_location *location, GError **error)
{
	/* "-4@%edi" is a signed argument of four bytes. */
	const char *at = strchr(operand, '@');
	s64 size = at ? g_ascii_strtoll(operand, NULL, 10) : 8;
	u64 bytes = size < 0 ? -(u64)size : (u64)size;

	*location = pl_location_of_constant(0);
	pl_location_set_size(location, bytes, size < 0);
	if ((bytes != 1 && bytes != 2 && bytes != 4 && bytes != 8) ||
	    !parse_operand(at ? at + 1 : operand, binary, usdt, location))
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "%s:%s has an argument at '%s', which is no general register, constant or known address",
			       usdt->provider, usdt->name, operand);
	return true;
}
