#include "output/wall/critical_path.h"

#include "base/escape.h"
#include "base/nearest.h"

#define MAX_SPANS 10
#define REMEMBERED 8
/*
 * A thread that waits for another less than this part of the time does not depend on it: see is_brief(). Another
 * process shares no flag that could stop it, so there only a wait as short as a kill's is brief.
 */
#define BRIEF_PART_OF_THREAD 20
#define BRIEF_PART_OF_PROCESS 200

struct wait {
	const struct pl_life *life;
	const struct pl_stay *stay;
};

struct walk {
	struct pl_tally *tally;
	const struct pl_history *history;
	const struct pl_life_span *goal;
	u64 start;
	/* Where the path has got to. */
	const struct pl_life *life;
	u64 time;
	const struct pl_life *left[REMEMBERED]; /* the threads that it has last left at a wait, the latest first */
	/* By waiter and waker: the time back to which is_brief() has said yes. That keeps the work linear. */
	GHashTable *brief_since;
};

/* The target that began this stay, or NULL. */
static const struct pl_life *waker_of(const struct walk *walk, const struct pl_stay *stay)
{
	if (stay->state == PL_THREAD_BLOCKED || !stay->waker_life)
		return NULL;

	const struct pl_life *waker = walk->history->lives->pdata[stay->waker_life];

	return pl_life_stay_before(waker, stay->start) ? waker : NULL;
}

/* Since when nothing but its own work and waits have decided where @life is now. */
static u64 independent_since(const struct walk *walk, const struct pl_life *life)
{
	const struct pl_stay *stay = pl_life_stay_before(life, walk->time);

	while (stay > pl_life_stay(life, 0) && stay->start > walk->start && !waker_of(walk, stay))
		stay--;
	return MAX(stay->start, walk->start);
}

static u64 time_waited_for(const struct wait *last, const struct pl_life *waker, u64 since)
{
	u64 total = 0;

	for (size_t i = last->stay - pl_life_stay(last->life, 0) + 1; i-- > 0;) {
		const struct pl_stay *stay = pl_life_stay(last->life, i);

		if (stay->end <= since)
			break;
		if (stay->state == PL_THREAD_BLOCKED && stay->waker_life == waker->number)
			total += stay->end - MAX(stay->start, since);
	}
	return total;
}

/*
 * A program that tells a busy thread to stop, and then joins it, waits for that thread a moment. To follow it would
 * blame all that it ever did, although a faster one would save only that moment.
 */
static bool is_brief(struct walk *walk, const struct wait *wait, const struct pl_life *waker)
{
	void *pair = GSIZE_TO_POINTER((u64)wait->life->number << 32 | waker->number), *known;

	if (g_hash_table_lookup_extended(walk->brief_since, pair, NULL, &known) &&
	    wait->stay->start > GPOINTER_TO_SIZE(known))
		return true;

	u64 since = independent_since(walk, waker);
	u64 part = waker->pid == wait->life->pid ? BRIEF_PART_OF_THREAD : BRIEF_PART_OF_PROCESS;

	if (time_waited_for(wait, waker, since) >= (walk->time - since) / part)
		return false;
	g_hash_table_insert(walk->brief_since, pair, GSIZE_TO_POINTER(since));
	return true;
}

static bool take_as_waiter(struct pl_piece *piece, const struct pl_life *life, bool only_if_woken)
{
	const struct pl_stay *stay = pl_life_stay_before(life, piece->end - (piece->end - piece->start) / 2);

	if (!stay || stay->state != PL_THREAD_BLOCKED || (only_if_woken && stay->waker_life != piece->life->number))
		return false;
	piece->waiter = life;
	piece->wait = stay;
	return true;
}

/* A thread whose wait the piece's own thread went on to end; or else the one that is being explained. */
static void find_waiter(const struct walk *walk, struct pl_piece *piece)
{
	if (piece->life == walk->goal->life)
		return;
	for (int i = 0; i < REMEMBERED && walk->left[i]; i++)
		if (take_as_waiter(piece, walk->left[i], true))
			return;
	take_as_waiter(piece, walk->goal->life, false);
}

/* Goes back through the thread's current stay, but not past @limit. Returns that stay, or NULL when there is none. */
static const struct pl_stay *step(struct walk *walk, u64 limit)
{
	const struct pl_stay *stay = pl_life_stay_before(walk->life, walk->time);

	if (!stay)
		return NULL;

	struct pl_piece piece = { walk->life, stay, MAX(stay->start, limit), .end = walk->time };

	find_waiter(walk, &piece);
	pl_tally_add(walk->tally, &piece);
	walk->time = piece.start;
	return stay;
}

/* Without leaving the thread. */
static void go_back_to(struct walk *walk, u64 time)
{
	u64 limit = MAX(time, walk->start);

	while (walk->time > limit && step(walk, limit))
		continue;
}

/* At the start of @stay, which @waker began. */
static void follow(struct walk *walk, const struct pl_stay *stay, const struct pl_life *waker)
{
	const struct pl_life *woken = walk->life;

	walk->life = waker;
	if (stay == pl_life_stay(woken, 0) || stay->waker == PL_WAKER_FORK)
		return;

	const struct wait wait = { woken, stay - 1 };

	/* The wake-up came before the thread had even left its CPU. */
	if (wait.stay->state != PL_THREAD_BLOCKED) {
		walk->life = woken;
		return;
	}
	memmove(&walk->left[1], &walk->left[0], sizeof(walk->left) - sizeof(void *));
	walk->left[0] = woken;
	if (!is_brief(walk, &wait, waker))
		return;
	go_back_to(walk, wait.stay->start);
	walk->life = woken;
}

/*
 * When one thread ends a process, any of the others may be the last to go, and wake the parent. What that one did
 * before has no part in it.
 */
