#include "live/bpf/missed_hits.h"

#include "instance/target_set.h"
#include "stream/statistics.h"

static struct pl_misses misses_of(const struct pl_missed_hits *missed, guint index)
{
	const struct pl_live_program *program = missed->programs->all->pdata[index];
	const struct pl_attachment *attachment = &program->attachment;
	struct pl_misses misses = { 0 };

	if (!pl_live_program_runs(program))
		return misses;
	if (attachment->site->method->missed)
		misses = attachment->site->method->missed(attachment);
	misses.skipped += pl_program_misses(attachment->program_fd);
	for (guint i = 0; i < program->counters->len; i++) {
		const struct pl_site_counters *own = &g_array_index(program->counters, struct pl_site_counters, i);

		misses.crowded += pl_counter_read(&missed->codegen->counters, own->crowded);
		misses.unreadable += pl_counter_read(&missed->codegen->counters, own->unreadable);
	}
	return misses;
}

void pl_missed_hits_start(struct pl_missed_hits *missed, const struct pl_programs *programs,
			  const struct pl_codegen *codegen)
{
	*missed = (struct pl_missed_hits){ programs, codegen, g_new(struct pl_misses, programs->all->len) };
	for (guint i = 0; i < programs->all->len; i++)
		missed->before_start[i] = misses_of(missed, i);
}

void pl_missed_hits_clear(struct pl_missed_hits *missed)
{
	g_clear_pointer(&missed->before_start, g_free);
}

/* Programs of one name, such as the two system call dispatchers, share an entry. Returns @count. */
static u64 add(GArray *statistics, enum pl_statistic_kind kind, const char *name, u64 count)
{
	for (guint i = 0; i < statistics->len; i++) {
		struct pl_statistic *statistic = &g_array_index(statistics, struct pl_statistic, i);

		if (statistic->kind == kind && strcmp(statistic->name, name) == 0) {
			statistic->count += count;
			return count;
		}
	}
	pl_statistics_add(statistics, (struct pl_statistic){ kind, .name = name, .count = count });
	return count;
}

u64 pl_missed_hits_count(const struct pl_missed_hits *missed, GArray *statistics)
{
	u64 total = 0;

	for (guint i = 0; i < missed->programs->all->len; i++) {
		const struct pl_site *site =
			((struct pl_live_program *)missed->programs->all->pdata[i])->attachment.site;
		const char *name = site->method->dispatcher ?: site->name;
		struct pl_misses now = misses_of(missed, i), before = missed->before_start[i];

		total += add(statistics, PL_STATISTIC_SKIPPED_HITS, name, now.skipped - before.skipped);
		total += add(statistics, PL_STATISTIC_CROWDED_HITS, name, now.crowded - before.crowded);
		total += add(statistics, PL_STATISTIC_UNREADABLE_HITS, name, now.unreadable - before.unreadable);
	}
	/* A task that was missed before the start is missing from the run too. */
	total += add(statistics, PL_STATISTIC_SKIPPED_HITS, "the programs that follow new tasks",
		     pl_runtime_missed_tasks(missed->codegen->runtime));
	return total;
}
