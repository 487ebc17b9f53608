#include "live/ending.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "kernel/sysfile.h"
#include "stream/statistics.h"

/* How long a command has to exit after it was told to. */
#define GRACE_MILLISECONDS 2000
/* As in the shell, a status of this plus a signal's number says that the signal ended the command. */
#define SIGNAL_STATUS 128
#define PEAK_MEMORY_KEY "VmHWM:"

void pl_note_gaps(const struct pl_loop_outcome *outcome, u64 missed_hits, struct pl_notes *notes)
{
	u64 explained = missed_hits + pl_statistics_total(outcome->statistics, PL_STATISTIC_DROPPED_SAMPLES);

	if (outcome->lost > explained)
		pl_note(notes,
			"%" PRIu64 " events were lost because a buffer was full\n"
			"give each CPU a larger one with -m, or send fewer events with --filter",
			outcome->lost - explained);
	if (outcome->throttled)
		pl_note(notes,
			"the kernel throttled sampling %" PRIu64 " times, and took no samples meanwhile\n"
			"lower -F, or raise -c or kernel.perf_event_max_sample_rate",
			outcome->throttled);
}

static double seconds_of(struct timeval time)
{
	return time.tv_sec + time.tv_usec / 1e6;
}

void pl_note_own_cost(const struct pl_loop_outcome *outcome, u64 kernel_bytes, struct pl_notes *notes)
{
	/* getrusage() would give the peak of the process that probelet was forked from, if that was higher. */
	g_autofree char *status = pl_sysfile_read("/proc/self/status");
	const char *peak = status ? strstr(status, PEAK_MEMORY_KEY) : NULL;
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);

	double peak_kib = peak ? g_ascii_strtod(peak + strlen(PEAK_MEMORY_KEY), NULL) : usage.ru_maxrss;

	pl_note(notes,
		"own cost: %.3f s of user and %.3f s of system CPU time, for a run of %.3f s; "
		"%.1f MiB resident at most, and %.1f MiB of buffers and maps in the kernel",
		seconds_of(usage.ru_utime), seconds_of(usage.ru_stime),
		(double)(pl_clock_now() - outcome->start_time) / PL_SECOND, peak_kib / 1024,
		(double)kernel_bytes / (1 << 20));
}

static int status_of_command(const struct pl_live_config *config, struct pl_child *child, struct pl_notes *notes)
{
	int status = pl_child_wait(child, GRACE_MILLISECONDS);

	/* So far it has had only the terminal's signal. */
	if (status < 0 && pl_live_command_knows(config)) {
		pl_child_terminate(child);
		status = pl_child_wait(child, GRACE_MILLISECONDS);
	}
	if (status >= 0)
		return status;
	pl_note(notes, "'%s' has not exited after SIGTERM, and runs on as process %d", config->target.command[0],
		pl_child_pid(child));
	return SIGNAL_STATUS + SIGTERM;
}

int pl_wait_for_command(const struct pl_loop_outcome *outcome, const struct pl_live_config *config,
			struct pl_child *child, struct pl_notes *notes)
{
	if (!outcome->was_started)
		return SIGNAL_STATUS + config->requests->stop;

	int status = status_of_command(config, child, notes);

	if (outcome->was_stopped)
		return 0;
	/* A command that only times the run, and outlasts the target, did not fail. */
	if (outcome->targets_gone && status == SIGNAL_STATUS + SIGTERM)
		return 0;
	return status;
}
