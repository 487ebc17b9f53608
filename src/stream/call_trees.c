/*
 * Each thread or goroutine has a lane, which is its stack of open calls. A call that was left without a return is
 * parked, in case it was only suspended and returns after all.
 */
#include "stream/call_trees.h"

#include "symbols/names.h"

#include "runtime/shared.h"

/* Of the calls that have left their trees and may yet return, the oldest are forgotten past this many. */
#define MAX_PARKED 16384

struct frame {
	struct pl_function_call call;
	const struct pl_event *entry;
	struct pl_call_place place;
	u64 losses;		 /* at the entry */
	bool is_past_tail_call;	 /* a function that it jumped to has returned */
	struct pl_buffer record; /* of the return */
	GList link;		 /* among the parked or the spare ones */
};

/* A thread or a goroutine that has open calls. */
struct lane {
	struct lane_key {
		enum {
			THREAD,
			GOROUTINE,
			OUTSIDE_THREAD,
			IDLE_TASK
		} kind;
		u32 id; /* the tid; for the others, the kernel's pid, the kernel's tid, and the CPU */
		u64 goroutine;
	} key;
	struct pl_call_tree tree;
	GPtrArray *frames; /* outermost first */
	s32 pid, tid;	   /* where it ran last */
	u64 last_end;	   /* of its calls */
};

struct pl_call_trees {
	struct pl_call_handlers handlers;
	const char **functions; /* by event; equal names are one pointer, and NULL stands for one that does not count */
	GHashTable *lanes;
	GHashTable *parked; /* a set of struct frame */
	GQueue parked_order, spare;
	u64 losses;
	u64 tree_count;
	u64 now;
};

const char *pl_called_function(const struct pl_event *event)
{
	const char *colon = strchr(event->name, ':');

	return colon && (event->role == PL_ROLE_CALL || event->role == PL_ROLE_RETURN) ? colon + 1 : NULL;
}

bool pl_catalog_has_calls(const struct pl_catalog *catalog, const char *pattern)
{
	for (u32 i = 0; i < catalog->events->len; i++) {
		const char *function = pl_called_function(pl_catalog_event(catalog, i));

		if (function && (!pattern || pl_name_matches(pattern, function)))
			return true;
	}
	return false;
}

static guint hash_lane(const void *data)
{
	const struct lane_key *key = data;

	return key->goroutine * 31 + key->id;
}

static gboolean lanes_equal(const void *a, const void *b)
{
	return !memcmp(a, b, sizeof(struct lane_key));
}

static guint hash_frame(const void *data)
{
	const struct frame *frame = data;

	return (frame->place.depth + frame->place.goroutine) * 31 + frame->place.kernel_pid;
}

static gboolean frames_equal(const void *a, const void *b)
{
	const struct frame *first = a, *second = b;

	return first->place.depth == second->place.depth && first->place.goroutine == second->place.goroutine &&
	       first->place.kernel_pid == second->place.kernel_pid && first->call.function == second->call.function;
}

static void free_frame(struct frame *frame)
{
	pl_buffer_clear(&frame->call.note);
	pl_buffer_clear(&frame->record);
	g_free(frame);
}

static void free_lane(void *data)
{
	struct lane *lane = data;

	for (guint i = 0; i < lane->frames->len; i++)
		free_frame(lane->frames->pdata[i]);
	g_ptr_array_unref(lane->frames);
	g_free(lane);
}

static bool is_wanted(const char *function, const GPtrArray *patterns)
{
	for (guint i = 0; patterns && i < patterns->len; i++)
		if (pl_name_matches(patterns->pdata[i], function))
			return true;
	return !patterns;
}

struct pl_call_trees *pl_call_trees_new(const struct pl_catalog *catalog, const GPtrArray *patterns,
					struct pl_call_handlers handlers)
{
	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
	g_autofree const char **functions = g_new0(const char *, catalog->events->len);

	for (u32 i = 0; i < catalog->events->len; i++) {
		const char *function = pl_called_function(pl_catalog_event(catalog, i));

		if (function && !g_hash_table_contains(names, function))
			g_hash_table_add(names, (char *)function);
		if (function && is_wanted(function, patterns))
			functions[i] = g_hash_table_lookup(names, function);
	}
	if (!g_hash_table_size(names))
		return NULL;

	struct pl_call_trees *trees = g_new(struct pl_call_trees, 1);

