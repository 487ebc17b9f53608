/* report --critical-path */
#include "base/escape.h"
#include "output/profile/labels.h"
#include "output/wall/critical_path.h"
#include "output/wall/lists.h"

#define MAX_SHOWN 10
#define MAX_FUNCTIONS 6
#define INDENT "                    "

/* The shares with one name and one state, and for a wait also with one reason, one place and one kind of end. */
struct cause {
	const struct pl_share *largest;
	u64 nanoseconds;
	GHashTable *lives;
	GHashTable *by_stack; /* the nanoseconds of each */
	u32 stack;	      /* the one that has the most */
};

static const char *const waits[] = {
	[PL_WAIT_OTHER] = "was blocked",
	[PL_WAIT_DISK] = "waited for the disk",
	[PL_WAIT_LOCK] = "waited for a lock",
	[PL_WAIT_PIPE] = "waited for a pipe",
	[PL_WAIT_SOCKET] = "waited for a socket",
	[PL_WAIT_CHILD] = "waited for a child",
	[PL_WAIT_SLEEP] = "slept",
	[PL_WAIT_POLL] = "waited in a poll",
	[PL_WAIT_SIGNAL] = "waited for a signal",
	[PL_WAIT_DEVICE] = "waited for a device",
	[PL_WAIT_STOPPED] = "was stopped",
	[PL_WAIT_UNKNOWN] = "was in a wait that began before the recording",
};

G_STATIC_ASSERT(G_N_ELEMENTS(waits) == PL_WAIT_REASON_COUNT);

static const char *deed_of(const struct pl_stay *stay)
{
	if (stay->state == PL_THREAD_BLOCKED)
		return waits[stay->reason];
	return stay->state == PL_THREAD_RUNNING ? "ran" : "waited for a CPU";
}

/* The frame of the C library that the program itself called, if the stack ends in there. Else 0. */
static size_t skip_c_library(const struct pl_frame *frames, size_t count)
{
	size_t called = 0;

	for (size_t i = 0; i < count; i++) {
		if (frames[i].is_kernel)
			continue;
		if (!frames[i].dso || !g_str_has_prefix(pl_short_path(frames[i].dso), "libc.so"))
			return called;
		if (frames[i].symbol)
			called = i;
	}
	return 0;
}

/* The program's functions that have names, innermost first. Where there are Python's, only those. */
static GPtrArray *functions_of(const struct pl_history *history, u32 stack)
{
	GPtrArray *names = g_ptr_array_new();
	enum pl_call_kind wanted = PL_CALL_USER;
	size_t count;
	const struct pl_frame *frames = pl_history_stack(history, stack, &count);

	for (size_t i = 0; i < count; i++)
		if (frames[i].kind == PL_FRAME_PYTHON)
			wanted = PL_CALL_PYTHON;
	for (size_t i = skip_c_library(frames, count); i < count; i++) {
		if (!frames[i].symbol || pl_call_kind_of(&frames[i]) != wanted)
			continue;
		/* Every program starts alike. */
		if (g_str_has_prefix(frames[i].symbol, "__libc_start_") || !strcmp(frames[i].symbol, "start_thread"))
			break;
		g_ptr_array_add(names, (char *)frames[i].symbol);
	}
	return names;
}

/* The waits of one place differ in the kernel's frames, and those for a disk in who ends them. The caller frees it. */
static char *key_of(const struct pl_history *history, const struct pl_share *share)
{
	const struct pl_stay *stay = share->longest.stay;
	g_autoptr(GPtrArray) functions = functions_of(history, share->stack);
	GString *key = g_string_new(NULL);

	g_string_printf(key, "%p %s", share->comm, pl_stay_label(stay));
	if (stay->state != PL_THREAD_BLOCKED)
		return g_string_free(key, false);
	if (stay->reason != PL_WAIT_DISK && stay->reason != PL_WAIT_SLEEP)
		g_string_append_printf(key, " %d %p", stay->waker, stay->waker_comm);
	for (u32 i = 0; i < MIN(functions->len, MAX_FUNCTIONS); i++)
		g_string_append_printf(key, " %p", functions->pdata[i]);
	return g_string_free(key, false);
}

static u64 time_on_stack(const struct cause *cause, u32 stack)
{
	return GPOINTER_TO_SIZE(g_hash_table_lookup(cause->by_stack, GUINT_TO_POINTER(stack)));
}

static void add_share(struct cause *cause, const struct pl_share *share)
{
	u64 on_stack = time_on_stack(cause, share->stack) + share->nanoseconds;

	cause->nanoseconds += share->nanoseconds;
	if (!cause->largest || share->nanoseconds > cause->largest->nanoseconds)
		cause->largest = share;
	g_hash_table_add(cause->lives, (void *)share->longest.life);
	g_hash_table_insert(cause->by_stack, GUINT_TO_POINTER(share->stack), GSIZE_TO_POINTER(on_stack));
	if (on_stack > time_on_stack(cause, cause->stack))
		cause->stack = share->stack;
}

