#include "live/perf/event_attr.h"

#include <time.h>

#include "arch/arch.h"
#include "base/fd.h"
#include "base/nearest.h"
#include "kernel/perf.h"
#include "kernel/rights.h"
#include "model/catalog.h"

#define DEFAULT_FREQUENCY 4000
#define PRIVILEGE_MODIFIERS (PL_MODIFIER_USER | PL_MODIFIER_KERNEL | PL_MODIFIER_HYPERVISOR)

struct perf_event_attr pl_base_attr(void)
{
	return (struct perf_event_attr){
		.size = PERF_ATTR_SIZE_VER7,
		.sample_type = PL_SAMPLE_BASE,
		.sample_id_all = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
		.disabled = true,
	};
}

struct perf_event_attr pl_dummy_attr(void)
{
	struct perf_event_attr attr = pl_base_attr();

	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;
	attr.sample_period = 1;
	attr.exclude_kernel = true;
	attr.exclude_hv = true;
	return attr;
}

/* @terms is what sysfs has for a named event: "event=0x3c,umask=0x1,edge". */
static bool apply_named_event(const char *pmu, const char *terms, struct perf_event_attr *attr, GError **error)
{
	g_auto(GStrv) list = g_strsplit(terms, ",", 0);

	for (char **term = list; *term; term++) {
		char *value = *term;
		const char *key = strsep(&value, "=");

		if (!pl_pmu_set(pmu, key, value ? g_ascii_strtoull(value, NULL, 0) : 1, attr, error))
			return false;
	}
	return true;
}

static bool apply_pmu_terms(const char *pmu, const struct pl_event_spec *spec, struct perf_event_attr *attr,
			    GError **error)
{
	for (guint i = 0; i < spec->terms->len; i++) {
		const struct pl_term *term = spec->terms->pdata[i];
		g_autofree char *named = term->value ? NULL : pl_pmu_event(pmu, term->key);
		g_autoptr(GError) cause = NULL;

		if (term->value && !term->is_number)
			return pl_fail_span(error, term->value_span, "%s needs a number", term->key);
		if (named ? !apply_named_event(pmu, named, attr, &cause)
			  : !pl_pmu_set(pmu, term->key, term->number, attr, &cause))
			return pl_fail_span(error, term->key_span, "%s", cause->message);
	}
	return true;
}

static bool fail_unknown(const struct pl_event_spec *spec, char **pmus, GError **error)
{
	g_auto(GStrv) generic = pl_generic_event_names();
	g_auto(pl_nearest) nearest = { .wanted = spec->name };

	for (char **name = generic; *name; name++)
		pl_nearest_offer(&nearest, *name);
	for (char **name = pmus; *name; name++)
		pl_nearest_offer(&nearest, *name);
	return pl_fail_span(error, spec->name_span,
			    "this machine has no event or PMU called '%s'%s\n"
			    "a tracepoint is written SYSTEM:NAME, and a script ends in .c or .o",
			    spec->name, pl_nearest_hint(&nearest));
}

/* The name is a PMU's, or that of an event which one lists. */
static bool resolve_in_sysfs(const struct pl_event_spec *spec, struct perf_event_attr *attr, GError **error)
{
	g_auto(GStrv) pmus = pl_pmu_names();

	if (g_strv_contains((const char *const *)pmus, spec->name)) {
		if (!pl_pmu_type(spec->name, &attr->type, error))
			return false;
		return apply_pmu_terms(spec->name, spec, attr, error);
	}
	for (char **pmu = pmus; *pmu; pmu++) {
		g_autofree char *named = pl_pmu_event(*pmu, spec->name);

		if (named) {
			if (!pl_pmu_type(*pmu, &attr->type, error))
				return false;
			if (!apply_named_event(*pmu, named, attr, error))
				return false;
			return apply_pmu_terms(*pmu, spec, attr, error);
		}
	}
	return fail_unknown(spec, pmus, error);
}

static u64 option_or(const struct pl_event_spec *spec, enum pl_event_option option, u64 otherwise)
{
	return spec->options[option] ? spec->options[option]->number : otherwise;
}

static void set_rate(const struct pl_event_spec *spec, const struct pl_sampling *sampling, struct perf_event_attr *attr)
{
	bool every_hit = attr->type == PERF_TYPE_TRACEPOINT || attr->type == PERF_TYPE_BREAKPOINT;
	u64 period = option_or(spec, PL_OPTION_PERIOD, sampling->period ?: every_hit);

	attr->freq = spec->options[PL_OPTION_FREQ] || !period;
	if (attr->freq)
		attr->sample_freq = option_or(spec, PL_OPTION_FREQ,
					      sampling->frequency ?: MIN(DEFAULT_FREQUENCY, pl_perf_max_frequency()));
	else
		attr->sample_period = period;
	/*
	 * Asked for the period, the kernel samples every hit of a software event, whatever the period is. Not asked, it
	 * repeats the sample of a tracepoint that counts more than one at a hit.
	 */
	if (attr->freq || (every_hit && period == 1))
		attr->sample_type |= PERF_SAMPLE_PERIOD;
}

enum pl_stack_method pl_stack_method_of(const struct pl_event_spec *spec, const struct pl_live_config *config)
{
	const struct pl_term *mode = spec->options[PL_OPTION_CALL_GRAPH];

	if (!mode || !strcmp(mode->value, "no"))
		return config->sampling.stack_method;
	if (!strcmp(mode->value, "whole"))
		return PL_STACK_WHOLE;
	return !strcmp(mode->value, "dwarf") ? PL_STACK_BY_DWARF : PL_STACK_BY_FRAME_POINTERS;
}