	*trees = (struct pl_call_trees){
		.handlers = handlers,
		.functions = g_steal_pointer(&functions),
		.lanes = g_hash_table_new_full(hash_lane, lanes_equal, NULL, free_lane),
		.parked = g_hash_table_new(hash_frame, frames_equal),
	};
	return trees;
}

void pl_call_trees_free(struct pl_call_trees *trees)
{
	if (!trees)
		return;
	while (trees->spare.length)
		free_frame(g_queue_pop_head_link(&trees->spare)->data);
	while (trees->parked_order.length)
		free_frame(g_queue_pop_head_link(&trees->parked_order)->data);
	g_hash_table_unref(trees->lanes);
	g_hash_table_unref(trees->parked);
	g_free(trees->functions);
	g_free(trees);
}

static bool is_in_kernel(const struct frame *frame)
{
	return frame->place.flags & PL_PLACE_IN_KERNEL;
}

static struct frame *frame_at(const struct lane *lane, guint index)
{
	return lane->frames->pdata[index];
}

static struct frame *top_of(const struct lane *lane)
{
	return frame_at(lane, lane->frames->len - 1);
}

static void report_end(struct pl_call_trees *trees, struct frame *frame)
{
	frame->call.end = MAX(frame->call.end, frame->call.start);
	frame->call.lost_meanwhile = frame->call.start && frame->losses != trees->losses;
	trees->handlers.ended(trees->handlers.data, &frame->call);
}

static void unpark(struct pl_call_trees *trees, struct frame *frame)
{
	g_hash_table_remove(trees->parked, frame);
	g_queue_unlink(&trees->parked_order, &frame->link);
}

static void give_up(struct pl_call_trees *trees, struct frame *parked, enum pl_call_end how)
{
	unpark(trees, parked);
	if (parked->call.how == PL_CALL_SUSPENDED) {
		parked->call.how = how;
		parked->call.end = trees->now;
		report_end(trees, parked);
	}
	g_queue_push_head_link(&trees->spare, &parked->link);
}

static void give_up_namesake(struct pl_call_trees *trees, const struct frame *frame)
{
	struct frame *parked = trees->parked_order.length ? g_hash_table_lookup(trees->parked, frame) : NULL;

	if (parked)
		give_up(trees, parked, PL_CALL_UNRETURNED);
}

/* Even a call that seemed unwound may return, if a signal handler or unnamed code ran on another stack. */
static void park(struct pl_call_trees *trees, struct frame *frame)
{
	give_up_namesake(trees, frame);
	if (trees->parked_order.length == MAX_PARKED)
		give_up(trees, trees->parked_order.head->data, PL_CALL_UNFINISHED);
	frame->call.tree = NULL;
	g_hash_table_add(trees->parked, frame);
	g_queue_push_tail_link(&trees->parked_order, &frame->link);
}

/* A call whose return was not seen has ended by now, or with the function that jumped to it. */
static u64 latest_end(const struct pl_call_trees *trees, const struct lane *lane, const struct frame *frame)
{
	for (guint i = lane->frames->len; i > 0 && !is_in_kernel(frame); i--) {
		const struct frame *outer = frame_at(lane, i - 1);

		if (outer->place.depth != frame->place.depth)
			break;
		if (outer->call.how == PL_CALL_RETURNED)
			return outer->call.end;
	}
	return trees->now;
}

/* Ends the innermost call, in the way @how unless its end is known already. */
static void pop(struct pl_call_trees *trees, struct lane *lane, enum pl_call_end how, bool may_come_back)
{
	struct frame *frame = g_ptr_array_remove_index(lane->frames, lane->frames->len - 1);
	struct pl_function_call *call = &frame->call;

	may_come_back &= call->how == PL_CALL_IS_OPEN && !is_in_kernel(frame);
	if (call->how == PL_CALL_IS_OPEN) {
		call->how = how;
		call->end = latest_end(trees, lane, frame);
		call->end_tid = lane->tid;
	}
	call->end = lane->last_end = MAX(call->end, lane->last_end);
	lane->tree.depth--;
	report_end(trees, frame);
	if (may_come_back)
		park(trees, frame);
	else
		g_queue_push_head_link(&trees->spare, &frame->link);
}

