#include "systrace/function_counts.h"

struct pl_function_counts {
	GHashTable *rows; /* by the function's name */
};

struct pl_function_counts *pl_function_counts_new(void)
{
	struct pl_function_counts *counts = g_new(struct pl_function_counts, 1);

	counts->rows = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
	return counts;
}

void pl_function_counts_free(struct pl_function_counts *counts)
{
	if (counts)
		g_hash_table_unref(counts->rows);
	g_free(counts);
}

void pl_function_counts_add(struct pl_function_counts *counts, const struct pl_function_row *row)
{
	struct pl_function_row *sum = g_hash_table_lookup(counts->rows, row->function);

	if (sum)
		pl_trace_count_merge(&sum->count, &row->count);
	else if (row->count.calls)
		g_hash_table_insert(counts->rows, (char *)row->function, g_memdup2(row, sizeof(*row)));
}

static int compare_rows(const void *a, const void *b)
{
	const struct pl_function_row *first = a, *second = b;

	if (first->count.total != second->count.total)
		return first->count.total > second->count.total ? -1 : 1;
	return strcmp(first->function, second->function);
}

GList *pl_function_counts_finish(struct pl_function_counts *counts)
{
	return g_list_sort(g_hash_table_get_values(counts->rows), compare_rows);
}
