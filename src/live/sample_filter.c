#include "live/sample_filter.h"

#include "filter/bpf/split.h"
#include "filter/evaluate.h"
#include "filter/names.h"
#include "kernel/rights.h"
#include "live/bpf/script_set.h"
#include "probe/sample.h"
#include "live/bpf/stack_events.h"

struct event_filter {
	struct pl_filter_chain *chain;	/* NULL when there is no program of ours */
	struct pl_predicate *user_part; /* NULL when the kernel decides alone */
	bool has_filters_in_c;
	u64 dropped_here;
	u64 reported;
};

struct pl_sample_filters {
	struct pl_catalog *catalog;
	struct pl_script_set *scripts;
	struct pl_notes *notes;
	GHashTable *by_event;
	struct pl_access access; /* read for the first sampled event */
	/* Only once something is tested here. */
	struct pl_tasks *tasks;
	struct pl_stacks *stacks;
};

static void event_filter_free(void *data)
{
	struct event_filter *filter = data;

	pl_filter_chain_free(filter->chain);
	pl_predicate_unref(filter->user_part);
	g_free(filter);
}

struct pl_sample_filters *pl_sample_filters_new(struct pl_catalog *catalog, struct pl_script_set *scripts,
						struct pl_notes *notes)
{
	struct pl_sample_filters *filters = g_new(struct pl_sample_filters, 1);

	*filters = (struct pl_sample_filters){ catalog, scripts, notes,
					       .by_event = g_hash_table_new_full(NULL, NULL, NULL, event_filter_free) };
	return filters;
}

void pl_sample_filters_free(struct pl_sample_filters *filters)
{
	if (!filters)
		return;
	g_clear_pointer(&filters->stacks, pl_stacks_free);
	g_clear_pointer(&filters->tasks, pl_tasks_free);
	g_hash_table_unref(filters->by_event);
	g_free(filters);
}

static struct event_filter *event_filter_add(struct pl_sample_filters *filters, const struct pl_event *event)
{
	struct event_filter *filter = g_new0(struct event_filter, 1);

	g_hash_table_insert(filters->by_event, (void *)event, filter);
	return filter;
}

static void take_user_part(struct pl_sample_filters *filters, struct event_filter *own, struct pl_split *split)
{
	if (split->user->kind == PL_PREDICATE_TRUE)
		return;
	own->user_part = pl_predicate_ref(split->user);
	if (!filters->tasks) {
		filters->tasks = pl_tasks_new(filters->catalog);
		filters->stacks = pl_stacks_new(filters->catalog, filters->tasks, filters->notes);
	}
}

/* Appends the filter programs of the file that @spec names. Its other probes run like any script's. */
static bool add_script(struct pl_sample_filters *filters, const struct pl_event_spec *spec, GPtrArray *programs,
		       GError **error)
{
	const GPtrArray *probes = pl_script_set_add_filter(filters->scripts, spec, error);
	guint before = programs->len;

	if (!probes)
		return false;
	for (guint i = 0; i < probes->len; i++)
		if (pl_probe_is_sample_filter(probes->pdata[i]))
			g_ptr_array_add(programs, probes->pdata[i]);
	if (programs->len == before)
		return pl_fail(error, PL_ERROR_USAGE,
			       "%s has neither a SAMPLE_FILTER nor a SEC(\"perf_event\") program", spec->name);
	return true;
}

static bool open_chain(struct event_filter *own, bool on_tracepoint, GError **error)
{
	if (!own->chain)
		own->chain = pl_filter_chain_new(on_tracepoint, error);
	return own->chain != NULL;
}

/* NULL where this process may not load programs. */
static const struct pl_access *sampling_access(struct pl_sample_filters *filters)
{
	if (!filters->access.is_sampling && pl_rights_check_bpf(NULL))
		filters->access = pl_access_for_samples(filters->catalog->types,
							pl_probe_env_kernel_btf(filters->scripts->env, NULL));
	return filters->access.is_sampling ? &filters->access : NULL;
}

static bool add_sampled_programs(struct pl_sample_filters *filters, const GPtrArray *programs, struct pl_event *event,
				 GError **error)
{
	struct event_filter *own = event_filter_add(filters, event);

	for (guint i = 0; i < programs->len; i++)
		if (!pl_rights_check_bpf(error) || !open_chain(own, false, error) ||
		    !pl_sample_site_add(programs->pdata[i], event, sampling_access(filters), own->chain, error))
			return false;
	own->has_filters_in_c = programs->len > 0;
	if (!pl_stack_events_take_samples(filters->scripts, event))
		return true;
	return open_chain(own, false, error) && pl_stack_events_add_samples(filters->scripts, event, own->chain, error);
}

static bool add_sampled_expressions(struct pl_sample_filters *filters, const struct pl_filter *filter,
				    const struct pl_event *event, GError **error)
{
	struct event_filter *own = g_hash_table_lookup(filters->by_event, event);
	const struct pl_access *access = sampling_access(filters);
	g_auto(pl_split) split = {};

	if (!pl_filter_split(filter, event, access, filters->notes, &split, error))
		return false;
	take_user_part(filters, own, &split);
	if (split.kernel->kind == PL_PREDICATE_TRUE)
		return true;
	if (!open_chain(own, false, error))
		return false;

	struct pl_notes *listing = filters->scripts->config->dump_programs ? filters->notes : NULL;

	return pl_filter_chain_add_predicate(own->chain, access, split.kernel, listing, error);
}

