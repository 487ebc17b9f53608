#include "live/bpf/counted_calls.h"

#include <bpf/bpf.h>

#include "kernel/cpus.h"
#include "probe/capture.h"

static struct pl_function_count read_count(const struct pl_script_set *set, u32 function)
{
	u32 cpus = pl_cpus_possible_count();
	g_autofree struct pl_function_count *counts = g_new0(struct pl_function_count, cpus);
	struct pl_function_count sum = { 0 };

	bpf_map_lookup_elem(pl_script_map_fd(set->codegen->runtime->script, "call_counts"), &function, counts);
	for (const struct pl_function_count *count = counts; count < counts + cpus; count++) {
		sum.calls += count->calls;
		sum.timed += count->timed;
		sum.total += count->total;
		sum.inverted_min = MAX(sum.inverted_min, count->inverted_min);
		sum.max = MAX(sum.max, count->max);
		sum.unkept_starts += count->unkept_starts;
	}
	return sum;
}

static void add_events(GHashTable *by_function, const struct pl_capture_request *request)
{
	for (guint i = 0; request->only_counts && i < request->events->len; i++) {
		struct pl_captured_event *event = request->events->pdata[i];

		g_hash_table_insert(by_function, GUINT_TO_POINTER(event->function), event);
	}
}

void pl_counted_calls_read(const struct pl_script_set *set, pl_counted_call_fn take, void *data)
{
	g_autoptr(GHashTable) by_function = g_hash_table_new(NULL, NULL);
	GHashTableIter walk;
	void *value;

	for (guint i = 0; i < set->instances->len; i++) {
		const struct pl_instance *instance = set->instances->pdata[i];

		for (guint j = 0; j < instance->captures->len; j++)
			add_events(by_function, instance->captures->pdata[j]);
	}
	for (g_hash_table_iter_init(&walk, by_function); g_hash_table_iter_next(&walk, NULL, &value);) {
		const struct pl_captured_event *event = value;
		struct pl_function_count count = read_count(set, event->function);

		take(data, strchr(event->name, ':') + 1, &count);
	}
}
