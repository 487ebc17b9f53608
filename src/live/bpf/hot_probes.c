#include "live/bpf/hot_probes.h"

#include "base/clock.h"
#include "base/thread.h"
#include "bpf/trap_cost.h"

#include "runtime/shared.h"

/* One short burst gets no note: within a window, the hot hits must be this many and take this long. */
#define MIN_HITS 20000
#define MIN_DELAY (250 * PL_MILLISECOND)
#define WINDOW (5000 * PL_MILLISECOND)

struct watched_site {
	const struct pl_site *site;
	u32 counter;	   /* its struct pl_pace */
	u64 *seen_batches; /* for each CPU */
};

/* All that the user asked for at one place, such as a timed probe's entries and returns. It gets one note. */
struct watch {
	const char *place;
	GArray *sites;	     /* struct watched_site */
	GHashTable *trap_at; /* by its offset, the struct pl_trap that pays for an instruction: sites share it */
	bool is_noted;
	/* In this window, and only while it was hot. */
	u64 hits, delay_ns;
	GHashTable *hits_by_function; /* of a glob */
};

struct pl_hot_probes {
	const struct pl_counters *counters;
	struct pl_notes *notes;
	GPtrArray *watches;
	u64 window_start;
	struct pl_link_pool *pool; /* for the measuring */
	GThread *measurer;
	gint has_cost;
	struct pl_trap_cost cost;
};

/* What one site did on one CPU since the last look. */
struct activity {
	struct pl_pace_sample samples[PL_PACE_SAMPLES];
	u32 count; /* of those */
	u64 hits;
	u64 cost_ns, period_ns; /* of a usual hit */
};

static void free_watch(void *data)
{
	struct watch *watch = data;

	for (guint i = 0; i < watch->sites->len; i++)
		g_free(g_array_index(watch->sites, struct watched_site, i).seen_batches);
	g_array_unref(watch->sites);
	g_hash_table_unref(watch->trap_at);
	g_hash_table_unref(watch->hits_by_function);
	g_free(watch);
}

static struct watch *watch_for(struct pl_hot_probes *hot, const char *place)
{
	for (guint i = 0; i < hot->watches->len; i++)
		if (!strcmp(((struct watch *)hot->watches->pdata[i])->place, place))
			return hot->watches->pdata[i];

	struct watch *watch = g_new(struct watch, 1);

	*watch = (struct watch){
		.place = place,
		.sites = g_array_new(false, false, sizeof(struct watched_site)),
		.trap_at = g_hash_table_new(g_int64_hash, g_int64_equal),
		.hits_by_function = g_hash_table_new(g_str_hash, g_str_equal),
	};
	g_ptr_array_add(hot->watches, watch);
	return watch;
}

static void add_site(struct pl_hot_probes *hot, const struct pl_site *site, u32 counter)
{
	struct watch *watch = watch_for(hot, pl_probe_place(site->probe));
	const struct watched_site watched = { site, counter, g_new0(u64, hot->counters->rows) };
	g_autoptr(GList) traps = g_hash_table_get_values(site->traps);

	g_array_append_val(watch->sites, watched);
	for (const GList *item = traps; item; item = item->next)
		g_hash_table_insert(watch->trap_at, &((struct pl_trap *)item->data)->offset, item->data);
}

struct pl_hot_probes *pl_hot_probes_new(const struct pl_programs *programs, const struct pl_counters *counters)
{
	struct pl_hot_probes *hot = g_new(struct pl_hot_probes, 1);

	*hot = (struct pl_hot_probes){
		.counters = counters,
		.notes = programs->env->notes,
		.watches = g_ptr_array_new_with_free_func(free_watch),
		.window_start = pl_clock_now(),
		.pool = pl_link_pool_new(programs->env->preemption.is_on),
	};
	for (guint i = 0; i < programs->all->len; i++) {
		const struct pl_live_program *program = programs->all->pdata[i];
		u32 counter = g_array_index(program->counters, struct pl_site_counters, 0).pace;

		if (counter && program->attachment.program_fd >= 0)
			add_site(hot, program->attachment.site, counter);
	}
	return hot;
}

void pl_hot_probes_free(struct pl_hot_probes *hot)
{
	if (!hot)
		return;
	g_clear_pointer(&hot->measurer, g_thread_join);
	pl_link_pool_unref(hot->pool);
	g_ptr_array_unref(hot->watches);
	g_free(hot);
}

static void *measure(void *data)
{
	struct pl_hot_probes *hot = data;

	hot->cost = pl_trap_cost_measure(hot->pool);
	g_atomic_int_set(&hot->has_cost, true);
	return NULL;
}

static bool has_many_hits(const struct pl_hot_probes *hot)
{
	for (guint i = 0; i < hot->watches->len; i++) {
		const GArray *sites = ((struct watch *)hot->watches->pdata[i])->sites;
		u64 hits = 0;

		/* They are the first word of a struct pl_pace. */
		for (guint j = 0; j < sites->len; j++)
			hits += pl_counter_read(hot->counters, g_array_index(sites, struct watched_site, j).counter);
		if (hits >= MIN_HITS)
			return true;
	}
	return false;
}

/* Most runs never need the cost. It is measured in a thread, since the reader is at its busiest just then. */
static bool knows_cost(struct pl_hot_probes *hot, bool may_wait)
{
	if (!g_atomic_int_get(&hot->has_cost) && !hot->measurer && has_many_hits(hot))
		hot->measurer = pl_thread_new(measure, hot);
	if (may_wait)
		g_clear_pointer(&hot->measurer, g_thread_join);
	return g_atomic_int_get(&hot->has_cost);
}

static int compare_numbers(const void *left, const void *right)
{
	u64 a = *(const u64 *)left, b = *(const u64 *)right;

	return (a > b) - (a < b);
}

