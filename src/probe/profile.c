/*
 * PROFILE, and a SEC("perf_event") program that a term has given an event. That event runs the program on each CPU, and
 * the wrapper lets the targets through.
 */
#include <sys/ioctl.h>

#include "base/clock.h"
#include "kernel/cpus.h"
#include "kernel/perf.h"
#include "kernel/rights.h"
#include "probe/number.h"
#include "probe/probe.h"
#include "spec/event.h"

#define DEFAULT_HERTZ 99

/* The site's data is the event's attributes. */
static bool attach(struct pl_probe_env *env, struct pl_attachment *attachment, GError **error)
{
	const struct pl_site *site = attachment->site;
	g_autoptr(GArray) cpus = pl_cpus_online(error);

	for (guint i = 0; cpus && i < cpus->len; i++) {
		int event = pl_perf_open(site->data, -1, g_array_index(cpus, int, i), site->name, error);

		if (!pl_attachment_keep(attachment, event))
			return false;
		if (ioctl(event, PERF_EVENT_IOC_SET_BPF, attachment->program_fd))
			return pl_fail_kernel(error, errno, "cannot attach to %s", site->name);
	}
	return cpus != NULL;
}

static const struct pl_attach_method on_each_cpu = { .attach = attach };

static bool claims(const struct pl_probe *probe)
{
	return pl_probe_is(probe, "profile") || probe->sampled_event;
}

/* Nearer its limit, the kernel throttles the event, and nothing here would hear of that. */
static u64 most_hertz(void)
{
	return pl_perf_max_frequency() / 2;
}

static void set_event(struct pl_site *site, const struct perf_event_attr *attr)
{
	site->attr.type = BPF_PROG_TYPE_PERF_EVENT;
	site->data = g_memdup2(attr, sizeof(*attr));
	site->free_data = g_free;
}

static bool resolve_on_event(struct pl_probe *probe, GError **error)
{
	g_autoptr(GPtrArray) specs = pl_event_specs_parse(probe->sampled_event, error);

	if (!specs)
		return false;

	const struct pl_event_spec *spec = specs->pdata[0];
	const struct pl_term *period = spec->options[PL_OPTION_PERIOD], *hertz = spec->options[PL_OPTION_FREQ];
	struct perf_event_attr attr = { .freq = !period, .sample_freq = hertz ? hertz->number : DEFAULT_HERTZ };

	if (specs->len > 1 || (spec->kind != PL_EVENT_GENERIC && spec->kind != PL_EVENT_BREAKPOINT))
		return pl_fail(error, PL_ERROR_USAGE,
			       "'%s' is no event that %s can sample; give one hardware or software event, such as "
			       "cpu-clock or 'cache-misses/period=10000/'",
			       probe->sampled_event, probe->function);
	if (!period && attr.sample_freq > most_hertz())
		return pl_fail(error, PL_ERROR_USAGE,
			       "%s can run at most %" PRIu64
			       " times a second, half of kernel.perf_event_max_sample_rate; give a lower freq",
			       probe->function, most_hertz());
	if (period)
		attr.sample_period = period->number;
	pl_event_spec_fill_attr(spec, &attr);
	set_event(pl_site_add(probe, &on_each_cpu, "perf_event:%s", spec->name), &attr);
	return true;
}

static bool resolve(struct pl_probe_env *env, struct pl_probe *probe, GError **error)
{
	if (probe->sampled_event)
		return resolve_on_event(probe, error);

	u64 hertz = pl_probe_number(env, probe);

	if (!hertz || hertz > most_hertz())
		return pl_fail(
			error, PL_ERROR_SCRIPT,
			"%s: PROFILE(%s) needs from 1 to %" PRIu64
			" hits a second, half of kernel.perf_event_max_sample_rate: a number or an integer PARAM",
			probe->script_path, probe->target, most_hertz());

	const struct perf_event_attr clock = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = PL_SECOND / hertz,
	};

	set_event(pl_site_add(probe, &on_each_cpu, "profile:%" PRIu64 "Hz", hertz), &clock);
	return true;
}

const struct pl_probe_ops pl_probe_profile = { .claims = claims, .resolve = resolve };
