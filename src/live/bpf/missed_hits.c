#include "live/bpf/missed_hits.h"

#include "instance/target_set.h"
#include "live/bpf/map_dump.h"
#include "live/bpf/scripts_private.h"
#include "bpf/program.h"

enum cause {
	SKIPPED, /* by the kernel, which runs one tracing program at a time on a CPU */
	CROWDED, /* too many calls were in progress for the return probe, or for the scratch memory */
};

struct source {
	const char *name;
	enum cause cause;
	u64 count;
};

static void add(GArray *sources, const char *name, enum cause cause, u64 count)
{
	g_array_append_val(sources, ((struct source){ name, cause, count }));
}

/* The same sources in the same order, each time. */
static GArray *count_all(const struct pl_scripts *scripts)
{
	GArray *sources = g_array_new(false, false, sizeof(struct source));

	for (guint i = 0; i < scripts->sites->len; i++) {
		const struct pl_live_site *live = scripts->sites->pdata[i];
		const struct pl_site *site = live->wrapped.site;

		if (site->program_fd < 0 || site->only_faults_in)
			continue;

		struct pl_misses misses = live->ops->missed ? live->ops->missed(site) : (struct pl_misses){ 0 };

		misses.skipped += pl_program_misses(site->program_fd);
		misses.crowded += pl_counter_read(&scripts->codegen.counters, live->wrapped.counters.crowded);
		add(sources, site->name, SKIPPED, misses.skipped);
		add(sources, site->name, CROWDED, misses.crowded);
	}
	add(sources, "the system call probes", SKIPPED,
	    pl_program_misses(scripts->dispatchers[0].program) + pl_program_misses(scripts->dispatchers[1].program));
	return sources;
}

void pl_missed_hits_start(struct pl_scripts *scripts)
{
	scripts->missed.early = count_all(scripts);
}

void pl_missed_hits_clear(struct pl_missed_hits *missed)
{
	g_clear_pointer(&missed->early, g_array_unref);
}

static GArray *count_in_run(const struct pl_scripts *scripts)
{
	GArray *sources = count_all(scripts);

	for (guint i = 0; i < sources->len; i++)
		g_array_index(sources, struct source, i).count -=
			g_array_index(scripts->missed.early, struct source, i).count;
	/* A task that was missed before the start is missing from the run too. */
	add(sources, "the programs that follow new tasks", SKIPPED, pl_runtime_missed_tasks(scripts->codegen.runtime));
	return sources;
}

/* A record of losses needs an event. A script with neither events nor maps has only the notes. */
static const struct pl_event *any_event(const struct pl_scripts *scripts)
{
	if (scripts->codegen.channels->len)
		return ((struct pl_channel *)scripts->codegen.channels->pdata[0])->event;
	return scripts->dumps->len ? ((struct pl_map_dump *)scripts->dumps->pdata[0])->event : NULL;
}

/* The kernel does not say on which CPU it skipped a hit. */
static void queue(struct pl_scripts *scripts, const GArray *sources, u64 now)
{
	struct pl_item item = { .kind = PL_ITEM_LOST,
				.sample = { .event = any_event(scripts), .time = now, .cpu = PL_NO_CPU } };
	u64 total = 0;

	for (guint i = 0; i < sources->len; i++)
		total += g_array_index(sources, struct source, i).count;
	if (total <= scripts->missed.reported || !item.sample.event)
		return;
	item.count = total - scripts->missed.reported;
	scripts->missed.reported = total;
	pl_synthetic_add(&scripts->made, &item);
}

void pl_missed_hits_queue(struct pl_scripts *scripts, u64 now)
{
	g_autoptr(GArray) sources = count_in_run(scripts);

	queue(scripts, sources, now);
}

void pl_missed_hits_finish(struct pl_scripts *scripts, u64 now)
{
	g_autoptr(GArray) sources = count_in_run(scripts);

	queue(scripts, sources, now);
	for (guint i = 0; i < sources->len; i++) {
		const struct source *source = &g_array_index(sources, struct source, i);
		const char *hits = source->count == 1 ? "hit" : "hits";

		if (source->count && source->cause == SKIPPED)
			pl_note(scripts->notes,
				"the kernel skipped %" PRIu64
				" %s of %s, because that CPU was busy with another probe or with a map\n"
				"skipped hits count as lost, though they may all be other tasks'",
				source->count, hits, source->name);
		else if (source->count)
			pl_note(scripts->notes,
				"%s missed %" PRIu64
				" %s, because too many calls were in progress at once; missed hits count as lost",
				source->name, source->count, hits);
	}
}
