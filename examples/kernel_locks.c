/*
 * Waits for the kernel's mutexes, semaphores and spin locks, by stack.
 *
 * Instead of: klockstat
 */
#include <probelet.h>

#define IS_MUTEX (1 << 5)

/* An interrupt can wait for one lock on top of a task that waits for another. Its stack shows that. */
struct contender {
	u64 task;
	u64 lock;
};

HASH(_since, struct contender, u64, 65536);
STATS(waits, as_stack, 16384);

RAW_TRACEPOINT(contention_begin, u64 lock, u32 flags)
{
	struct contender contender = { bpf_get_current_task(), lock };

	/* A wait for a mutex begins again when it turns from spinning to sleeping. */
	if (!(flags & IS_MUTEX) || !map_has(_since, contender))
		map_put(_since, contender, bpf_ktime_get_ns());
}

RAW_TRACEPOINT(contention_end, u64 lock)
{
	struct contender contender = { bpf_get_current_task(), lock };
	u64 now = bpf_ktime_get_ns(), since = map_get(_since, contender);

	if (map_delete(_since, contender))
		stats_add(waits, kernel_stack(), (as_duration)(now - since));
}