static void free_cause(void *data)
{
	struct cause *cause = data;

	g_hash_table_unref(cause->lives);
	g_hash_table_unref(cause->by_stack);
	g_free(cause);
}

static int compare_causes(const void *left, const void *right)
{
	const struct cause *a = *(struct cause *const *)left, *b = *(struct cause *const *)right;

	return (a->nanoseconds < b->nanoseconds) - (a->nanoseconds > b->nanoseconds);
}

static GPtrArray *rank_causes(const struct pl_history *history, const struct pl_tally *tally)
{
	g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GPtrArray *causes = g_ptr_array_new_with_free_func(free_cause);

	for (u32 i = 0; i < tally->shares->len; i++) {
		g_autofree char *key = key_of(history, tally->shares->pdata[i]);
		struct cause *cause = g_hash_table_lookup(by_key, key);

		if (!cause) {
			cause = g_new0(struct cause, 1);
			cause->lives = g_hash_table_new(NULL, NULL);
			cause->by_stack = g_hash_table_new(NULL, NULL);
			g_ptr_array_add(causes, cause);
			g_hash_table_insert(by_key, g_steal_pointer(&key), cause);
		}
		add_share(cause, tally->shares->pdata[i]);
	}
	g_ptr_array_sort(causes, compare_causes);
	return causes;
}

static void put_thread(struct pl_buffer *out, const char *comm, s32 tid)
{
	pl_put_escaped(out, comm, strlen(comm));
	pl_put_format(out, " (%d)", tid);
}

/* Why the path does not go on in another thread. */
static void put_end_of_wait(struct pl_buffer *out, const struct pl_stay *stay)
{
	static const char *const ends[] = {
		[PL_WAKER_NONE] = ", and the recording has no wake-up",
		[PL_WAKER_TIMER] = ", until a timer expired",
		[PL_WAKER_NETWORK] = ", until a packet came",
		[PL_WAKER_INTERRUPT] = ", until an interrupt came",
	};

	if (stay->reason == PL_WAIT_SLEEP && (stay->waker == PL_WAKER_TIMER || stay->waker == PL_WAKER_NONE))
		return;
	if (ends[stay->waker]) {
		pl_put_text(out, ends[stay->waker]);
		return;
	}
	pl_put_text(out, ", until ");
	put_thread(out, stay->waker_comm, stay->waker_tid);
	pl_put_text(out, stay->waker == PL_WAKER_OUTSIDER ? ", which was not traced, woke it" : " woke it");
}

/* Its scheduler would fill the line. */
static void skip_go_runtime(GPtrArray *functions)
{
	guint first = 0;

	while (first < functions->len && g_str_has_prefix(functions->pdata[first], "runtime."))
		first++;
	if (first < functions->len)
		g_ptr_array_remove_range(functions, 0, first);
}

static void put_place(struct pl_buffer *out, const struct pl_history *history, const struct cause *cause)
{
	g_autoptr(GPtrArray) functions = functions_of(history, cause->stack);
	double share = (double)time_on_stack(cause, cause->stack) / (double)cause->nanoseconds;

	if (!functions->len)
		return;
	skip_go_runtime(functions);
	pl_put_text(out, INDENT);
	if (cause->largest->longest.stay->state != PL_THREAD_BLOCKED && share < 0.9)
		pl_put_format(out, "%.0f%% of that ", 100 * share);
	for (u32 i = 0; i < MIN(functions->len, MAX_FUNCTIONS); i++) {
		pl_put_text(out, i ? " < " : "in ");
		pl_put_escaped(out, functions->pdata[i], strlen(functions->pdata[i]));
	}
	pl_put_text(out, functions->len > MAX_FUNCTIONS ? " < ...\n" : "\n");
}

static void put_amount(struct pl_buffer *out, u64 nanoseconds, u64 whole)
{
	g_autofree char *time = pl_duration_text(nanoseconds);

	pl_put_share(out, (double)nanoseconds, (double)whole, 7);
	pl_put_format(out, "%%%10s  ", time);
}

static void put_text_cause(struct pl_buffer *out, const struct pl_history *history, const struct cause *cause,
			   u64 whole)
{
	const struct pl_piece *piece = &cause->largest->longest;

	put_amount(out, cause->nanoseconds, whole);
	if (g_hash_table_size(cause->lives) == 1) {
		put_thread(out, cause->largest->comm, piece->life->tid);
	} else {
		pl_put_escaped(out, cause->largest->comm, strlen(cause->largest->comm));
		pl_put_format(out, " (%u threads)", g_hash_table_size(cause->lives));
	}
	pl_put_format(out, " %s", deed_of(piece->stay));
	if (piece->stay->state == PL_THREAD_BLOCKED)
		put_end_of_wait(out, piece->stay);
	pl_put_char(out, '\n');
	put_place(out, history, cause);
	if (!piece->waiter)
		return;
	pl_put_text(out, INDENT "while ");
	put_thread(out, piece->wait->comm, piece->waiter->tid);
	pl_put_format(out, " %s\n", deed_of(piece->wait));
}

static const char *comm_of(const struct pl_life_span *goal)
{
	return pl_life_stay_before(goal->life, goal->end)->comm;
}

