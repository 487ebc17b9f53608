#include "live/unused_options.h"

#include "spec/event.h"
#include "spec/script_path.h"

#define NO_SCRIPT "there is no script"
#define NO_SOURCE "no script is compiled"
#define NO_MAPS "there are no maps to give"

struct contents {
	bool has_script, has_source, has_probe;
	bool has_stacks;
	bool takes_frequency, takes_period; /* an event has no rate of its own, and so gets that of -F or -c */
};

static struct contents survey(const struct pl_script_set *scripts, const struct pl_perf_set *samples)
{
	const struct pl_catalog *catalog = samples->catalog;
	struct contents contents = { 0 };

	for (guint i = 0; i < scripts->instances->len; i++) {
		const struct pl_instance *instance = scripts->instances->pdata[i];
		bool is_users = instance->spec && instance->script;

		contents.has_script |= is_users;
		contents.has_probe |= instance->spec && instance->spec->kind == PL_EVENT_PROBE;
		contents.has_source |= is_users && !pl_script_is_object(instance->spec->name);
	}
	for (guint i = 0; i < catalog->events->len; i++) {
		const struct pl_event *event = pl_catalog_event(catalog, i);

		contents.has_stacks |= pl_event_has_events(event) && event->attr.sample_type & PERF_SAMPLE_CALLCHAIN;
	}
	for (guint i = 0; i < samples->events->len; i++) {
		const struct pl_perf_event *event = samples->events->pdata[i];
		bool has_rate = event->spec->options[PL_OPTION_PERIOD] || event->spec->options[PL_OPTION_FREQ];

		contents.takes_frequency |= !has_rate && event->event->attr.freq;
		contents.takes_period |= !has_rate;
	}
	return contents;
}

void pl_note_unused_options(const struct pl_live_config *config, const struct pl_script_set *scripts,
			    const struct pl_perf_set *samples, struct pl_notes *notes)
{
	const struct contents has = survey(scripts, samples);
	const struct pl_sampling *sampling = &config->sampling;
	bool has_maps = scripts->dumps->len, has_programs = scripts->instances->len, has_samples = samples->events->len;
	bool has_rings = has_samples || scripts->codegen->channels->len;
	const struct {
		const char *option;
		bool is_unused;
		const char *reason;
	} options[] = {
		{ "--interval", config->interval_ns && !config->is_redrawn && !has_maps, NO_MAPS },
		{ "--top", config->top && !has_maps, NO_MAPS },
		{ "--map-dump", config->map_dump && !has_maps, NO_MAPS },
		{ "--printk", config->show_printk && !has.has_script, NO_SCRIPT },
		{ "--unsafe", config->allow_unsafe && !has.has_script && !has.has_probe, NO_SCRIPT },
		{ "-v", config->verbose && !has_programs, "no BPF program is loaded" },
		{ "--dump-programs", config->dump_programs && !has_programs, "no BPF program is loaded" },
		{ "--clang-path", config->clang_path && !has.has_source, NO_SOURCE },
		{ "--clang-opt", config->clang_opts && !has.has_source, NO_SOURCE },
		{ "-g", config->stacks && !has.has_stacks,
		  "it adds a stack to an EVENT, a print() or a sample, and there are none; a map's key can have user_stack()" },
		{ "-m", config->ring_size && !has_rings, "no events are sent" },
		{ "-F", sampling->frequency && !has.takes_frequency,
		  "it is for sampled events without a rate of their own; a tracepoint records every hit" },
		{ "-c", sampling->period && !has.takes_period,
		  "it is for sampled events and unfiltered tracepoints without a rate of their own" },
		{ "each option that adds to a sample", sampling->sample_type & ~PL_SAMPLE_BASE && !has_samples,
		  "it is for sampled events and unfiltered tracepoints, and there are none" },
		{ "--no-inherit", config->target.no_inherit && config->target.kind == PL_TARGET_ALL,
		  "every process is a target" },
		{ "--no-inherit", config->target.no_inherit && config->target.kind == PL_TARGET_THREADS,
		  "-t traces only the threads that it names" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
		if (options[i].is_unused)
			pl_note_no_effect(notes, options[i].option, options[i].reason);
}