/* The stack alone cannot tell a call that was unwound from a coroutine's. */
static void pop_left_behind(struct pl_call_trees *trees, struct lane *lane)
{
	const struct frame *top = top_of(lane);
	bool may_be_suspended = top->place.flags & PL_PLACE_SWITCHES_STACKS;

	pop(trees, lane, may_be_suspended ? PL_CALL_SUSPENDED : PL_CALL_UNRETURNED, true);
}

static void pop_ended(struct pl_call_trees *trees, struct lane *lane)
{
	while (lane->frames->len && top_of(lane)->call.how != PL_CALL_IS_OPEN)
		pop(trees, lane, PL_CALL_UNRETURNED, false);
}

static void drop_if_empty(struct pl_call_trees *trees, struct lane *lane)
{
	if (!lane->frames->len)
		g_hash_table_remove(trees->lanes, lane);
}

static void end_lane(struct pl_call_trees *trees, struct lane *lane, enum pl_call_end how)
{
	while (lane->frames->len)
		pop(trees, lane, how, false);
	drop_if_empty(trees, lane);
}

/* Every CPU has an idle task of the id 0, and so have all tasks outside the pid namespace. */
static struct lane_key key_of(const struct frame *frame)
{
	if (frame->place.goroutine)
		return (struct lane_key){ GOROUTINE, frame->place.kernel_pid, frame->place.goroutine };
	if (frame->call.task.tid)
		return (struct lane_key){ .kind = THREAD, .id = frame->call.task.tid };
	if (frame->place.kernel_tid)
		return (struct lane_key){ .kind = OUTSIDE_THREAD, .id = frame->place.kernel_tid };
	return (struct lane_key){ .kind = IDLE_TASK, .id = frame->call.cpu };
}

static struct lane *enter_lane(struct pl_call_trees *trees, const struct frame *frame)
{
	struct lane_key key = key_of(frame);
	struct lane *lane = g_hash_table_lookup(trees->lanes, &key);

	if (!lane) {
		lane = g_new(struct lane, 1);
		*lane = (struct lane){ .key = key, .tree.number = trees->tree_count++, .frames = g_ptr_array_new() };
		g_hash_table_add(trees->lanes, lane);
	}
	lane->pid = frame->call.task.pid;
	lane->tid = frame->call.task.tid;
	return lane;
}

static bool is_tail_call(const struct frame *caller, const struct frame *callee)
{
	if (caller->call.how != PL_CALL_IS_OPEN || caller->is_past_tail_call || caller->entry == callee->entry)
		return false;
	if (caller->place.flags & PL_PLACE_HIDES_CALLER)
		return true;
	return caller->place.flags & PL_PLACE_HAS_TAIL_CALLS && caller->place.caller == callee->place.caller;
}

static bool is_deeper(const struct frame *frame, const struct frame *other)
{
	return is_in_kernel(frame) || frame->place.depth > other->place.depth;
}

/* The open call of the same function at the same place, counted from 1; or 0. */
static guint find_open(const struct lane *lane, const struct frame *wanted)
{
	for (guint i = lane->frames->len; i > 0; i--) {
		const struct frame *frame = frame_at(lane, i - 1);

		if (is_in_kernel(wanted) ? !is_in_kernel(frame)
					 : frame->place.depth < wanted->place.depth && !is_in_kernel(frame))
			break;
		if (frame->call.function == wanted->call.function && frame->place.depth == wanted->place.depth &&
		    frame->call.how == PL_CALL_IS_OPEN)
			return i;
	}
	return 0;
}

/* Ends the calls whose part of the stack a user function's call is about to use. */
static void make_room(struct pl_call_trees *trees, struct lane *lane, const struct frame *frame)
{
	while (lane->frames->len && is_deeper(top_of(lane), frame))
		pop_left_behind(trees, lane);

	guint same = find_open(lane, frame);
	/* Where tail calls lead back into a function, only its last call returns. */
	bool is_repeated = same && frame_at(lane, same - 1)->entry == frame->entry;

	while (is_repeated && lane->frames->len >= same)
		pop(trees, lane, PL_CALL_UNRETURNED, false);
	while (lane->frames->len && top_of(lane)->place.depth == frame->place.depth &&
	       !is_tail_call(top_of(lane), frame))
		pop(trees, lane, PL_CALL_UNRETURNED, false);
	pop_ended(trees, lane);
	give_up_namesake(trees, frame);
}

