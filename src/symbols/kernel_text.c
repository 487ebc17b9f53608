#include "symbols/kernel_text.h"

#include "base/buffer.h"
#include "base/cache.h"
#include "base/cursor.h"
#include "base/kernel_files.h"

/* The number goes up when the layout changes: the boot's id, a count, that many functions, and their names. */
#define ENTRY "kernel-text-1"
#define BOOT_ID_SIZE 36

struct function {
	u32 start;
	u32 size;
	u32 name;
};

struct pl_kernel_text {
	GBytes *entry;
	u64 start;
	const struct function *functions; /* by address */
	u32 count;
	const char *names;
	size_t names_size;
};

static char *boot_id(void)
{
	size_t size;
	g_autofree char *id = pl_kernel_file_read("/proc/sys/kernel/random/boot_id", &size);

	return id && size >= BOOT_ID_SIZE ? g_steal_pointer(&id) : NULL;
}

struct pl_kernel_text *pl_kernel_text_load(u64 start)
{
	g_autofree char *boot = boot_id();
	g_autoptr(GBytes) entry = boot ? pl_cache_load(ENTRY) : NULL;

	if (!entry)
		return NULL;

	struct pl_cursor cursor = pl_cursor_over(g_bytes_get_data(entry, NULL), g_bytes_get_size(entry));
	const void *stored_boot = pl_take(&cursor, BOOT_ID_SIZE);
	struct pl_kernel_text text = { .start = start, .count = pl_take_u32(&cursor) };

	text.functions = pl_take_array(&cursor, text.count, sizeof(struct function));
	text.names_size = pl_cursor_left(&cursor);
	text.names = pl_take(&cursor, text.names_size);
	if (cursor.overrun || !text.names_size || text.names[text.names_size - 1])
		return NULL;
	if (memcmp(stored_boot, boot, BOOT_ID_SIZE) != 0)
		return NULL;
	text.entry = g_steal_pointer(&entry);
	return g_memdup2(&text, sizeof(text));
}

void pl_kernel_text_free(struct pl_kernel_text *text)
{
	g_bytes_unref(text->entry);
	g_free(text);
}

const char *pl_kernel_text_at(const struct pl_kernel_text *text, u64 address, u64 *offset)
{
	u64 distance = address - text->start;
	u32 low = 0, high = text->count;

	while (low < high) {
		u32 middle = low + (high - low) / 2;

		if (text->functions[middle].start <= distance)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return NULL;

	const struct function *function = &text->functions[low - 1];

	if (distance - function->start >= function->size || function->name >= text->names_size)
		return NULL;
	*offset = distance - function->start;
	return text->names + function->name;
}

/* How many symbols come before _etext; 0 when that is missing. */
static size_t count_up_to_end(const struct pl_symbol *symbols, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!symbols[i].module && strcmp(symbols[i].name, "_etext") == 0)
			return i;
	return 0;
}

void pl_kernel_text_store(struct pl_symbol_table *symbols, u64 start)
{
	g_autofree char *boot = boot_id();
	g_auto(pl_buffer) functions = {};
	g_auto(pl_buffer) names = {};
	g_auto(pl_buffer) whole = {};
	size_t count;
	const struct pl_symbol *all = pl_symbol_table_all(symbols, &count);

	count = count_up_to_end(all, count);
	for (const struct pl_symbol *symbol = all; symbol < all + count; symbol++) {
		/* Of the names for one address, the table shows the last. */
		bool is_alias = symbol[1].address == symbol->address;

		if (is_alias || symbol->module || symbol->address < start || symbol[1].address - start > UINT32_MAX)
			continue;

		const struct function function = { symbol->address - start, symbol->size, names.length };
		const char *name = pl_symbol_readable(symbols, symbol);

		pl_put(&functions, &function, sizeof(function));
		pl_put(&names, name, strlen(name) + 1);
	}
	if (!boot || !functions.length)
		return;
	pl_put(&whole, boot, BOOT_ID_SIZE);
	pl_put_binary(&whole, u32, functions.length / sizeof(struct function));
	pl_put(&whole, functions.data, functions.length);
	pl_put(&whole, names.data, names.length);

	g_autoptr(GBytes) entry = g_bytes_new_static(whole.data, whole.length);

	pl_cache_store(ENTRY, entry, NULL);
}
