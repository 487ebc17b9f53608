#include "bpf/warm_up.h"

#include <bpf/bpf.h>

#include "base/fd.h"
#include "base/thread.h"
#include "bpf/program.h"
#include "kernel/perf.h"

static void *open_perf_event(void *unused)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .disabled = true, .exclude_kernel = true
	};

	return GINT_TO_POINTER(pl_perf_try_open(&attr, 0, -1, -1, 0));
}

/* A rare tracepoint, and none of the run's own, because leaving one that has another user waits too. */
static void *attach_nothing(void *unused)
{
	pl_autofd int program = pl_program_try(&(struct pl_program_attr){ .type = BPF_PROG_TYPE_RAW_TRACEPOINT }, NULL);

	return GINT_TO_POINTER(program < 0 ? -1 : bpf_raw_tracepoint_open("sched_kthread_stop", program));
}

GThread *pl_warm_up_perf(void)
{
	return pl_thread_new(open_perf_event, NULL);
}

GThread *pl_warm_up_tracepoints(void)
{
	return pl_thread_new(attach_nothing, NULL);
}

void pl_warm_up_end(GThread *warm_up)
{
	int fd = GPOINTER_TO_INT(g_thread_join(warm_up));

	pl_close(&fd);
}
