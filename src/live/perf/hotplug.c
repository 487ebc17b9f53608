#include "live/perf/hotplug.h"

#include <unistd.h>

#include "base/clock.h"
#include "kernel/cpus.h"

#define CHECK_EVERY (250 * PL_MILLISECOND)

struct pl_hotplug {
	struct pl_perf_set *samples;
	struct pl_perf_set *sideband;
	bool cpu_wide;
	u64 checked;
};

struct pl_hotplug *pl_hotplug_new(struct pl_perf_set *samples, struct pl_perf_set *sideband, bool cpu_wide)
{
	struct pl_hotplug hotplug = { samples, sideband, cpu_wide, pl_clock_now() };

	return g_memdup2(&hotplug, sizeof(hotplug));
}

void pl_hotplug_free(struct pl_hotplug *hotplug)
{
	g_free(hotplug);
}

static struct pl_perf_ring *ring_on(const struct pl_perf_set *set, int cpu)
{
	for (guint i = 0; i < set->rings->len; i++)
		if (((struct pl_perf_ring *)set->rings->pdata[i])->cpu == cpu)
			return set->rings->pdata[i];
	return NULL;
}

static u64 time_enabled(int fd)
{
	u64 words[3] = { 0 };

	return read(fd, words, sizeof(words)) > 0 ? words[1] : 0;
}

/* The clock of an event that the kernel has ended stands still. That shows even after the briefest absence. */
static bool is_running(int fd)
{
	u64 before = time_enabled(fd);

	if (time_enabled(fd) != before)
		return true;
	/* The scheduler's clock may move only with its tick. */
	g_usleep(12 * G_TIME_SPAN_MILLISECOND);
	return time_enabled(fd) != before;
}

static bool is_watched(const struct pl_perf_set *sideband, int cpu)
{
	for (guint i = 0; i < sideband->instances->len; i++) {
		const struct pl_perf_instance *instance =
			&g_array_index(sideband->instances, struct pl_perf_instance, i);

		if (instance->cpu == cpu)
			return is_running(instance->fd);
	}
	return false;
}

static bool reopen(struct pl_perf_set *set, int cpu, GError **error)
{
	struct pl_perf_ring *ring = ring_on(set, cpu);

	if (!ring)
		return true;
	pl_perf_set_close(set, ring);
	return pl_perf_set_open(set, PL_EVERY_TASK, ring, error);
}

static void check_cpu(struct pl_hotplug *hotplug, int cpu)
{
	struct pl_notes *notes = hotplug->sideband->notes;
	const char *missing = hotplug->samples->events->len ? "samples and names of tasks" : "names of tasks";
	g_autoptr(GError) error = NULL;

	if (!ring_on(hotplug->sideband, cpu))
		pl_note(notes, "CPU %d was plugged in during the run; its %s are missing", cpu, missing);
	else if (!hotplug->cpu_wide || is_watched(hotplug->sideband, cpu))
		return;
	else if (reopen(hotplug->sideband, cpu, &error) && reopen(hotplug->samples, cpu, &error))
		pl_note(notes, "CPU %d came online; its %s are missing until %.3f", cpu, missing,
			(double)pl_clock_now() / PL_SECOND);
	else
		pl_note(notes, "CPU %d came online, but its %s are missing: %s", cpu, missing, error->message);
}

void pl_hotplug_check_last(struct pl_hotplug *hotplug)
{
	g_autoptr(GArray) online = pl_cpus_online(NULL);

	for (guint i = 0; online && i < online->len; i++)
		check_cpu(hotplug, g_array_index(online, int, i));
}

void pl_hotplug_check(struct pl_hotplug *hotplug, u64 now)
{
	if (now - hotplug->checked < CHECK_EVERY)
		return;
	hotplug->checked = now;
	pl_hotplug_check_last(hotplug);
}
