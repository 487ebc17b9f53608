/*
 * Stalls for memory: a thread had to free or compact pages before it could have any.
 *
 * Instead of: drsnoop compactsnoop
 */
#include <probelet.h>

enum cause {
	machine_full,
	cgroup_full,
	fragmented,
};

EVENT(stall) {
	enum cause cause;
	as_duration took;
	u64 pages_freed;
};

TIMER(work);

static void report(enum cause cause, u64 pages_freed)
{
	s64 took = timer_stop(work);

	if (took >= 0)
		emit(stall, cause, took, pages_freed);
}

RAW_TRACEPOINT("mm_vmscan_direct_reclaim_begin, mm_vmscan_memcg_reclaim_begin, mm_compaction_begin")
{
	timer_start(work);
}

RAW_TRACEPOINT(mm_vmscan_direct_reclaim_end, u64 pages)
{
	report(machine_full, pages);
}

RAW_TRACEPOINT(mm_vmscan_memcg_reclaim_end, u64 pages)
{
	report(cgroup_full, pages);
}

RAW_TRACEPOINT(mm_compaction_end)
{
	report(fragmented, 0);
}
