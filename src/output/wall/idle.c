#include "output/wall/idle.h"

#include "output/wall/critical_path.h"

#define MIN_POOL 3

struct thread {
	u64 total;
	u64 critical;	 /* blocked on the critical path */
	u64 longest;	 /* of its shares that could be idle */
	u32 stack;	 /* of that one */
	u64 on_stack;	 /* in all such shares with that stack */
	bool is_waiting; /* as a member of a pool would */
};

static bool could_be_idle(const struct pl_share *share)
{
	const struct pl_stay *stay = share->longest.stay;

	return stay->state == PL_THREAD_BLOCKED && stay->reason != PL_WAIT_DISK && stay->reason != PL_WAIT_CHILD &&
	       stay->reason != PL_WAIT_SLEEP;
}

static void add_critical_waits(struct thread *threads, const struct pl_history *history)
{
	const struct pl_life *command = history->lives->pdata[history->command];
	g_auto(pl_tally) path = { 0 };

	if (!command->stays->len)
		return;
	pl_tally_init(&path);
	pl_critical_path_add(&path, history,
			     &(struct pl_life_span){ command, pl_life_stay(command, 0)->start,
						     pl_life_stay(command, command->stays->len - 1)->end });
	for (u32 i = 0; i < path.shares->len; i++) {
		const struct pl_share *share = path.shares->pdata[i];

		if (could_be_idle(share))
			threads[share->longest.life->number].critical += share->nanoseconds;
	}
}

static void survey(struct thread *threads, const struct pl_tally *tally)
{
	for (u32 i = 0; i < tally->shares->len; i++) {
		const struct pl_share *share = tally->shares->pdata[i];
		struct thread *thread = &threads[share->longest.life->number];

		thread->total += share->nanoseconds;
		if (could_be_idle(share) && share->nanoseconds > thread->longest) {
			thread->longest = share->nanoseconds;
			thread->stack = share->stack;
		}
	}
	for (u32 i = 0; i < tally->shares->len; i++) {
		const struct pl_share *share = tally->shares->pdata[i];
		struct thread *thread = &threads[share->longest.life->number];

		if (could_be_idle(share) && share->stack == thread->stack)
			thread->on_stack += share->nanoseconds;
	}
}

u32 pl_mark_idle_shares(struct pl_tally *tally, const struct pl_history *history)
{
	g_autofree struct thread *threads = g_new0(struct thread, history->lives->len);
	g_autofree u32 *pool_sizes = g_new0(u32, history->stacks->len);
	u32 count = 0;

	survey(threads, tally);
	add_critical_waits(threads, history);
	for (u32 i = 0; i < history->lives->len; i++) {
		struct thread *thread = &threads[i];

		thread->is_waiting = thread->on_stack > thread->total / 10 * 9 &&
				     thread->critical <= thread->total / 100 && i != history->command;
		pool_sizes[thread->stack] += thread->is_waiting;
	}
	for (u32 i = 0; i < history->lives->len; i++) {
		threads[i].is_waiting &= pool_sizes[threads[i].stack] >= MIN_POOL;
		count += threads[i].is_waiting;
	}
	for (u32 i = 0; i < tally->shares->len; i++) {
		struct pl_share *share = tally->shares->pdata[i];
		const struct thread *thread = &threads[share->longest.life->number];

		share->is_idle = thread->is_waiting && could_be_idle(share) && share->stack == thread->stack;
	}
	return count;
}