/* A kernel function that is called again after a loss has more likely lost its return than called itself. */
static void end_lost_kernel_call(struct pl_call_trees *trees, struct lane *lane, const struct frame *frame)
{
	guint same = trees->losses ? find_open(lane, frame) : 0;

	if (!same || frame_at(lane, same - 1)->losses == trees->losses)
		return;
	while (lane->frames->len >= same)
		pop(trees, lane, PL_CALL_UNRETURNED, false);
}

static void take_call(struct pl_call_trees *trees, struct lane *lane, struct frame *frame, const struct pl_item *item)
{
	frame->entry = item->sample.event;
	if (is_in_kernel(frame))
		end_lost_kernel_call(trees, lane, frame);
	else
		make_room(trees, lane, frame);
	if (lane->frames->len == PL_MAX_CALL_DEPTH)
		while (lane->frames->len)
			pop(trees, lane, PL_CALL_UNFINISHED, true);
	frame->call.start = trees->now;
	frame->call.tree = &lane->tree;
	frame->call.depth = lane->tree.depth++;
	g_ptr_array_add(lane->frames, frame);
	trees->handlers.entered(trees->handlers.data, &frame->call, item);
}

static void keep_result(struct frame *frame, const struct pl_sample *sample)
{
	struct pl_function_call *call = &frame->call;

	call->how = PL_CALL_RETURNED;
	call->end = sample->time;
	call->end_tid = sample->tid;
	frame->record.length = 0;
	pl_put(&frame->record, sample->raw, sample->raw_size);

	struct pl_value fields = pl_value_of(sample->event->fields, frame->record.data, sample->raw_size);

	if (fields.type && pl_type_is_compound(fields.type) && fields.type->count)
		call->result = pl_value_member(&fields, &fields.type->members[0]);
}

/* The return of a call that was suspended, or whose entry came before the run, before a fork, or was lost. */
static void take_stray_return(struct pl_call_trees *trees, struct frame *stray, const struct pl_sample *sample)
{
	struct frame *parked = is_in_kernel(stray) ? NULL : g_hash_table_lookup(trees->parked, stray);
	struct frame *frame = parked ?: stray;

	if (parked) {
		unpark(trees, parked);
		parked->call.seemed_unwound = parked->call.how != PL_CALL_SUSPENDED;
	}
	keep_result(frame, sample);
	report_end(trees, frame);
	if (parked)
		g_queue_push_head_link(&trees->spare, &parked->link);
}

/* A function and those that it has jumped to report their returns in any order. Each waits for those inside it. */
static void return_at(struct lane *lane, guint index, const struct pl_sample *sample)
{
	struct frame *frame = frame_at(lane, index);

	keep_result(frame, sample);
	while (!is_in_kernel(frame) && index > 0 && frame_at(lane, --index)->place.depth == frame->place.depth)
		frame_at(lane, index)->is_past_tail_call = true;
}

static void take_return(struct pl_call_trees *trees, struct lane *lane, struct frame *end,
			const struct pl_sample *sample)
{
	guint found = find_open(lane, end);

	while (lane->frames->len > found && (is_in_kernel(end) ? found : is_deeper(top_of(lane), end)))
		pop_left_behind(trees, lane);
	if (found)
		return_at(lane, found - 1, sample);
	pop_ended(trees, lane);
	if (!found)
		take_stray_return(trees, end, sample);
	g_queue_push_head_link(&trees->spare, &end->link);
}

static struct frame *new_frame(struct pl_call_trees *trees, const struct pl_item *item, const char *function)
{
	const struct pl_sample *sample = &item->sample;
	struct frame *frame =
		trees->spare.length ? g_queue_pop_head_link(&trees->spare)->data : g_new0(struct frame, 1);

	memcpy(&frame->place, sample->raw + PL_RAW_HEADER_SIZE, sizeof(frame->place));
	frame->link.data = frame;
	frame->losses = trees->losses;
	frame->is_past_tail_call = false;
	frame->call = (struct pl_function_call){
		.function = function,
		.task = *item->task,
		.cpu = sample->cpu,
		.goroutine = frame->place.goroutine,
		.note = frame->call.note,
	};
	frame->call.task.pid = sample->pid;
	frame->call.task.tid = sample->tid;
	frame->call.note.length = 0;
	return frame;
}

