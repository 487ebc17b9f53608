#include "instance/target_set.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>

#include "base/fd.h"
#include "bpf/program.h"
#include "bpf/tracepoint_link.h"
#include "kernel/btf_member.h"
#include "kernel/rights.h"

/* Hands @fd to @runtime, and returns it. */
static int keep(struct pl_runtime *runtime, int fd)
{
	if (fd >= 0)
		g_array_append_val(runtime->fds, fd);
	return fd;
}

/* @btf_id is 0 for a program on one of perf's tracepoints. Returns its descriptor, or -1. */
static int load_hook(struct pl_runtime *runtime, const struct pl_asm *routine, enum bpf_attach_type type, u32 btf_id,
		     GError **error)
{
	const struct pl_program program = {
		.name = routine->name,
		.licence = runtime->script->licence,
		.attr = {
			.type = btf_id ? BPF_PROG_TYPE_TRACING : BPF_PROG_TYPE_TRACEPOINT,
			.attach_type = type,
			.attach_btf_id = btf_id,
		},
	};

	return keep(runtime, pl_program_load(&program, routine, error));
}

static bool fail_attach(GError **error)
{
	return pl_fail_kernel(error, errno, "cannot attach the program that follows the target's tasks");
}

static bool attach_hook(struct pl_runtime *runtime, struct pl_task_hook *hook, const struct pl_asm *routine,
			const struct pl_asm *twin, const char *system, const char *name, GError **error)
{
	hook->raw =
		load_hook(runtime, routine, BPF_TRACE_RAW_TP, pl_btf_tracepoint_id(runtime->kernel_btf, name), error);
	if (hook->raw < 0)
		return false;
	if (keep(runtime, bpf_raw_tracepoint_open(NULL, hook->raw)) < 0)
		return fail_attach(error);
	if (!runtime->tracefs)
		return true;
	hook->twin = load_hook(runtime, twin, 0, 0, error);
	if (hook->twin < 0)
		return false;
	return keep(runtime, pl_tracepoint_link(runtime->tracefs, system, name, hook->twin, error)) >= 0;
}

static bool watch_mappings(struct pl_runtime *runtime, GError **error)
{
	int hook = load_hook(runtime, runtime->routines.on_new_mapping, BPF_TRACE_RAW_TP,
			     pl_btf_tracepoint_id(runtime->kernel_btf, "vm_unmapped_area"), error);

	if (hook < 0)
		return false;
	return keep(runtime, bpf_raw_tracepoint_open(NULL, hook)) >= 0 || fail_attach(error);
}

static bool visit_tasks(int link, GError **error)
{
	pl_autofd int iterator = bpf_iter_create(link);
	ssize_t result = -1;
	char nothing;

	while (iterator >= 0 && (result = read(iterator, &nothing, 1)) < 0 && (errno == EAGAIN || errno == EINTR))
		continue;
	if (result)
		return pl_fail_kernel(error, errno, "cannot look through the running tasks");
	return true;
}

bool pl_runtime_mark_tasks(struct pl_runtime *runtime, const pid_t *ids, u32 count, u8 flags, GError **error)
{
	int iterator_id = btf__find_by_name_kind(runtime->kernel_btf, "bpf_iter_task", BTF_KIND_FUNC);

	for (u32 i = 0; i < count; i++)
		if (bpf_map_update_elem(pl_script_map_fd(runtime->script, "roots"), &ids[i], &flags, BPF_ANY))
			return pl_fail_kernel(error, errno, "cannot tell the kernel about the target %d", ids[i]);
	/* The hooks come first, so that no task starts unseen while the existing ones are marked. */
	if (!attach_hook(runtime, &runtime->forks, runtime->routines.on_new_task, runtime->routines.on_new_task_record,
			 "task", "task_newtask", error) ||
	    !attach_hook(runtime, &runtime->execs, runtime->routines.on_exec, runtime->routines.on_exec_record, "sched",
			 "sched_process_exec", error))
		return false;
	if (runtime->sizes.has_memo && !watch_mappings(runtime, error))
		return false;

	int marker = load_hook(runtime, runtime->routines.mark_existing, BPF_TRACE_ITER, iterator_id, error);

	if (marker < 0)
		return false;

	int link = keep(runtime, bpf_link_create(marker, 0, BPF_TRACE_ITER, NULL));

	if (link < 0)
		return fail_attach(error);
	do {
		runtime->state->newly_marked = 0;
		if (!visit_tasks(link, error))
			return false;
	} while (runtime->state->newly_marked && runtime->config.inherit && flags != PL_TASK_PENDING);
	return true;
}

/* A hit is missed only when the kernel skips both twins. The smaller of their counts is an upper bound of that. */
static u64 hook_misses(const struct pl_task_hook *hook)
{
	u64 raw = pl_program_misses(hook->raw);

	return hook->twin < 0 ? raw : MIN(raw, pl_program_misses(hook->twin));
}

u64 pl_runtime_missed_tasks(const struct pl_runtime *runtime)
{
	return hook_misses(&runtime->forks) + hook_misses(&runtime->execs);
}
