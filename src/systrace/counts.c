#include "systrace/counts.h"

struct entry {
	struct pl_count_row row; /* starts with its key */
	struct pl_thread_counts *thread;
};

struct pl_call_counts {
	GHashTable *entries; /* a set of struct entry */
	GHashTable *threads; /* tid to struct pl_thread_counts */
};

static guint hash_key(const void *data)
{
	const struct pl_trace_count_key *key = data;

	return ((guint)key->tid * 521 + key->number) * PL_ABI_COUNT + key->abi;
}

static gboolean keys_equal(const void *a, const void *b)
{
	return !memcmp(a, b, sizeof(struct pl_trace_count_key));
}

static void free_thread(void *data)
{
	struct pl_thread_counts *thread = data;

	g_ptr_array_unref(thread->rows);
	g_free(thread);
}

struct pl_call_counts *pl_call_counts_new(void)
{
	struct pl_call_counts *counts = g_new0(struct pl_call_counts, 1);

	counts->entries = g_hash_table_new_full(hash_key, keys_equal, g_free, NULL);
	counts->threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread);
	return counts;
}

void pl_call_counts_free(struct pl_call_counts *counts)
{
	if (!counts)
		return;
	g_hash_table_unref(counts->entries);
	g_hash_table_unref(counts->threads);
	g_free(counts);
}

static struct entry *add_entry(struct pl_call_counts *counts, const struct pl_trace_count_key *key)
{
	struct entry *entry = g_new0(struct entry, 1);

	entry->row.key = *key;
	entry->row.syscall = key->number >= 0 ? pl_syscall_by_number(key->abi, key->number) : NULL;
	entry->thread = g_hash_table_lookup(counts->threads, GINT_TO_POINTER(key->tid));
	if (!entry->thread) {
		entry->thread = g_new0(struct pl_thread_counts, 1);
		entry->thread->tid = key->tid;
		entry->thread->rows = g_ptr_array_new();
		g_hash_table_insert(counts->threads, GINT_TO_POINTER(key->tid), entry->thread);
	}
	g_ptr_array_add(entry->thread->rows, &entry->row);
	g_hash_table_add(counts->entries, entry);
	return entry;
}

void pl_trace_count_merge(struct pl_trace_count *sum, const struct pl_trace_count *count)
{
	if (count->timed) {
		sum->min = sum->timed ? MIN(sum->min, count->min) : count->min;
		sum->max = MAX(sum->max, count->max);
	}
	sum->calls += count->calls;
	sum->errors += count->errors;
	sum->timed += count->timed;
	sum->total += count->total;
}

struct pl_thread_counts *pl_call_counts_merge(struct pl_call_counts *counts, const struct pl_trace_count_key *key,
					      const struct pl_trace_count *count)
{
	struct entry *entry = g_hash_table_lookup(counts->entries, key) ?: add_entry(counts, key);

	pl_trace_count_merge(&entry->row.count, count);
	entry->thread->calls += count->calls;
	return entry->thread;
}

struct pl_thread_counts *pl_call_counts_add(struct pl_call_counts *counts, const struct pl_traced_call *call)
{
	struct pl_trace_count_key key = { call->tid > 0 ? call->tid : PL_OTHER_THREADS, call->abi, call->number };
	struct pl_trace_count count = { .calls = 1, .errors = call->end && pl_trace_is_error(call->result) };

	if (call->start && call->end)
		pl_trace_count_duration(&count, call->end - call->start);
	return pl_call_counts_merge(counts, &key, &count);
}

static int compare_threads(const void *a, const void *b)
{
	const struct pl_thread_counts *first = a, *second = b;

	if (first->calls != second->calls)
		return first->calls < second->calls ? -1 : 1;
	return first->tid < second->tid ? -1 : 1;
}

static int compare_rows(const void *a, const void *b)
{
	const struct pl_count_row *first = *(void *const *)a, *second = *(void *const *)b;

	if (first->count.total != second->count.total)
		return first->count.total > second->count.total ? -1 : 1;
	return memcmp(&first->key, &second->key, sizeof(first->key));
}

GList *pl_call_counts_finish(struct pl_call_counts *counts)
{
	GList *threads = g_list_sort(g_hash_table_get_values(counts->threads), compare_threads);
	struct pl_thread_counts *all = NULL;

	for (const GList *at = threads; at && threads->next; at = at->next) {
		const GPtrArray *rows = ((struct pl_thread_counts *)at->data)->rows;

		for (guint i = 0; i < rows->len; i++) {
			const struct pl_count_row *row = rows->pdata[i];
			struct pl_trace_count_key key = { PL_ALL_THREADS, row->key.abi, row->key.number };

			all = pl_call_counts_merge(counts, &key, &row->count);
		}
	}
	if (all)
		threads = g_list_append(threads, all);
	for (const GList *at = threads; at; at = at->next)
		g_ptr_array_sort(((struct pl_thread_counts *)at->data)->rows, compare_rows);
	return threads;
}
