#include "bpf/tracepoint_link.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/fd.h"
#include "kernel/perf.h"
#include "kernel/rights.h"

/* The program runs for every task, whichever the event is for. This one is never enabled, and needs no CPU online. */
int pl_tracepoint_link(struct pl_tracefs *tracefs, const char *system, const char *name, int program, GError **error)
{
	g_autofree char *label = g_strdup_printf("tracepoint:%s:%s", system, name);
	u32 id;

	if (!pl_tracefs_id(tracefs, system, name, &id, error))
		return -1;

	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT, .config = id, .disabled = true };
	pl_autofd int event = pl_perf_open(&attr, 0, -1, label, error);

	if (event < 0)
		return -1;
	if (!ioctl(event, PERF_EVENT_IOC_SET_BPF, program))
		return g_steal_fd(&event);
	if (errno == EACCES)
		pl_fail(error, PL_ERROR_SCRIPT,
			"reads past the end of the record of %s; 'probelet list %s:%s' shows its fields", label, system,
			name);
	else
		pl_fail_kernel(error, errno, "cannot attach to %s", label);
	return -1;
}
