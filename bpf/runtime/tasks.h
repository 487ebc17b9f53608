/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The target set, a byte for each of the kernel's thread ids, and the ids that probelet's pid namespace has. */
#pragma once

#define CLONE_THREAD 0x10000
#define PF_FORKNOEXEC 0x40

struct pl_map_definition SEC("maps") tasks = { BPF_MAP_TYPE_ARRAY, sizeof(u32), PL_TID_LIMIT, 1 };
/* The ids that the user named, with the flags that they get. */
struct pl_map_definition SEC("maps") roots = { BPF_MAP_TYPE_HASH, sizeof(u32), sizeof(u8) };

static __always_inline u8 *flags_of(u64 tid)
{
	u32 first = 0;
	u8 *flags = bpf_map_lookup_elem(&tasks, &first);

	if (!flags)
		return NULL;
	/* Or clang adds before it checks, which older verifiers refuse. */
	barrier_var(flags);
	barrier_var(tid);
	return flags + tid % PL_TID_LIMIT;
}

static __always_inline u32 current_tid(void)
{
	return FIELD(u32, bpf_get_current_task_btf(), task_pid);
}

static __always_inline u32 target_flags(u32 tid)
{
	const u8 *flags = flags_of(tid);

	return flags ? *flags ^ config.inverted_flags : 0;
}

static __always_inline u64 read_kernel(const void *base, u32 offset, u32 size)
{
	u64 value = 0;

	bpf_probe_read_kernel(&value, size, (const char *)base + offset);
	return value;
}

static __always_inline const void *upid_of(const void *pid, u32 level)
{
	return (const char *)pid + config.kernel.pid_numbers + level * config.kernel.upid_size;
}

/* 0 for a task that probelet's namespace does not hold, as perf has it. */
static __noinline u32 id_in_namespace(const void *task)
{
	const void *pid = (void *)read_kernel(task, config.kernel.task_thread_pid, 8);
	const void *upid = upid_of(pid, state.namespace_level);

	if (read_kernel(pid, config.kernel.pid_level, 4) < state.namespace_level ||
	    read_kernel(upid, config.kernel.upid_namespace, 8) != state.namespace)
		return 0;
	return read_kernel(upid, config.kernel.upid_number, 4);
}

/* As a sample has them: the process in the low half, and the thread in the high one. */
static __always_inline u64 ids_of(const void *task)
{
	if (config.in_namespace)
		return id_in_namespace(FIELD(void *, task, task_leader)) | (u64)id_in_namespace(task) << 32;
	return FIELD(u32, task, task_tgid) | (u64)FIELD(u32, task, task_pid) << 32;
}

static __always_inline u64 is_admitted(enum pl_admission admission, const void *task)
{
	if (admission != PL_ADMIT_ALWAYS && config.narrow_cpus) {
		u32 cpu = bpf_get_smp_processor_id() % PL_CPU_LIMIT;

		if (!((config.cpus[cpu / 8] >> (cpu % 8)) & 1))
			return 0;
	}
	if (admission < PL_ADMIT_BY_CPU_AND_TASK)
		return state.admitted_flags;

	u32 ignored = admission == PL_ADMIT_BY_CPU_AND_ROOT ? PL_TASK_TARGET : 0;

	return target_flags(FIELD(u32, task, task_pid)) & ~ignored & state.admitted_flags;
}

ROUTINE u64 admits(enum pl_admission admission)
{
	return is_admitted(admission, bpf_get_current_task_btf());
}

/* 0 when refused; else 1 in a native system call, and 2 in a 32-bit one. */
ROUTINE u64 admitted_abi(enum pl_admission admission)
{
	const void *task = bpf_get_current_task_btf();

	if (!is_admitted(admission, task))
		return 0;

	/*
	 * Negating any bit sets the top one. That avoids a branch, after which the verifier would follow every probe
	 * twice.
	 */
	u64 compat = -(u64)(FIELD(u32, task, task_abi_word) & config.kernel.compat_mask);

	barrier_var(compat);
	return 1 + (compat >> 63);
}

ROUTINE u64 is_target(u32 tid, u32 flag)
{
	return tid < PL_TID_LIMIT && target_flags(tid) & flag;
}