static bool take_sample(struct pl_call_trees *trees, const struct pl_item *item)
{
	const struct pl_sample *sample = &item->sample;
	const char *function = trees->functions[sample->event->index];

	if (!function)
		return pl_called_function(sample->event);
	if (!(sample->has & PERF_SAMPLE_RAW) || sample->raw_size < PL_RAW_HEADER_SIZE + sizeof(struct pl_call_place))
		return false;

	struct frame *frame = new_frame(trees, item, function);
	struct lane *lane = enter_lane(trees, frame);

	trees->now = sample->time;
	if (sample->event->role == PL_ROLE_CALL)
		take_call(trees, lane, frame, item);
	else
		take_return(trees, lane, frame, sample);
	drop_if_empty(trees, lane);
	return true;
}

static struct lane *find_thread(const struct pl_call_trees *trees, s32 tid)
{
	return g_hash_table_lookup(trees->lanes, &(struct lane_key){ .kind = THREAD, .id = tid });
}

struct pl_call_tree *pl_call_trees_find(struct pl_call_trees *trees, s32 tid)
{
	struct lane *lane = find_thread(trees, tid);

	return lane ? &lane->tree : NULL;
}

void pl_call_trees_end_thread(struct pl_call_trees *trees, s32 tid, u64 time)
{
	struct lane *lane = find_thread(trees, tid);

	trees->now = MAX(trees->now, time);
	if (lane)
		end_lane(trees, lane, PL_CALL_UNRETURNED);
}

static int compare_lanes(const void *a, const void *b)
{
	u64 first = frame_at(a, 0)->call.start;
	u64 second = frame_at(b, 0)->call.start;

	return (first > second) - (first < second);
}

/* The kernel's calls that carry out the exec do return, so the user functions' end with them. */
static void end_user_calls(struct pl_call_trees *trees, struct lane *lane)
{
	for (guint i = 0; i < lane->frames->len; i++) {
		struct frame *frame = lane->frames->pdata[i];

		if (!is_in_kernel(frame) && frame->call.how == PL_CALL_IS_OPEN) {
			frame->call.how = PL_CALL_UNRETURNED;
			frame->call.end = trees->now;
			frame->call.end_tid = lane->tid;
		}
	}
	pop_ended(trees, lane);
	drop_if_empty(trees, lane);
}

/* After an exec, that is all of its threads. After its first thread's exit, others may live on. */
static void end_process(struct pl_call_trees *trees, s32 pid, bool is_exec)
{
	g_autoptr(GList) lanes = g_list_sort(g_hash_table_get_values(trees->lanes), compare_lanes);

	for (const GList *at = lanes; at; at = at->next) {
		struct lane *lane = at->data;

		if (lane->pid == pid && is_exec && lane->key.kind == THREAD && lane->tid == pid)
			end_user_calls(trees, lane);
		else if (lane->pid == pid && (is_exec || lane->key.kind == GOROUTINE))
			end_lane(trees, lane, PL_CALL_UNRETURNED);
	}
	for (GList *at = trees->parked_order.head, *next; at; at = next) {
		next = at->next;
		if (((struct frame *)at->data)->call.task.pid == pid)
			give_up(trees, at->data, PL_CALL_UNRETURNED);
	}
}

bool pl_call_trees_feed(struct pl_call_trees *trees, const struct pl_item *item)
{
	const struct pl_sample *sample = &item->sample;

	trees->now = MAX(trees->now, sample->time);
	if (item->kind == PL_ITEM_SAMPLE)
		return take_sample(trees, item);
	if (item->kind == PL_ITEM_LOST && item->count)
		trees->losses++;
	if (item->kind == PL_ITEM_EXIT)
		pl_call_trees_end_thread(trees, sample->tid, sample->time);
	if (item->kind == PL_ITEM_EXIT && sample->pid && sample->tid == sample->pid)
		end_process(trees, sample->pid, false);
	if (item->kind == PL_ITEM_COMM && sample->pid && item->comm.is_exec)
		end_process(trees, sample->pid, true);
	return false;
}

void pl_call_trees_finish(struct pl_call_trees *trees)
{
	g_autoptr(GList) lanes = g_list_sort(g_hash_table_get_values(trees->lanes), compare_lanes);

	for (const GList *at = lanes; at; at = at->next)
		end_lane(trees, at->data, PL_CALL_UNFINISHED);
	while (trees->parked_order.length)
		give_up(trees, trees->parked_order.head->data, PL_CALL_UNFINISHED);
}