bool pl_event_attr_set_stacks(const struct pl_event_spec *spec, const struct pl_live_config *config,
			      struct perf_event_attr *attr, GError **error)
{
	const struct pl_term *mode = spec->options[PL_OPTION_CALL_GRAPH];
	const struct pl_term *size = spec->options[PL_OPTION_STACK_SIZE];
	const struct pl_term *depth = spec->options[PL_OPTION_MAX_STACK];
	bool stacks = mode ? strcmp(mode->value, "no") != 0 : config->stacks || depth;
	enum pl_stack_method method = pl_stack_method_of(spec, config);

	if (size && method != PL_STACK_BY_DWARF)
		return pl_fail_span(error, size->key_span, "stack-size needs call-graph=dwarf");
	if (size && (!size->number || size->number > PL_USER_STACK_MAX))
		return pl_fail_span(error, size->value_span, "stack-size must be from 1 to %d", PL_USER_STACK_MAX);
	if (depth && depth->number > UINT16_MAX)
		return pl_fail_span(error, depth->value_span, "max-stack must be at most %d", UINT16_MAX);
	if (!stacks)
		return true;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->sample_max_stack = option_or(spec, PL_OPTION_MAX_STACK, 0);
	if (method == PL_STACK_WHOLE)
		return true;
	if (method == PL_STACK_BY_FRAME_POINTERS) {
		/* A leaf function keeps its caller in the link register, where the kernel's walk does not look. */
		if (pl_machine.has_link_register)
			attr->sample_type |= PERF_SAMPLE_REGS_USER;
		attr->sample_regs_user = pl_link_register_mask(&pl_machine);
		return true;
	}
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user = pl_register_mask();
	attr->sample_stack_user = PL_ROUND_UP(
		option_or(spec, PL_OPTION_STACK_SIZE, config->sampling.user_stack_size ?: PL_USER_STACK_DEFAULT), 8);
	attr->exclude_callchain_user = true;
	return true;
}

bool pl_event_attr(const struct pl_event_spec *spec, const struct pl_live_config *config, struct perf_event_attr *attr,
		   GError **error)
{
	const struct pl_target *target = &config->target;

	*attr = pl_base_attr();
	pl_event_spec_fill_attr(spec, attr);
	if (spec->kind == PL_EVENT_TRACEPOINT) {
		attr->type = PERF_TYPE_TRACEPOINT;
		attr->sample_type |= PERF_SAMPLE_RAW;
	}
	if (spec->kind == PL_EVENT_OTHER && !resolve_in_sysfs(spec, attr, error))
		return false;
	if (!option_or(spec, PL_OPTION_TIME, true))
		return pl_fail_span(error, spec->options[PL_OPTION_TIME]->key_span,
				    "the time cannot be left out: it puts the events in order");

	attr->config = option_or(spec, PL_OPTION_CONFIG, attr->config);
	attr->config1 = option_or(spec, PL_OPTION_CONFIG1, attr->config1);
	attr->config2 = option_or(spec, PL_OPTION_CONFIG2, attr->config2);
	attr->sample_type |= PERF_SAMPLE_IP | config->sampling.sample_type;
	attr->inherit = target->kind != PL_TARGET_ALL &&
			option_or(spec, PL_OPTION_INHERIT, !target->no_inherit && target->kind != PL_TARGET_THREADS);
	set_rate(spec, &config->sampling, attr);
	return pl_event_attr_set_stacks(spec, config, attr, error);
}

/* On probelet's own thread, and never enabled. */
static bool opens(struct perf_event_attr attr)
{
	attr.disabled = true;

	pl_autofd int fd = pl_perf_try_open(&attr, 0, -1, -1, 0);

	return fd >= 0;
}

void pl_event_attr_settle(struct perf_event_attr *attr, u32 modifiers, struct pl_notes *notes)
{
	if (attr->type == PERF_TYPE_TRACEPOINT)
		return;
	if (!(modifiers & PRIVILEGE_MODIFIERS) && !pl_rights_has(CAP_PERFMON) && !opens(*attr) && errno == EACCES) {
		attr->exclude_kernel = attr->exclude_hv = true;
		pl_note(notes, "only user code is sampled: the kernel's needs root, or a kernel.perf_event_paranoid "
			       "of 1 or less");
	}
	/* Newer kernels ask for the same right for the kernel's frames, although such a sample has none. */
	if (attr->exclude_kernel && attr->sample_type & PERF_SAMPLE_CALLCHAIN && !pl_rights_has(CAP_PERFMON))
		attr->exclude_callchain_kernel = true;
	while (modifiers & PL_MODIFIER_MAX_PRECISE && attr->precise_ip && !opens(*attr))
		attr->precise_ip--;
}

bool pl_perf_counts_losses(void)
{
	struct perf_event_attr attr = pl_dummy_attr();

	attr.read_format = PERF_FORMAT_LOST;
	return opens(attr) || errno != EINVAL;
}

bool pl_perf_gives_build_ids(void)
{
	struct perf_event_attr attr = pl_dummy_attr();

	attr.build_id = true;
	return opens(attr) || errno != EINVAL;
}

const char *pl_default_event(void)
{
	struct perf_event_attr attr = pl_dummy_attr();

	attr.type = PERF_TYPE_HARDWARE;
	attr.config = PERF_COUNT_HW_CPU_CYCLES;
	attr.sample_period = 1000000;
	return opens(attr) ? "cycles" : "cpu-clock";
}
