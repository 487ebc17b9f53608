#include "systrace/live/setup.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "live/bpf/script_set.h"
#include "probe/syscall.h"
#include "stream/statistics.h"

/* Tells the dispatcher which calls to run the probes for. */
static void select_slots(const struct pl_trace_setup *setup, u8 slots[PL_SYSCALL_SLOTS])
{
	static const u8 abi_bits[] = { PL_SYSCALL_NATIVE, PL_SYSCALL_COMPAT };
	bool has_exec = false;

	G_STATIC_ASSERT(PL_SYSCALL_SLOTS == G_N_ELEMENTS(setup->plans[0]));
	for (size_t i = 0; i < G_N_ELEMENTS(abi_bits); i++) {
		for (int number = 0; number < PL_SYSCALL_SLOTS; number++) {
			u8 flags = setup->plans[i][number].flags;

			slots[number] |= flags & PL_PLAN_SELECTED ? abi_bits[i] : 0;
			if (flags & PL_PLAN_SELECTED && flags & PL_PLAN_LOSES_NUMBER)
				slots[PL_TRACE_NUMBERS] |= abi_bits[i];
			has_exec |= flags & PL_PLAN_SELECTED && flags & PL_PLAN_EXECS;
		}
	}
	/* Any exec that succeeds returns as execve, so to follow one of them takes them all. */
	for (size_t i = 0; has_exec && i < G_N_ELEMENTS(abi_bits); i++)
		for (int number = 0; number < PL_SYSCALL_SLOTS; number++)
			slots[number] |= setup->plans[i][number].flags & PL_PLAN_EXECS ? abi_bits[i] : 0;
}

static void count_missed_calls(void *data, GArray *statistics)
{
	struct pl_syscall_trace *trace = data;

	bpf_map_lookup_elem(pl_script_map_fd(trace->script, "setup"), &(u32){ 0 }, &trace->setup);
	pl_statistics_add(statistics, (struct pl_statistic){ PL_STATISTIC_MISSED_CALLS, .count = trace->setup.missed });
}

bool pl_syscall_trace_add(struct pl_syscall_trace *trace, struct pl_session *session,
			  const struct pl_live_config *config, GError **error)
{
	const struct {
		const char *name;
		u64 value;
	} params[] = {
		{ "failures_only", trace->selection.failures_only },
		{ "min_duration", trace->sends_quick_calls ? 0 : trace->selection.min_duration },
		{ "count_only", trace->count_only },
		{ "with_paths", trace->capture.with_paths },
		{ "some_cpus", config->target.cpus != NULL },
	};
	u8 slots[PL_SYSCALL_SLOTS] = { 0 };

	pl_trace_plan(&trace->setup, &trace->operations, &trace->selection, &trace->capture);
	select_slots(&trace->setup, slots);
	trace->script = pl_script_set_add_builtin(pl_session_scripts(session), "trace.o", "probelet", slots, error);
	if (!trace->script)
		return false;
	pl_session_on_stop(session, count_missed_calls, trace);
	for (size_t i = 0; i < G_N_ELEMENTS(params); i++) {
		g_autofree char *text = g_strdup_printf("%" PRIu64, params[i].value);

		if (!pl_script_set_param(trace->script, params[i].name, text, error))
			return false;
	}
	return true;
}

bool pl_syscall_trace_start(struct pl_syscall_trace *trace, GError **error)
{
	struct pl_operation_plans *operations = &trace->operations;

	if (bpf_map_update_elem(pl_script_map_fd(trace->script, "setup"), &(u32){ 0 }, &trace->setup, BPF_ANY) ||
	    bpf_map_update_batch(pl_script_map_fd(trace->script, "operations"), operations->keys, operations->plans,
				 &operations->count, NULL))
		return pl_fail_errno(error, errno, "cannot tell the kernel which system calls to trace");
	return true;
}

void pl_syscall_trace_read_counts(const struct pl_syscall_trace *trace, struct pl_call_counts *counts)
{
	int map = pl_script_map_fd(trace->script, "counts");
	struct pl_trace_count_key key;
	struct pl_trace_count count;

	for (const void *previous = NULL; !bpf_map_get_next_key(map, previous, &key); previous = &key) {
		struct pl_trace_count_key row = { MAX(key.tid, PL_OTHER_THREADS), key.abi, key.number };

		if (!bpf_map_lookup_elem(map, &key, &count))
			pl_call_counts_merge(counts, &row, &count);
	}
}
