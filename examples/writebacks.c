/*
 * Dirty pages written back: the device, the reason and the time. Whole machine.
 *
 * Instead of: writeback
 */
#include <vmlinux.h>
#include <probelet.h>

HASH(_pages_left, int, long, 4096);
TIMER(pass);

/* Only a run without a target includes the idle task. */
BEGIN()
{
	if (!is_target(0))
		print("this script shows the whole machine, whatever the target");
}

/* Kernel threads do the writing, for all who made the pages dirty. */
ANY_TASK TRACEPOINT(writeback, writeback_start)
{
	map_put(_pages_left, bpf_get_current_pid_tgid(), args->nr_pages);
	timer_start(pass);
}

ANY_TASK TRACEPOINT(writeback, writeback_written)
{
	long pages = map_get(_pages_left, bpf_get_current_pid_tgid()) - args->nr_pages;
	s64 took = timer_stop(pass);
	const char *device = args->name;
	int number = args->reason;
	char reason[40] = "";
	struct btf_ptr value = { &number, bpf_core_type_id_kernel(enum wb_reason) };

	if (!map_delete(_pages_left, bpf_get_current_pid_tgid()) || took < 0 || !pages)
		return;
	/* The numbers differ between kernels, so the running one is asked for the name. */
	bpf_snprintf_btf(reason, sizeof(reason), &value, sizeof(value), BTF_F_COMPACT | BTF_F_NONAME | BTF_F_ZERO);
	show(device, pages, (as_duration)took, reason);
}