ROUTINE u64 current_ids(void)
{
	u64 ids = ids_of(bpf_get_current_task_btf());

	/* The halves swapped, as bpf_get_current_pid_tgid() has them. */
	return ids << 32 | ids >> 32;
}

ROUTINE u64 ids_of_task(const void *task)
{
	return ids_of(task);
}

/* An id is used again, so every new task's byte is written. */
static __always_inline void mark_new_task(u32 tid, u64 clone_flags)
{
	u8 *child = flags_of(tid);
	const u8 *parent = flags_of(current_tid());
	bool inherits = config.all_tasks ? clone_flags & CLONE_THREAD : config.inherit;

	if (child && parent)
		*child = inherits ? *parent & (PL_TASK_TARGET | PL_TASK_OTHER_PROGRAM) : 0;
}

/* A thread that calls exec takes the id of its process. */
static __always_inline void mark_after_exec(u32 old_tid)
{
	u8 *after = flags_of(current_tid());
	const u8 *before = flags_of(old_tid);

	if (!after || !before)
		return;

	/* This may run twice for one exec, so the command's is remembered. */
	const void *task = bpf_get_current_task_btf();
	u64 exec = FIELD(u64, task, task_exec_id) << 32 | FIELD(u32, task, task_tgid);

	if (*before & PL_TASK_PENDING)
		state.command_exec = exec;
	if (exec == state.command_exec)
		*after = PL_TASK_ROOT_TARGET;
	else
		*after = (*before & PL_TASK_ROOT_TARGET) | PL_TASK_OTHER_PROGRAM;
}

/* task_newtask(child, clone flags) */
HOOK int on_new_task(const u64 *arguments)
{
	mark_new_task(FIELD(u32, arguments[0], task_pid), arguments[1]);
	if (!(arguments[1] & CLONE_THREAD) && target_flags(current_tid()) & state.admitted_flags)
		__sync_fetch_and_add(&state.new_processes, 1);
	return 0;
}

/* sched_process_exec(task, old id) */
HOOK int on_exec(const u64 *arguments)
{
	mark_after_exec(arguments[1]);
	return 0;
}

/*
 * The same two on the tracepoints' records, for a kernel that can preempt the ones above, and for a script that probes
 * those records. Marking twice changes nothing, so both kinds run, and a task is missed only if the kernel skips both.
 * A 0 would hide the hit from other tools.
 */
HOOK int on_new_task_record(const void *record)
{
	mark_new_task(read_kernel(record, config.kernel.new_task_id, 4),
		      read_kernel(record, config.kernel.new_task_flags, 8));
	return 1;
}

HOOK int on_exec_record(const void *record)
{
	mark_after_exec(read_kernel(record, config.kernel.exec_old_id, 4));
	return 1;
}

/* What to store for a task that exists when the run is set up. probelet's own threads are never targets. */
static __always_inline u8 first_flags(const void *task, const void *self)
{
	if (FIELD(u32, task, task_tgid) == FIELD(u32, self, task_tgid))
		return config.inverted_flags;
	if (config.all_tasks)
		return 0;

	u32 id = ids_of(task) >> (config.roots_are_threads ? 32 : 0);
	const u8 *root = bpf_map_lookup_elem(&roots, &id);
	const u8 *parent = flags_of(FIELD(u32, FIELD(void *, task, task_parent), task_pid));

	if (root)
		return *root;
	return config.inherit && parent ? *parent & PL_TASK_TARGET : 0;
}

/* An iterator over (meta, task), which probelet reads until it changes nothing more. */
HOOK int mark_existing(const u64 *arguments)
{
	const void *self = bpf_get_current_task_btf(), *task = (void *)arguments[1];

	if (!task)
		return 0;
	if (!state.namespace) {
		const void *pid = (void *)read_kernel(self, config.kernel.task_thread_pid, 8);

		state.namespace_level = read_kernel(pid, config.kernel.pid_level, 4);
		state.namespace = read_kernel(upid_of(pid, state.namespace_level), config.kernel.upid_namespace, 8);
	}

	u8 wanted = first_flags(task, self), *flags = flags_of(FIELD(u32, task, task_pid));

	if (flags && wanted & ~*flags) {
		*flags |= wanted;
		state.newly_marked++;
	}
	return 0;
}