static bool add_scripted_programs(struct pl_sample_filters *filters, const GPtrArray *programs, struct pl_event *event,
				  GError **error)
{
	struct event_filter *own = event_filter_add(filters, event);
	struct pl_site *recorder = programs->len ? pl_script_set_recorder(filters->scripts, event) : NULL;

	if (!programs->len)
		return true;
	if (!recorder)
		return pl_fail(error, PL_ERROR_USAGE,
			       "a filter in C is for sampled events and tracepoints, and %s is a script's; "
			       "give --filter an expression, or make the test in that script",
			       event->name);
	if (!open_chain(own, true, error))
		return false;
	return pl_sample_sites_add_before(programs, event, recorder, own->chain, error);
}

/* The scripts have the kernel's part of the same split. */
static bool add_scripted_expressions(struct pl_sample_filters *filters, const struct pl_filter *filter,
				     const struct pl_event *event, GError **error)
{
	struct pl_access access = pl_access_for_records(event);
	g_auto(pl_split) split = {};

	if (!pl_filter_split(filter, event, &access, filters->notes, &split, error))
		return false;
	take_user_part(filters, g_hash_table_lookup(filters->by_event, event), &split);
	return true;
}

static bool check_names(struct pl_sample_filters *filters, const struct pl_filter *filter, const GPtrArray *sampled,
			const GPtrArray *scripted, GError **error)
{
	g_autoptr(GPtrArray) events = g_ptr_array_new();

	g_ptr_array_extend(events, (GPtrArray *)sampled, NULL, NULL);
	g_ptr_array_extend(events, (GPtrArray *)scripted, NULL, NULL);
	return pl_filter_check_names(filter, events, PL_FILTER_LIVE, filters->notes, error);
}

bool pl_sample_filters_add(struct pl_sample_filters *filters, const struct pl_filter *filter, const GPtrArray *sampled,
			   const GPtrArray *scripted, GError **error)
{
	g_autoptr(GPtrArray) programs = g_ptr_array_new();

	for (guint i = 0; i < sampled->len; i++)
		pl_filter_require_terms(filter, sampled->pdata[i]);
	if (!check_names(filters, filter, sampled, scripted, error))
		return false;
	for (guint i = 0; i < filter->scripts->len; i++)
		if (!add_script(filters, filter->scripts->pdata[i], programs, error))
			return false;
	for (guint i = 0; i < sampled->len; i++)
		if (!add_sampled_programs(filters, programs, sampled->pdata[i], error) ||
		    !add_sampled_expressions(filters, filter, sampled->pdata[i], error))
			return false;
	for (guint i = 0; i < scripted->len; i++)
		if (!add_scripted_programs(filters, programs, scripted->pdata[i], error) ||
		    !add_scripted_expressions(filters, filter, scripted->pdata[i], error))
			return false;
	return true;
}

bool pl_sample_filters_add_none(struct pl_sample_filters *filters, const GPtrArray *sampled, GError **error)
{
	g_autoptr(GPtrArray) programs = g_ptr_array_new();

	for (guint i = 0; i < sampled->len; i++)
		if (!add_sampled_programs(filters, programs, sampled->pdata[i], error))
			return false;
	return true;
}

bool pl_sample_filters_read_samples(const struct pl_sample_filters *filters, const struct pl_event *event)
{
	const struct event_filter *own = g_hash_table_lookup(filters->by_event, event);

	return own && own->has_filters_in_c;
}

bool pl_sample_filters_attach(struct pl_sample_filters *filters, const struct pl_event *event, int fd, GError **error)
{
	struct event_filter *own = g_hash_table_lookup(filters->by_event, event);

	if (!own || !own->chain)
		return true;
	return pl_filter_chain_attach(own->chain, fd, event->name, error);
}

bool pl_sample_filters_need_records(const struct pl_sample_filters *filters)
{
	return filters->tasks != NULL;
}

bool pl_sample_filters_keep(struct pl_sample_filters *filters, const struct perf_event_header *record)
{
	struct pl_surroundings around = { filters->tasks, filters->stacks, filters->notes };
	struct pl_item item;

	/* Whoever reads a damaged record next reports it. */
	if (!pl_record_decode(filters->catalog, record, &item, NULL))
		return true;
	item.task = pl_tasks_update(filters->tasks, &item);
	if (item.kind != PL_ITEM_SAMPLE)
		return true;

	struct event_filter *own = g_hash_table_lookup(filters->by_event, item.sample.event);

	if (!own || !own->user_part || pl_predicate_passes(own->user_part, &item, &around))
		return true;
	own->dropped_here++;
	return false;
}

u64 pl_sample_filters_take_count(struct pl_sample_filters *filters, const struct pl_event *event)
{
	struct event_filter *own = g_hash_table_lookup(filters->by_event, event);

	if (!own)
		return 0;

	u64 total = own->dropped_here + pl_codegen_filtered(filters->scripts->codegen, event);

	if (own->chain)
		total += pl_filter_chain_count(own->chain);

	u64 count = total - own->reported;

	own->reported = total;
	return count;
}