static u64 median(u64 *numbers, u32 count)
{
	qsort(numbers, count, sizeof(*numbers), compare_numbers);
	return numbers[(count - 1) / 2];
}

static u64 cost_of_trap(const struct pl_hot_probes *hot, const struct watch *watch, const struct pl_trap *trap)
{
	if (!trap || g_hash_table_lookup(watch->trap_at, &trap->offset) != trap)
		return 0;
	return trap->is_emulated ? hot->cost.emulated_ns : hot->cost.stepped_ns;
}

/* The medians leave out the samples in which the task slept, or lost its CPU. */
static void read_activity(const struct pl_hot_probes *hot, const struct watch *watch, struct watched_site *watched,
			  u32 cpu, struct activity *activity)
{
	const struct pl_pace *pace = pl_counter_block(hot->counters, watched->counter, cpu);
	u64 batches = __atomic_load_n(&pace->hits, __ATOMIC_RELAXED) / PL_PACE_BATCH;
	u64 new_batches = batches - MIN(batches, watched->seen_batches[cpu]);
	u64 periods[PL_PACE_SAMPLES], programs[PL_PACE_SAMPLES], traps = 0;

	watched->seen_batches[cpu] = batches;
	activity->hits = new_batches * PL_PACE_BATCH;
	activity->count = MIN(new_batches, PL_PACE_SAMPLES);
	if (!activity->count)
		return;
	for (u32 i = 0; i < activity->count; i++) {
		struct pl_pace_sample *sample = &activity->samples[i];

		*sample = pace->samples[(batches - i) % PL_PACE_SAMPLES];
		periods[i] = sample->batch_ns / PL_PACE_BATCH;
		programs[i] = sample->program_ns;
		traps += cost_of_trap(hot, watch, g_hash_table_lookup(watched->site->traps, &sample->cookie));
	}
	activity->period_ns = median(periods, activity->count) ?: 1;
	activity->cost_ns = traps / activity->count + median(programs, activity->count);
	activity->cost_ns = MIN(activity->cost_ns, activity->period_ns);
}

static void count_hot_hits(struct watch *watch, const struct pl_site *site, const struct activity *activity)
{
	watch->hits += activity->hits;
	watch->delay_ns += activity->hits * activity->cost_ns;
	for (u32 i = 0; i < activity->count; i++) {
		const struct pl_trap *trap = g_hash_table_lookup(site->traps, &activity->samples[i].cookie);

		if (!trap || !trap->function)
			continue;

		gsize hits = GPOINTER_TO_SIZE(g_hash_table_lookup(watch->hits_by_function, trap->function));

		hits += activity->hits / activity->count;
		g_hash_table_insert(watch->hits_by_function, trap->function, GSIZE_TO_POINTER(hits));
	}
}

static void look_at(const struct pl_hot_probes *hot, struct watch *watch)
{
	struct watched_site *sites = (struct watched_site *)(void *)watch->sites->data;
	g_autofree struct activity *activities = g_new(struct activity, watch->sites->len);

	for (u32 cpu = 0; cpu < hot->counters->rows; cpu++) {
		double share = 0;

		for (guint i = 0; i < watch->sites->len; i++) {
			read_activity(hot, watch, &sites[i], cpu, &activities[i]);
			if (activities[i].count)
				share += (double)activities[i].cost_ns / (double)activities[i].period_ns;
		}
		for (guint i = 0; share >= 0.5 && i < watch->sites->len; i++)
			if (activities[i].count)
				count_hot_hits(watch, sites[i].site, &activities[i]);
	}
}

/* NULL unless the probe is a glob. */
static const char *hottest_function(const struct watch *watch)
{
	const char *hottest = NULL;
	gsize most = 0;
	GHashTableIter each;
	void *function, *hits;

	for (g_hash_table_iter_init(&each, watch->hits_by_function); g_hash_table_iter_next(&each, &function, &hits);) {
		if (GPOINTER_TO_SIZE(hits) > most) {
			most = GPOINTER_TO_SIZE(hits);
			hottest = function;
		}
	}
	return hottest;
}

static void note(struct pl_notes *notes, const struct watch *watch, u64 elapsed)
{
	/* In the rest of the time, the program may have slept, waited for a CPU, or run at its full speed. */
	bool is_steady = watch->delay_ns >= elapsed / 3;
	const char *function = hottest_function(watch);
	g_autofree char *where = function ? g_strdup_printf(", most of all in %s,", function) : g_strdup("");

	pl_note(notes,
		"the probe on %s is hit so often%s that it %sslows the program by half or more: a hit takes about %.1fus\n"
		"%s; a filter does not save the trap",
		watch->place, where, is_steady ? "" : "at times ", (double)watch->delay_ns / (double)watch->hits / 1000,
		function ? "narrow the glob to leave that out"
			 : "probe a place that runs less often, such as a caller");
}

void pl_hot_probes_look(struct pl_hot_probes *hot, bool is_last)
{
	u64 now = pl_clock_now(), elapsed = now - hot->window_start;

	if (elapsed < MIN_DELAY)
		return;

	bool has_cost = knows_cost(hot, is_last);

	for (guint i = 0; has_cost && i < hot->watches->len; i++) {
		struct watch *watch = hot->watches->pdata[i];

		if (watch->is_noted)
			continue;
		look_at(hot, watch);
		watch->is_noted = watch->hits >= MIN_HITS && watch->delay_ns >= MIN_DELAY;
		if (watch->is_noted)
			note(hot->notes, watch, elapsed);
		if (elapsed >= WINDOW) {
			watch->hits = watch->delay_ns = 0;
			g_hash_table_remove_all(watch->hits_by_function);
		}
	}
	if (elapsed >= WINDOW)
		hot->window_start = now;
}
