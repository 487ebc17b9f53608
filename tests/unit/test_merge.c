#include "live/merge.h"

#define FEEDS 7
#define RECORDS 500

struct timed_record {
	struct perf_event_header header;
	u64 time;
};

/* Its records show up @delay after their time. */
struct late_feed {
	struct pl_feed feed;
	struct timed_record records[RECORDS];
	struct timed_record current;
	guint count, visible, next;
	u64 delay;
};

static u64 late_poll(struct pl_feed *feed, u64 now)
{
	struct late_feed *late = pl_container_of(feed, struct late_feed, feed);
	u64 complete = now == UINT64_MAX ? now : now - MIN(now, late->delay);

	while (late->visible < late->count && late->records[late->visible].time <= complete)
		late->visible++;
	return complete;
}

/* As a ring does, it reuses the memory of the record that it gave before. */
static const struct perf_event_header *late_peek(struct pl_feed *feed, u64 *time)
{
	struct late_feed *late = pl_container_of(feed, struct late_feed, feed);

	if (late->next == late->visible)
		return NULL;
	late->current = late->records[late->next];
	*time = late->current.time;
	return &late->current.header;
}

static void late_advance(struct pl_feed *feed)
{
	pl_container_of(feed, struct late_feed, feed)->next++;
}

static void fill(struct late_feed *late, GRand *random, GArray *times)
{
	u64 time = 1;

	*late = (struct late_feed){ .feed = { late_poll, late_peek, late_advance } };
	late->count = g_rand_boolean(random) ? g_rand_int_range(random, 0, RECORDS) : g_rand_int_range(random, 0, 2);
	late->delay = g_rand_int_range(random, 0, 300);
	for (guint i = 0; i < late->count; i++) {
		time += g_rand_int_range(random, 0, 20);
		late->records[i].time = time;
		g_array_append_val(times, time);
	}
}

static void take_round(struct pl_merge *merge, u64 now, u64 limit, GArray *times)
{
	pl_merge_begin_round(merge, now, limit);
	for (const struct perf_event_header *record; (record = pl_merge_next(merge));) {
		u64 time = ((const struct timed_record *)record)->time;

		g_assert_cmpuint(time, <=, limit);
		g_array_append_val(times, time);
	}
	g_assert_null(pl_merge_next(merge));
}

static int compare_times(const void *a, const void *b)
{
	return (*(const u64 *)a > *(const u64 *)b) - (*(const u64 *)a < *(const u64 *)b);
}

static void test_rounds_sort_late_feeds(void)
{
	g_autofree struct late_feed *late = g_new(struct late_feed, FEEDS);

	for (guint seed = 0; seed < 200; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(GArray) expected = g_array_new(FALSE, FALSE, sizeof(u64));
		g_autoptr(GArray) merged = g_array_new(FALSE, FALSE, sizeof(u64));
		g_autoptr(GPtrArray) feeds = g_ptr_array_new();
		struct pl_merge merge;

		for (guint i = 0; i <= seed % FEEDS; i++) {
			fill(&late[i], random, expected);
			g_ptr_array_add(feeds, &late[i].feed);
		}
		pl_merge_init(&merge, feeds);
		for (u64 now = 400; now < 3000; now += g_rand_int_range(random, 0, 200))
			take_round(&merge, now, now - g_rand_int_range(random, 0, 400), merged);
		take_round(&merge, UINT64_MAX, UINT64_MAX, merged);
		pl_merge_clear(&merge);
		g_array_sort(expected, compare_times);
		g_assert_cmpmem(merged->data, merged->len * sizeof(u64), expected->data, expected->len * sizeof(u64));
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/merge/rounds-sort-late-feeds", test_rounds_sort_late_feeds);
	return g_test_run();
}
