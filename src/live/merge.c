#include "live/merge.h"

void pl_merge_init(struct pl_merge *merge, GPtrArray *feeds)
{
	*merge = (struct pl_merge){ .feeds = feeds, .heap = g_new(struct pl_merge_head, feeds->len) };
}

void pl_merge_clear(struct pl_merge *merge)
{
	g_clear_pointer(&merge->heap, g_free);
	merge->count = 0;
}

/* Puts @head at @place, or as far below it as its time asks. */
static inline void sift_down(struct pl_merge *merge, guint place, struct pl_merge_head head)
{
	struct pl_merge_head *heap = merge->heap;

	for (guint child; (child = 2 * place + 1) < merge->count; place = child) {
		if (child + 1 < merge->count && heap[child + 1].time < heap[child].time)
			child++;
		if (head.time <= heap[child].time)
			break;
		heap[place] = heap[child];
	}
	heap[place] = head;
}

static inline bool peek(struct pl_merge *merge, struct pl_feed *feed, struct pl_merge_head *head)
{
	u64 time = 0;
	const struct perf_event_header *record = feed->peek(feed, &time);

	*head = (struct pl_merge_head){ time, record, feed };
	if (G_LIKELY(record && time <= merge->horizon))
		return true;
	merge->has_held_back |= record != NULL;
	return false;
}

void pl_merge_begin_round(struct pl_merge *merge, u64 now, u64 limit)
{
	merge->horizon = limit;
	merge->count = 0;
	merge->given = merge->has_held_back = false;
	for (guint i = 0; i < merge->feeds->len; i++) {
		struct pl_feed *feed = merge->feeds->pdata[i];
		u64 complete = feed->poll(feed, now);

		merge->horizon = MIN(merge->horizon, complete);
	}
	for (guint i = 0; i < merge->feeds->len; i++)
		if (peek(merge, merge->feeds->pdata[i], &merge->heap[merge->count]))
			merge->count++;
	for (guint i = merge->count / 2; i--;)
		sift_down(merge, i, merge->heap[i]);
}

const struct perf_event_header *pl_merge_next(struct pl_merge *merge)
{
	struct pl_merge_head *top = merge->heap;

	/* Only now may the feed be asked again, since that ends the life of the record that it gave. */
	if (merge->given) {
		struct pl_merge_head head;

		if (!peek(merge, top->feed, &head))
			head = merge->heap[--merge->count];
		sift_down(merge, 0, head);
	}
	merge->given = merge->count;
	if (!merge->count)
		return NULL;
	top->feed->advance(top->feed);
	return top->record;
}
