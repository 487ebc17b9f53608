/* PROFILE. Each CPU's clock runs the program, and the wrapper lets the targets through. */
#include <sys/ioctl.h>

#include "base/clock.h"
#include "kernel/cpus.h"
#include "kernel/perf.h"
#include "kernel/rights.h"
#include "probe/number.h"
#include "probe/probe.h"

static bool attach(struct pl_probe_env *env, struct pl_attachment *attachment, GError **error)
{
	const struct pl_site *site = attachment->site;
	g_autoptr(GArray) cpus = pl_cpus_online(error);
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = *(const u64 *)site->data,
	};

	for (guint i = 0; cpus && i < cpus->len; i++) {
		int clock = pl_perf_open(&attr, -1, g_array_index(cpus, int, i), site->name, error);

		if (!pl_attachment_keep(attachment, clock))
			return false;
		if (ioctl(clock, PERF_EVENT_IOC_SET_BPF, attachment->program_fd))
			return pl_fail_kernel(error, errno, "cannot attach to %s", site->name);
	}
	return cpus != NULL;
}

static const struct pl_attach_method on_clocks = { .attach = attach };

static bool claims(const struct pl_probe *probe)
{
	return pl_probe_is(probe, "profile");
}

static bool resolve(struct pl_probe_env *env, struct pl_probe *probe, GError **error)
{
	u64 hertz = pl_probe_number(env, probe);
	/* Nearer its limit, the kernel throttles the clock, and nothing here would hear of that. */
	u64 most = pl_perf_max_frequency() / 2;

	if (!hertz || hertz > most)
		return pl_fail(
			error, PL_ERROR_SCRIPT,
			"%s: PROFILE(%s) needs from 1 to %" PRIu64
			" hits a second, half of kernel.perf_event_max_sample_rate: a number or an integer PARAM",
			probe->script_path, probe->target, most);

	struct pl_site *site = pl_site_add(probe, &on_clocks, "profile:%" PRIu64 "Hz", hertz);
	u64 period = PL_SECOND / hertz;

	site->attr.type = BPF_PROG_TYPE_PERF_EVENT;
	site->data = g_memdup2(&period, sizeof(period));
	site->free_data = g_free;
	return true;
}

const struct pl_probe_ops pl_probe_profile = { .claims = claims, .resolve = resolve };
