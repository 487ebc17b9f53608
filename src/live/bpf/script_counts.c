#include "live/bpf/script_counts.h"

#include "live/bpf/counted_calls.h"
#include "stream/statistics.h"

void pl_count_costs(const struct pl_programs *programs, const struct pl_counters *counters, GArray *statistics)
{
	for (guint i = 0; i < programs->all->len; i++) {
		const struct pl_live_program *program = programs->all->pdata[i];

		for (guint j = 0; pl_live_program_runs(program) && j < program->inputs->len; j++) {
			const struct pl_site *site = g_array_index(program->inputs, struct pl_link_input, j).site;
			const struct pl_site_counters *own =
				&g_array_index(program->counters, struct pl_site_counters, j);
			const struct pl_statistic cost = {
				.kind = PL_STATISTIC_PROBE_HITS,
				.script = site->probe->script_path,
				.name = site->name,
				.count = pl_counter_read(counters, own->hits),
				.detail = pl_counter_read(counters, own->nanoseconds),
			};

			pl_statistics_add(statistics, cost);
		}
	}
}

static struct pl_statistic read_counter(const struct pl_instance *instance, enum pl_statistic_kind kind,
					const char *name, u32 counter)
{
	return (struct pl_statistic){
		.kind = kind,
		.script = instance->script->path,
		.name = name,
		.count = pl_counter_read(&instance->codegen->counters, counter),
	};
}

static enum pl_statistic_kind cause_of_drops(const struct pl_table *table)
{
	if (table->kind != PL_MAP_KIND_STATS)
		return PL_STATISTIC_MAP_FULL;
	return table->key ? PL_STATISTIC_MAP_FULL_OR_RANGE : PL_STATISTIC_OUT_OF_RANGE;
}

static void count_instance(const struct pl_instance *instance, GArray *statistics)
{
	g_autoptr(GList) declarations = g_hash_table_get_values(instance->declared);

	if (!instance->script)
		return;
	pl_statistics_add(statistics,
			  read_counter(instance, PL_STATISTIC_UNREADABLE_VALUES, NULL, instance->unreadable_values));
	for (guint i = 0; i < instance->tables->len; i++) {
		const struct pl_table *table = instance->tables->pdata[i];
		struct pl_statistic dropped =
			read_counter(instance, cause_of_drops(table), table->name, table->dropped);

		dropped.detail = table->map->entries;
		pl_statistics_add(statistics, dropped);
		pl_statistics_add(statistics,
				  read_counter(instance, PL_STATISTIC_UNREADABLE_KEYS, table->name, table->unreadable));
	}
	for (guint i = 0; i < instance->outputs->len; i++) {
		const struct pl_output *output = instance->outputs->pdata[i];
		const char *name = output->map->name;

		pl_statistics_add(statistics,
				  read_counter(instance, PL_STATISTIC_MISROUTED_RECORDS, name, output->misrouted));
		pl_statistics_add(statistics, read_counter(instance, PL_STATISTIC_CUT_RECORDS, name, output->cut));
	}
	for (const GList *item = declarations; item; item = item->next) {
		const struct pl_declared *declared = item->data;
		const char *name = declared->declaration->text;

		pl_statistics_add(statistics,
				  read_counter(instance, PL_STATISTIC_UNTIMED_STARTS, name, declared->failed));
	}
}

/* A return probe's follower counts the entries, and its other sites the returns. */
static void count_returns(const struct pl_programs *programs, const struct pl_instance *instance,
			  const struct pl_probe *probe, GArray *statistics)
{
	const struct pl_counters *counters = &instance->codegen->counters;
	const char *name = ((struct pl_site *)probe->sites->pdata[0])->name;
	u64 opened = 0, closed = 0, unseen = 0;

	for (guint i = 0; i < programs->all->len; i++) {
		const struct pl_live_program *program = programs->all->pdata[i];
		const struct pl_site_counters *own = &g_array_index(program->counters, struct pl_site_counters, 0);

		if (program->attachment.site->probe != probe)
			continue;
		opened += pl_counter_read(counters, own->opened_calls);
		closed += pl_counter_read(counters, own->closed_calls);
		unseen += pl_counter_read(counters, own->unseen_returns);
	}
	pl_statistics_add(statistics, (struct pl_statistic){ PL_STATISTIC_UNRETURNED_CALLS, probe->script_path, name,
							     .count = opened - MIN(opened, closed + unseen) });
	pl_statistics_add(statistics, (struct pl_statistic){ PL_STATISTIC_UNSEEN_RETURNS, probe->script_path, name,
							     .count = unseen });
}

void pl_count_returns(const struct pl_script_set *set, const struct pl_programs *programs, GArray *statistics)
{
	for (guint i = 0; i < set->instances->len; i++) {
		const struct pl_instance *instance = set->instances->pdata[i];

		for (guint j = 0; j < instance->probes->len; j++) {
			const struct pl_probe *probe = instance->probes->pdata[j];

			if (probe->sites->len && pl_site_is_user_return(probe->sites->pdata[0]))
				count_returns(programs, instance, probe, statistics);
		}
	}
}

static void count_unkept_starts(void *statistics, const char *function, const struct pl_function_count *count)
{
	pl_statistics_add(statistics, (struct pl_statistic){ PL_STATISTIC_UNTIMED_STARTS, .name = function,
							     .count = count->unkept_starts });
}

void pl_count_drops(const struct pl_script_set *set, GArray *statistics)
{
	const struct pl_runtime_state *state = set->codegen->runtime->state;
	const struct pl_statistic of_runtime[] = {
		{ PL_STATISTIC_UNSTORED_STACKS, .count = state->unstored_stacks },
		{ PL_STATISTIC_UNREAD_ARGUMENTS, .count = state->unread_arguments },
		{ PL_STATISTIC_CUT_ARGUMENTS, .count = state->cut_arguments, .detail = PL_ARGUMENT_LIMIT },
		{ PL_STATISTIC_UNRAISED_SEMAPHORES, .count = state->unraised_semaphores },
		{ PL_STATISTIC_LOST_HOLD_MARKS, .count = state->lost_hold_marks },
		{ PL_STATISTIC_UNPROBED_PROCESSES, .count = set->env->misses_new_processes ? state->new_processes : 0 },
	};

	for (guint i = 0; i < set->instances->len; i++)
		count_instance(set->instances->pdata[i], statistics);
	if (set->config->counts_calls)
		pl_counted_calls_read(set, count_unkept_starts, statistics);
	for (size_t i = 0; i < G_N_ELEMENTS(of_runtime); i++)
		pl_statistics_add(statistics, of_runtime[i]);
}