static void put_title(struct pl_buffer *out, const struct pl_history *history, const GArray *goals, u64 whole)
{
	const struct pl_life_span *first = &g_array_index(goals, struct pl_life_span, 0);
	g_autofree char *time = pl_duration_text(whole);

	pl_put_text(out, "# The critical path of ");
	if (history->span_name) {
		pl_put_format(out, "the slowest %u of %u spans called ", goals->len, history->spans->len);
		pl_put_quoted(out, history->span_name, strlen(history->span_name));
	} else {
		put_thread(out, comm_of(first), first->life->tid);
	}
	pl_put_format(out, ": %s\n", time);
}

static void put_text(struct pl_buffer *out, const struct pl_history *history, const GPtrArray *causes,
		     const struct pl_tally *tally)
{
	g_autofree char *uncertain = pl_duration_text(tally->uncertain);
	u64 rest = tally->nanoseconds;
	u32 shown = 0;

	for (; shown < MIN(causes->len, MAX_SHOWN); shown++) {
		const struct cause *cause = causes->pdata[shown];

		if (shown && cause->nanoseconds < tally->nanoseconds / 100)
			break;
		put_text_cause(out, history, cause, tally->nanoseconds);
		rest -= cause->nanoseconds;
	}
	if (shown < causes->len) {
		put_amount(out, rest, tally->nanoseconds);
		pl_put_format(out, "smaller causes: %u\n", causes->len - shown);
	}
	if (tally->uncertain)
		pl_put_format(out, "# Events are missing during %s of the path, where it may have taken a wrong turn\n",
			      uncertain);
}

static void put_json_thread(struct pl_buffer *out, const struct pl_life *life, const char *comm)
{
	pl_put_format(out, "\"pid\":%d,\"tid\":%d,\"comm\":", life->pid, life->tid);
	pl_put_json_text(out, comm);
}

static void put_json_goal(struct pl_buffer *out, const struct pl_life_span *goal)
{
	pl_put_text(out, "{\"type\":\"path\",");
	put_json_thread(out, goal->life, comm_of(goal));
	pl_put_format(out, ",\"start\":%" PRIu64 ",\"end\":%" PRIu64 "}\n", goal->start, goal->end);
}

static void put_json_wait(struct pl_buffer *out, const struct pl_stay *stay)
{
	pl_put_format(out, ",\"reason\":\"%s\",\"woken_by\":\"%s\"", pl_wait_reason_name(stay->reason),
		      pl_waker_kind_name(stay->waker));
	if (stay->waker != PL_WAKER_TARGET && stay->waker != PL_WAKER_OUTSIDER)
		return;
	pl_put_format(out, ",\"waker_tid\":%d,\"waker_comm\":", stay->waker_tid);
	pl_put_json_text(out, stay->waker_comm);
}

static void put_json_cause(struct pl_buffer *out, const struct pl_history *history, const struct cause *cause)
{
	const struct pl_piece *piece = &cause->largest->longest;
	g_autoptr(GPtrArray) functions = functions_of(history, cause->stack);

	pl_put_format(out, "{\"type\":\"cause\",\"nanoseconds\":%" PRIu64 ",\"threads\":%u,", cause->nanoseconds,
		      g_hash_table_size(cause->lives));
	put_json_thread(out, piece->life, cause->largest->comm);
	pl_put_format(out, ",\"state\":\"%s\"", pl_thread_state_name(piece->stay->state));
	if (piece->stay->state == PL_THREAD_BLOCKED)
		put_json_wait(out, piece->stay);
	pl_put_text(out, ",\"functions\":[");
	for (u32 i = 0; i < functions->len; i++) {
		pl_put_text(out, i ? "," : "");
		pl_put_json_text(out, functions->pdata[i]);
	}
	pl_put_char(out, ']');
	if (piece->waiter) {
		pl_put_text(out, ",\"waiter\":{");
		put_json_thread(out, piece->waiter, piece->wait->comm);
		pl_put_format(out, ",\"reason\":\"%s\"}", pl_wait_reason_name(piece->wait->reason));
	}
	pl_put_text(out, "}\n");
}

bool pl_put_causes(struct pl_buffer *out, const struct pl_history *history, enum pl_format format, GError **error)
{
	g_autoptr(GArray) goals = pl_critical_path_goals(history, error);
	g_auto(pl_tally) tally = { 0 };

	if (!goals)
		return false;
	pl_critical_path_tally(&tally, history, goals);

	g_autoptr(GPtrArray) causes = rank_causes(history, &tally);

	if (format == PL_FORMAT_TEXT) {
		put_title(out, history, goals, tally.nanoseconds);
		put_text(out, history, causes, &tally);
		return true;
	}
	for (u32 i = 0; i < goals->len; i++)
		put_json_goal(out, &g_array_index(goals, struct pl_life_span, i));
	for (u32 i = 0; i < causes->len; i++)
		put_json_cause(out, history, causes->pdata[i]);
	pl_note_uncertain_time(history->stream->notes, tally.uncertain);
	return true;
}
