#include "symbols/go_table.h"

#include <elf.h>
#include <gelf.h>

#include "base/cursor.h"
#include "symbols/file.h"

#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define FLAG_TOP_FRAME 1

/* The 32-bit words of a function's entry that follow its address. */
enum {
	FUNCTION_NAME = 0,
	FUNCTION_STACK_SIZES = 3,
	FUNCTION_WORDS = 8, /* and one more since Go 1.20. A byte for the kind and one of flags come next */
};

struct pl_go_table {
	const u8 *data;
	size_t size;
	u32 magic;
	u8 instruction_size;
	u64 function_count;
	u64 text;		      /* what addresses count from */
	u64 names, values, functions; /* offsets of the parts */
};

/* The index has an address and an offset for each function, and then the end of the last. */
static size_t word_size(const struct pl_go_table *table)
{
	return table->magic == MAGIC_1_16 ? sizeof(u64) : sizeof(u32);
}

static struct pl_cursor cursor_at(const struct pl_go_table *table, u64 offset)
{
	struct pl_cursor cursor = pl_cursor_over(table->data, table->size);

	pl_take(&cursor, offset);
	return cursor;
}

static u64 index_word(const struct pl_go_table *table, u64 number)
{
	struct pl_cursor cursor = cursor_at(table, table->functions + number * word_size(table));

	return word_size(table) == sizeof(u64) ? pl_take_u64(&cursor) : pl_take_u32(&cursor);
}

static u64 start_of(const struct pl_go_table *table, u64 function)
{
	return table->text + index_word(table, 2 * function);
}

static u32 function_word(const struct pl_go_table *table, u64 function, u32 number)
{
	struct pl_cursor cursor = cursor_at(table, table->functions + index_word(table, 2 * function + 1) +
							   word_size(table) + number * sizeof(u32));

	return pl_take_u32(&cursor);
}

static const char *name_of(const struct pl_go_table *table, u64 function)
{
	struct pl_cursor cursor = cursor_at(table, table->names + function_word(table, function, FUNCTION_NAME));

	return pl_take_string(&cursor);
}

static bool read_header(struct pl_go_table *table)
{
	struct pl_cursor cursor = cursor_at(table, 0);

	table->magic = pl_take_u32(&cursor);
	pl_take_u16(&cursor);
	table->instruction_size = pl_take_u8(&cursor);
	if (pl_take_u8(&cursor) != sizeof(u64))
		return false;
	if (table->magic != MAGIC_1_16 && table->magic != MAGIC_1_18 && table->magic != MAGIC_1_20)
		return false;
	table->function_count = pl_take_u64(&cursor);
	pl_take_u64(&cursor); /* the number of files */
	table->text = table->magic == MAGIC_1_16 ? 0 : pl_take_u64(&cursor);
	table->names = pl_take_u64(&cursor);
	pl_take_array(&cursor, 2, sizeof(u64)); /* the units and the files */
	table->values = pl_take_u64(&cursor);
	table->functions = pl_take_u64(&cursor);
	return !cursor.overrun && table->functions < table->size &&
	       table->function_count < (table->size - table->functions) / (2 * word_size(table));
}

/* Where the header leaves the start of the code to the loader. C code may come first, so the sizes must agree. */
static bool find_text(struct pl_go_table *table, Elf *elf)
{
	const u64 slack = 4096;
	GElf_Shdr text;

	if (!gelf_getshdr(pl_elf_section(elf, ".text"), &text) ||
	    text.sh_size - start_of(table, table->function_count) > slack)
		return false;
	table->text = text.sh_addr;
	/* A program that another linker has finished has these. */
	return !pl_elf_section(elf, ".init");
}

struct pl_go_table *pl_go_table_read(Elf *elf)
{
	Elf_Data *data =
		elf_rawdata(pl_elf_section(elf, ".gopclntab") ?: pl_elf_section(elf, ".data.rel.ro.gopclntab"), NULL);
	struct pl_go_table table = { 0 };

	if (!data)
		return NULL;
	table.data = data->d_buf;
	table.size = data->d_size;
	if (!read_header(&table))
		return NULL;
	if (!table.text && table.magic != MAGIC_1_16 && !find_text(&table, elf))
		return NULL;
	return g_memdup2(&table, sizeof(table));
}

void pl_go_table_free(struct pl_go_table *table)
{
	g_free(table);
}

void pl_go_table_add_symbols(const struct pl_go_table *table, struct pl_symbol_table *symbols)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

	for (u64 i = 0; i < table->function_count; i++) {
		const char *name = name_of(table, i);
		u64 start = start_of(table, i), end = start_of(table, i + 1);

		if (!name[0] || end <= start)
			continue;

		/*
		 * The wrapper for the other calling convention has its function's name, and comes later. Generics share
		 * theirs.
		 */
		bool is_wrapper = !strchr(name, '[') && !g_hash_table_add(seen, (void *)name);
		g_autofree char *wrapper = is_wrapper ? g_strconcat(name, ".wrapper", NULL) : NULL;

		pl_symbol_table_add(symbols,
				    &(struct pl_symbol){ .address = start,
							 .size = end - start,
							 .name = wrapper ?: name,
							 .is_function = true,
							 .binding = STB_GLOBAL },
				    end);
	}
}

static u32 take_varint(struct pl_cursor *cursor)
{
	u32 value = 0;

	for (int shift = 0; shift < 32; shift += 7) {
		u8 byte = pl_take_u8(cursor);

		value |= (u32)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			break;
	}
	return value;
}

/* A table of values is pairs: the change of the value, zigzag coded, and for how many instructions it then holds. */
static bool find_value(const struct pl_go_table *table, u64 function, u32 word, u64 address, s32 *result)
{
	u32 offset = function_word(table, function, word), value = -1;
	struct pl_cursor cursor = cursor_at(table, table->values + offset);
	u64 start = start_of(table, function);

	for (u64 end = start; offset && !cursor.overrun;) {
		u32 change = take_varint(&cursor);

		if (!change && end != start)
			break;
		value += change & 1 ? ~(change >> 1) : change >> 1;
		end += (u64)take_varint(&cursor) * table->instruction_size;
		if (address < end) {
			*result = (s32)value;
			return true;
		}
	}
	return false;
}

bool pl_go_table_frame(const struct pl_go_table *table, u64 address, struct pl_go_frame *frame)
{
	u64 low = 0, high = table->function_count;

	if (address < start_of(table, low) || address >= start_of(table, high))
		return false;
	while (high - low > 1) {
		u64 middle = low + (high - low) / 2;

		if (start_of(table, middle) <= address)
			low = middle;
		else
			high = middle;
	}

	u32 kind_and_flags = function_word(table, low, FUNCTION_WORDS + (table->magic == MAGIC_1_20));

	frame->name = name_of(table, low);
	frame->is_root = kind_and_flags >> 8 & FLAG_TOP_FRAME;
	return find_value(table, low, FUNCTION_STACK_SIZES, address, &frame->size) && frame->size >= 0;
}