static void follow_exit(struct walk *walk)
{
	const struct pl_life *quitter = walk->life->ended_by;

	if (!quitter || walk->time <= quitter->quit_at || !pl_life_stay_before(quitter, quitter->quit_at))
		return;
	go_back_to(walk, quitter->quit_at);
	walk->life = quitter;
}

void pl_critical_path_add(struct pl_tally *tally, const struct pl_history *history, const struct pl_life_span *goal)
{
	g_autoptr(GHashTable) brief_since = g_hash_table_new(NULL, NULL);
	struct walk walk = { tally, history, goal, goal->start, goal->life, goal->end, .brief_since = brief_since };

	while (walk.time > walk.start) {
		follow_exit(&walk);

		const struct pl_stay *stay = step(&walk, walk.start);

		/* The path has reached the beginning of a thread that no target created. */
		if (!stay && walk.life != goal->life) {
			walk.life = goal->life;
			continue;
		}
		if (!stay)
			return;

		const struct pl_life *waker = waker_of(&walk, stay);

		if (waker && walk.time > walk.start)
			follow(&walk, stay, waker);
	}
}

void pl_critical_path_tally(struct pl_tally *tally, const struct pl_history *history, const GArray *goals)
{
	pl_tally_init(tally);
	for (u32 i = 0; i < goals->len; i++)
		pl_critical_path_add(tally, history, &g_array_index(goals, struct pl_life_span, i));
	pl_tally_finish(tally);
}

static int compare_lengths(const void *left, const void *right)
{
	const struct pl_life_span *a = left, *b = right;

	return (a->end - a->start < b->end - b->start) - (a->end - a->start > b->end - b->start);
}

static bool fail_for_span(const struct pl_history *history, GError **error)
{
	g_auto(pl_nearest) nearest = { .wanted = history->span_name };
	g_autoptr(GList) names = g_hash_table_get_keys(history->span_names);

	if (!names)
		return pl_fail(
			error, PL_ERROR_USAGE,
			"the recording has no spans; add a script that calls span_begin() and span_end() with -e");
	if (g_hash_table_contains(history->span_names, history->span_name))
		return pl_fail(error, PL_ERROR_USAGE,
			       "no span called '%s' begins and ends in one thread, within what is selected",
			       history->span_name);
	for (const GList *name = names; name; name = name->next)
		pl_nearest_offer(&nearest, name->data);

	g_autofree char *hint = pl_escaped(pl_nearest_hint(&nearest));

	return pl_fail(error, PL_ERROR_USAGE, "the recording has no span called '%s'%s", history->span_name, hint);
}

/* Those that took at least half as long as the slowest. */
static bool add_slowest_spans(const struct pl_history *history, GArray *goals, GError **error)
{
	const struct pl_scope *scope = &history->scope;
	u32 count = 1;

	for (u32 i = 0; i < history->spans->len; i++) {
		const struct pl_life_span *span = &g_array_index(history->spans, struct pl_life_span, i);

		if (pl_scope_has_thread(scope, span->life->pid, span->life->tid) && span->start >= scope->start &&
		    span->end <= scope->end && pl_life_stay_before(span->life, span->end))
			g_array_append_vals(goals, span, 1);
	}
	if (!goals->len)
		return fail_for_span(history, error);
	g_array_sort(goals, compare_lengths);

	const struct pl_life_span *spans = (const void *)goals->data;

	while (count < MIN(goals->len, MAX_SPANS) &&
	       spans[count].end - spans[count].start >= (spans[0].end - spans[0].start) / 2)
		count++;
	g_array_set_size(goals, count);
	return true;
}

/* Which of two threads has more to say about the end of what is selected. */
static bool decides_end(const struct pl_life_span *one, const struct pl_life_span *other)
{
	const struct pl_life *a = one->life, *b = other->life;

	if (a->pid != b->pid)
		return one->end > other->end;

	bool a_quits = a->quit_at && a->quit_at <= one->end, b_quits = b->quit_at && b->quit_at <= other->end;

	if (a_quits != b_quits)
		return a_quits;
	if ((a->tid == a->pid) != (b->tid == b->pid))
		return a->tid == a->pid;
	return one->end > other->end;
}

/* The path starts in the thread that ended the process, or else in its main thread. */
static bool add_last_to_end(const struct pl_history *history, GArray *goals, GError **error)
{
	const struct pl_life *command = history->lives->pdata[history->command];
	bool is_named = history->scope.pids || history->scope.tids;
	struct pl_life_span goal = { 0 }, part;
	u64 start = UINT64_MAX;

	if (!is_named && !history->command)
		return pl_fail(error, PL_ERROR_USAGE,
			       "the recording does not have the start of a command, so say what to explain: "
			       "a span with --span NAME, or a thread with --tid TID");
	for (u32 i = 0; i < history->lives->len; i++) {
		const struct pl_life *life = history->lives->pdata[i];

		if (!pl_history_select(history, life, &part) || (!is_named && life->pid != command->pid))
			continue;
		start = MIN(start, part.start);
		if (!goal.life || decides_end(&part, &goal))
			goal = part;
	}
	if (!goal.life)
		return pl_fail(
			error, PL_ERROR_USAGE,
			"no thread is within what is selected; --threads lists them all, and --time takes the times that 'probelet script' prints");
	goal.start = start;
	g_array_append_val(goals, goal);
	return true;
}

GArray *pl_critical_path_goals(const struct pl_history *history, GError **error)
{
	g_autoptr(GArray) goals = g_array_new(false, false, sizeof(struct pl_life_span));
	bool has_goals =
		history->span_name ? add_slowest_spans(history, goals, error) : add_last_to_end(history, goals, error);

	return has_goals ? g_steal_pointer(&goals) : NULL;
}
