#include "live/perf/ring_sizes.h"

#include <errno.h>
#include <unistd.h>

#include "kernel/cpus.h"
#include "kernel/memory.h"

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define SAMPLE_RING (8 * MIB)
#define RING_FOR_STACKS (16 * MIB)
#define ALL_SAMPLE_RINGS (256 * MIB)
#define SIDEBAND_RING (512 * KIB)
/* Also the size for a CPU that is offline, and may never run. */
#define SMALL_RING (256 * KIB)

struct plan {
	const GArray *present;
	const GArray *online;
	u64 samples;
	u64 sideband;
};

static bool add_rings(struct pl_perf_set *set, const struct plan *plan, const GArray *cpus, bool is_sideband,
		      GError **error)
{
	u64 size = is_sideband ? plan->sideband : plan->samples;

	for (guint i = 0; size && i < plan->present->len; i++) {
		int cpu = g_array_index(plan->present, int, i);

		if (!pl_cpus_has(cpus, cpu))
			continue;

		struct pl_perf_ring *ring = pl_perf_ring_new(
			set->catalog, cpu, pl_cpus_has(plan->online, cpu) ? size : MIN(size, SMALL_RING), is_sideband,
			error);

		if (!ring)
			return false;
		g_ptr_array_add(set->rings, ring);
	}
	return true;
}

static u64 default_size(const struct pl_catalog *catalog, guint cpu_count)
{
	u64 size = pl_catalog_has_copier(catalog, PL_COPIED_BY_KERNEL) ? RING_FOR_STACKS : SAMPLE_RING;

	while (size > MIB && size * cpu_count > ALL_SAMPLE_RINGS)
		size /= 2;
	return size;
}

static u64 bytes_of(const struct plan *plan, const GArray *cpus)
{
	return plan->samples * (cpus ?: plan->online)->len + plan->sideband * plan->online->len;
}

static bool shrink(struct plan *plan, bool samples_are_fixed)
{
	u64 *larger = !samples_are_fixed && plan->samples > 2 * plan->sideband ? &plan->samples : &plan->sideband;

	if (*larger <= (u64)getpagesize())
		return false;
	*larger /= 2;
	return true;
}

bool pl_make_rings(const struct pl_live_config *config, struct pl_perf_set *samples, struct pl_perf_set *sideband,
		   GError **error)
{
	g_autoptr(GArray) present = pl_cpus_present(error);
	g_autoptr(GArray) online = present ? pl_cpus_online(error) : NULL;

	if (!online)
		return false;

	const GArray *cpus = config->target.cpus;
	u64 wanted =
		samples->events->len ? config->ring_size ?: default_size(samples->catalog, (cpus ?: online)->len) : 0;
	struct plan plan = { present, online, wanted, MAX(SIDEBAND_RING, config->ring_size / 8) };

	while (!config->ring_size && !pl_memory_fits(bytes_of(&plan, cpus)) && shrink(&plan, false))
		continue;
	if (!pl_memory_check(bytes_of(&plan, cpus), "the buffers of all CPUs", "give a smaller -m", error))
		return false;
	for (;;) {
		g_autoptr(GError) cause = NULL;

		if (add_rings(samples, &plan, cpus, false, &cause) && add_rings(sideband, &plan, NULL, true, &cause))
			return true;
		if ((errno != EPERM && errno != ENOMEM) || !shrink(&plan, config->ring_size)) {
			g_propagate_error(error, g_steal_pointer(&cause));
			return false;
		}
		g_ptr_array_set_size(samples->rings, 0);
		g_ptr_array_set_size(sideband->rings, 0);
	}
}
