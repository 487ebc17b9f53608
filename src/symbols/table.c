#include "symbols/table.h"

#include <elf.h>

#include "base/nearest.h"
#include "symbols/names.h"

#define SMALLEST_PAGE 4096

/* A symbol's reach is the furthest end of it and of all before it. Until the table is sealed, it holds the limit. */
struct pl_symbol_table {
	GArray *symbols;
	GStringChunk *strings;
};

struct pl_symbol_table *pl_symbol_table_new(void)
{
	struct pl_symbol_table *table = g_new(struct pl_symbol_table, 1);

	table->symbols = g_array_new(false, false, sizeof(struct pl_symbol));
	table->strings = g_string_chunk_new(4096);
	return table;
}

void pl_symbol_table_free(struct pl_symbol_table *table)
{
	if (!table)
		return;
	g_array_unref(table->symbols);
	g_string_chunk_free(table->strings);
	g_free(table);
}

void pl_symbol_table_add(struct pl_symbol_table *table, const struct pl_symbol *symbol, u64 limit)
{
	struct pl_symbol copy = *symbol;

	copy.name = g_string_chunk_insert(table->strings, symbol->name);
	copy.module = symbol->module ? g_string_chunk_insert_const(table->strings, symbol->module) : NULL;
	copy.size = MIN(symbol->size, UINT64_MAX - symbol->address);
	copy.reach = limit;
	copy.readable = NULL;
	g_array_append_val(table->symbols, copy);
}

static u64 binding_rank(const struct pl_symbol *symbol)
{
	if (symbol->binding == STB_GLOBAL)
		return 0;
	return symbol->binding == STB_WEAK ? 1 : 2;
}

/* Lower is better: of several names for one address, people know "malloc" rather than "__libc_malloc". */
static u64 obscurity(const struct pl_symbol *symbol)
{
	u64 binding = binding_rank(symbol);
	u64 underscores = MIN(strspn(symbol->name, "_"), 255);

	/* One sort key, from the most telling part down: no size, underscores, binding, length. */
	return (u64)(symbol->size == 0) << 48 | underscores << 40 | binding << 32 | (u32)strlen(symbol->name);
}

/* The best alias comes last, where a search that walks backwards meets it first. */
static int compare_symbols(const void *left, const void *right)
{
	const struct pl_symbol *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	if (obscurity(a) != obscurity(b))
		return obscurity(a) > obscurity(b) ? -1 : 1;
	return strcmp(b->name, a->name);
}

static void infer_size(struct pl_symbol *symbol, const struct pl_symbol *next)
{
	u64 end = next ? MIN(next->address, symbol->reach) : symbol->reach;

	/* What lies between two modules belongs to neither. */
	if (symbol->module && (!next || next->module != symbol->module))
		end = MIN(end, PL_ROUND_UP(symbol->address + 1, SMALLEST_PAGE));
	symbol->has_guessed_size = true;
	symbol->size = end > symbol->address ? end - symbol->address : 0;
}

void pl_symbol_table_seal(struct pl_symbol_table *table)
{
	g_array_sort(table->symbols, compare_symbols);

	struct pl_symbol *symbols = (struct pl_symbol *)table->symbols->data;
	size_t count = table->symbols->len, next = 0;
	u64 reach = 0;

	for (size_t i = 0; i < count; i++) {
		while (next < count && symbols[next].address <= symbols[i].address)
			next++;
		if (symbols[i].size == 0)
			infer_size(&symbols[i], next < count ? &symbols[next] : NULL);
		reach = MAX(reach, symbols[i].address + symbols[i].size);
		symbols[i].reach = reach;
	}
}

const struct pl_symbol *pl_symbol_table_all(const struct pl_symbol_table *table, size_t *count)
{
	*count = table->symbols->len;
	return (const struct pl_symbol *)table->symbols->data;
}

const struct pl_symbol *pl_symbol_table_at(const struct pl_symbol_table *table, u64 address)
{
	size_t low = 0, high;
	const struct pl_symbol *symbols = pl_symbol_table_all(table, &high);

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (symbols[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	while (low-- > 0 && symbols[low].reach > address)
		if (address - symbols[low].address < symbols[low].size)
			return &symbols[low];
	return NULL;
}

const char *pl_symbol_readable(struct pl_symbol_table *table, const struct pl_symbol *symbol)
{
	if (!symbol->readable) {
		g_autofree char *demangled = pl_demangle(symbol->name);

		((struct pl_symbol *)symbol)->readable =
			demangled ? g_string_chunk_insert(table->strings, demangled) : symbol->name;
	}
	return symbol->readable;
}

GPtrArray *pl_symbol_table_match(struct pl_symbol_table *table, const char *pattern)
{
	GPtrArray *matches = g_ptr_array_new();
	const struct pl_symbol *last = NULL;

	for (size_t i = 0; i < table->symbols->len; i++) {
		struct pl_symbol *symbol = &g_array_index(table->symbols, struct pl_symbol, i);

		if (!symbol->is_function || !pl_name_matches(pattern, symbol->name))
			continue;
		/* Addresses that the kernel hides are all 0, and no aliases of each other. */
		if (last && last->address == symbol->address && symbol->address != 0)
			g_ptr_array_remove_index(matches, matches->len - 1);
		g_ptr_array_add(matches, symbol);
		last = symbol;
	}
	return matches;
}

char *pl_symbol_table_hint(struct pl_symbol_table *table, const char *name)
{
	g_auto(pl_nearest) nearest = { .wanted = name };

	for (size_t i = 0; i < table->symbols->len; i++) {
		const struct pl_symbol *symbol = &g_array_index(table->symbols, struct pl_symbol, i);

		if (symbol->is_function)
			pl_nearest_offer(&nearest, pl_symbol_readable(table, symbol));
	}
	return g_strdup(pl_nearest_hint(&nearest));
}
