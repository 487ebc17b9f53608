/*
 * What runtime.bpf.c and user space agree on. Both come from one build, so unlike probelet/abi.h it may change freely.
 * docs/architecture.md explains the rings.
 */
#pragma once

/* A record that starts before a ring's end runs on into the slack, so none is ever split. */
#define PL_RING_SLACK (96 * 1024)
#define PL_MAX_RECORD_SIZE 65528
#define PL_MAX_RAW_SIZE 60000
#define PL_MAX_USER_STACK 28672
#define PL_MAX_USER_REGISTERS 33
#define PL_TID_LIMIT (4 * 1024 * 1024)
#define PL_CPU_LIMIT 8192
#define PL_MAX_FRAMES 127
/* How many tasks may be preempted inside one user probe on one CPU. */
#define PL_SCRATCH_SLOTS 8
/* For a kernel that preempts writers, and gives BPF no way to prevent it. All CPUs share them. */
#define PL_SPARE_RINGS 16
#define PL_SPARE_RING_SIZE (1024 * 1024)
#define PL_WAKE_UPS_PER_LAP 8

/* What the kernel's "syscalls" tracepoints keep of a string or buffer by default, and the room that it takes. */
#define PL_ARGUMENT_LIMIT 63
#define PL_ARGUMENT_ROOM (PL_ARGUMENT_LIMIT + sizeof("..."))

/* The ring's data follows. Positions count bytes, and wrap at 2^32. */
struct pl_ring_control {
	u64 head; /* the position reserved up to << 32, and a number that the reader changes at each poll */
	u64 lost;
	u32 committed; /* equals the head's position when no record is being written */
	u8 writers_line[108];
	u32 tail;
	u8 readers_line[124];
};

/* From a record's reservation to its commit. */
struct pl_ticket {
	struct pl_ring_control *ring;
	u32 position;
	u32 size;
};

enum pl_task_mark {
	PL_TASK_TARGET = 1,    /* where every task is a target, it marks probelet's own threads instead */
	PL_TASK_PENDING = 2,   /* a target from its exec on */
	PL_TASK_ANNOUNCED = 4, /* no target, but its name has been sent */
	PL_TASK_ROOT = 8,      /* a target in its own right, and not by descent */
};

#define PL_TASK_NAMED (PL_TASK_TARGET | PL_TASK_ROOT)

enum pl_admission {
	PL_ADMIT_ALWAYS,
	PL_ADMIT_BY_CPU,
	PL_ADMIT_BY_CPU_AND_TASK,
	PL_ADMIT_BY_CPU_AND_ROOT,
};

/* Offsets into the kernel's structs. */
struct pl_kernel_layout {
	u32 task_pid, task_tgid, task_parent, task_leader, task_thread_pid, task_exec_id, task_memory;
	u32 pid_level, pid_numbers, upid_size, upid_number, upid_namespace;
	u32 task_abi_word, compat_mask;
	u32 registers_syscall, registers_ip, registers_sp;
	u32 register_count;
	u32 registers[PL_MAX_USER_REGISTERS]; /* in the order of a sample */
	/* In the records of task:task_newtask and sched:sched_process_exec. */
	u32 new_task_id, new_task_flags, exec_old_id;
};

struct pl_runtime_config {
	struct pl_kernel_layout kernel;
	u32 ring_size;
	u32 ring_count;
	u32 wake_up_step; /* the reader is woken each time a ring's head passes a multiple of this power of two */
	u8 has_spare_rings;
	u8 all_tasks;
	u8 roots_are_threads;
	u8 inherit;
	u8 in_namespace;
	u8 narrow_cpus;
	u8 cpus[PL_CPU_LIMIT / 8];
};

/* Shared with user space. */
struct pl_runtime_state {
	u32 admitted; /* the marks that make a task a target; 0 while the run is off */
	u32 stopped;
	u64 namespace;
	u32 namespace_level;
	u32 newly_marked;
	u64 snapshots;
	u64 snapshot_time;
	u64 unstored_stacks;
	u64 unread_arguments, cut_arguments;
};

/* It starts as in a sample with PERF_SAMPLE_CALLCHAIN. */
struct pl_callchain {
	u64 count;
	u64 entries[2 * (1 + PL_MAX_FRAMES)];
	u64 link_register; /* on arm64, or 0. Only the reader can tell whether it holds a caller that the entries lack
			    */
};

/* A typed raw record starts with a tracepoint's common fields, and padding that aligns what follows. */
#define PL_RAW_HEADER_SIZE 12
/* The sample id that is passed to the runtime has more in its top bits, which the record does not get. */
#define PL_ID_BITS 49
#define PL_ID_UNTYPED (1ULL << 63)
#define PL_ID_WITH_IP (1ULL << 62)
#define PL_ID_WITH_USER_STACK(size) ((u64)(size) / 8 << PL_ID_BITS)
#define PL_USER_STACK_OF_ID(id) ((id) % PL_ID_WITH_IP >> PL_ID_BITS << 3)

#define PL_HIST_BUCKETS 66 /* negative values, 0, and each power of two */

/* All zero is an empty one, which is why the extremes are kept as the largest of two unsigned mappings. */
struct pl_stats {
	u64 count;
	u64 sum_low, sum_high;
	u64 highest; /* value ^ 1 << 63 */
	u64 lowest;  /* the complement of that */
};

#define PL_TIMER_DEPTH 16

struct pl_timer {
	u64 next;
	u64 starts[PL_TIMER_DEPTH];
};
