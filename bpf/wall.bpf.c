/*
 * The kernel side of "record --wall": an event for each change of a target thread's state. An event has the ids of the
 * thread that changes, whichever task is current. src/stream/thread_states.c reads them.
 */
#include <probelet.h>
#include <probelet/names.h>

#include "wall_events.h"
#include "wall_kernel.h"

#define INLINE static inline __attribute__((always_inline))

/* An event shows these enumerators by their lower-case names. */
#define SHOWN(upper, lower) pl_named__##lower,

enum wait_reason {
	PL_WAIT_REASONS(SHOWN)
};
enum waker_kind {
	PL_WAKER_KINDS(SHOWN)
};
enum scope {
	PL_WALL_SCOPES(SHOWN)
};

/* The recording covers the time between these two, which belong to no thread. */
EVENT(begin) {
	enum scope scope;
};

EVENT(end) {
};

EVENT(run) {
};

/*
 * These two have the thread's stack. The kernel's count of its time on a CPU tells the reader when it got one, if that
 * event is missing.
 */
EVENT(block) {
	as_duration cpu_time;
	enum wait_reason reason;
};

EVENT(preempt) {
	as_duration cpu_time;
};

EVENT(wake) {
	enum waker_kind by;
	s32 waker_pid;
	s32 waker_tid;
	char waker_comm[16];
};

EVENT(exit) {
	as_duration cpu_time;
};

/* The thread has ended its process, so the other threads now exit because of it. This is no change of state. */
EVENT(quit) {
};

#define LINE_SIZE 512

/* For the timeline. This is no change of state either. */
EVENT(exec) {
	STRING(line, LINE_SIZE + sizeof("..."));
};

#define present_ids_of(task) PL__CALL(u64, PL_CALL_IDS_OF, 0, const void *)(task)
#define submit_for(ids, name, event) \
	PL__CALL(void, PL_CALL_SUBMIT_FOR, pl_number__##name, const struct name *, u64)(event, ids)
#define emit_for(ids, name, ...) submit_for(ids, name, (&(struct name){ __VA_ARGS__ }))

struct thread {
	u64 ids;
	u32 kernel_tid;
	char comm[16];
};

/*
 * A wake-up from an interrupt is not the work of the task that the interrupt landed on. Many kernels hide their own
 * count of interrupts from BPF, so the probes below keep track. They set flags, because a count would never recover
 * from a hit that was missed.
 */
struct cpu {
	bool in_handler, in_timer, in_soft_interrupt;
	u32 soft_interrupt;
	struct thread sender; /* of a local packet that this CPU has yet to deliver; its kernel_tid is 0 for none */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct cpu);
} cpus SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct pl_wall_setup);
} setup SEC(".maps");

/*
 * The ids of the threads that are exiting, by the kernel's. In a pid namespace a thread loses its own before it wakes
 * the parent, and before its last switch.
 */
HASH(_last_ids, int, u64, 16384);

INLINE u64 ids_of(const struct task_struct *task)
{
	u64 ids = present_ids_of(task);
	int tid = task->pid;
	const u64 *last = ids >> 32 ? NULL : bpf_map_lookup_elem(&_last_ids, &tid);

	return last ? *last : ids;
}

INLINE struct cpu *this_cpu(void)
{
	return bpf_map_lookup_elem(&cpus, &(u32){ 0 });
}

#define SET_ON_THIS_CPU(member, value)        \
	({                                    \
		struct cpu *cpu = this_cpu(); \
		if (cpu)                      \
			cpu->member = value;  \
	})

/* Task 0 is each CPU's idle loop. */
INLINE bool is_followed(u32 tid)
{
	return tid && is_target(tid);
}

INLINE void describe_current(struct thread *thread)
{
	const struct task_struct *task = bpf_get_current_task_btf();

	thread->ids = ids_of(task);
	thread->kernel_tid = task->pid;
	bpf_get_current_comm(thread->comm, sizeof(thread->comm));
}

BEGIN()
{
	const struct pl_wall_setup *all = bpf_map_lookup_elem(&setup, &(u32){ 0 });

	if (all)
		emit_for(0, begin, all->scope);
}

END()
{
	emit_for(0, end);
}

/* Why a thread blocks */

/* The type bits of an open file's mode; 0 for a file without a type, such as an eventfd. */
INLINE u32 type_of_descriptor(const struct task_struct *task, u32 descriptor)
{
	const struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct file **files = BPF_CORE_READ(table, fd), *file = NULL;

	if (descriptor >= BPF_CORE_READ(table, max_fds))
		return 0;
	bpf_probe_read_kernel(&file, sizeof(file), files + descriptor);
	return BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT;
}

INLINE u32 reason_of_descriptor(struct task_struct *task, bool is_compat)
{
	const struct pt_regs *registers = (void *)bpf_task_pt_regs(task);
	u32 descriptor = 0;

	bpf_probe_read_kernel(&descriptor, sizeof(descriptor), PL__ARCH_FIRST_OF_SYSCALL(registers, is_compat));
	switch (type_of_descriptor(task, descriptor)) {
	case S_IFIFO:
		return PL_WAIT_PIPE;
	case S_IFSOCK:
		return PL_WAIT_SOCKET;
	case S_IFCHR:
		return PL_WAIT_DEVICE;
	case S_IFREG:
	case S_IFDIR:
	case S_IFBLK:
		return task->__state & TASK_UNINTERRUPTIBLE ? PL_WAIT_DISK : PL_WAIT_OTHER;
	default:
		return PL_WAIT_OTHER;
	}
}

/* For the current task. */
INLINE u32 reason_of(struct task_struct *task)
{
	const struct pl_wall_setup *all = bpf_map_lookup_elem(&setup, &(u32){ 0 });
	u32 call = current_syscall();
	bool is_compat = call >> 31;
	u64 number = call & 0x7fffffff;

	if (task->__state & (TASK_STOPPED | TASK_TRACED))
		return PL_WAIT_STOPPED;
	if (BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait))
		return PL_WAIT_DISK;
	/* A kernel thread, and a thread in a page fault, are in no call. */
	if (!all || !task->mm || number >= PL_WALL_CALLS)
		return PL_WAIT_OTHER;
	asm volatile("" : "+r"(number));

	u32 reason = all->reasons[is_compat][number % PL_WALL_CALLS];

	return reason == PL_WAIT_BY_DESCRIPTOR ? reason_of_descriptor(task, is_compat) : reason;
}

/* Changes of state */

INLINE void send_exit(const struct task_struct *task, u64 cpu_time)
{
	int tid = task->pid;

	emit_for(ids_of(task), exit, cpu_time);
	bpf_map_delete_elem(&_last_ids, &tid);
}

ANY_TASK RAW_TRACEPOINT(sched_switch, bool is_preempted, struct task_struct *previous, struct task_struct *next)
{
	struct cpu *cpu = this_cpu();

	if (cpu)
		cpu->in_handler = cpu->in_timer = cpu->in_soft_interrupt = false;
	if (is_followed(previous->pid)) {
		u64 cpu_time = previous->se.sum_exec_runtime;

		if (previous->__state & TASK_DEAD)
			send_exit(previous, cpu_time);
		else if (is_preempted || previous->__state == TASK_RUNNING)
			emit(preempt, cpu_time);
		else
			emit(block, cpu_time, reason_of(previous));
	}
	if (is_followed(next->pid))
		emit_for(ids_of(next), run);
}

INLINE void send_command_line(const struct task_struct *task)
{
	struct exec *event = scratch(exec);
	u64 start = BPF_CORE_READ(task, mm, arg_start);
	u64 length = BPF_CORE_READ(task, mm, arg_end) - start - 1;

	if (length > LINE_SIZE) {
		length = LINE_SIZE;
		__builtin_memcpy(event->line + LINE_SIZE, "...", 3);
	}
	bpf_probe_read_user(event->line, length, (void *)start);
	/* The arguments lie end to end, with a NUL after each. A branch for each byte is too much for some verifiers.
	 */
	for (u64 i = 0; i < length; i++) {
		u64 below = (u64)(u8)event->line[i] - 1;

		barrier_var(below);
		event->line[i] |= below >> 8 & ' ';
	}
	submit(exec, event);
}

/* A command becomes a target here, while it runs. */
RAW_TRACEPOINT(sched_process_exec, struct task_struct *task)
{
	emit_for(ids_of(task), run);
	send_command_line(task);
}

RAW_TRACEPOINT(sched_process_exit, struct task_struct *task)
{
	u64 ids = present_ids_of(task);
	int tid = task->pid;

	if (ids >> 32 && ids >> 32 != (u32)tid)
		bpf_map_update_elem(&_last_ids, &tid, &ids, BPF_ANY);
	if (!(task->flags & PF_SIGNALED) && BPF_CORE_READ(task, signal, flags) & SIGNAL_GROUP_EXIT)
		emit_for(ids, quit);
}

INLINE void send_wake(const struct task_struct *task, u32 kind, const struct thread *waker)
{
	struct wake wake = { kind, waker->ids, waker->ids >> 32 };

	__builtin_memcpy(wake.waker_comm, waker->comm, sizeof(wake.waker_comm));
	submit_for(ids_of(task), wake, &wake);
}

/* Unlike sched_wakeup, this always fires on the waker's CPU. */
ANY_TASK RAW_TRACEPOINT(sched_waking, struct task_struct *task)
{
	const struct cpu *cpu = this_cpu();
	struct thread waker = {};
	u32 kind = PL_WAKER_INTERRUPT;

	if (!cpu || !is_followed(task->pid))
		return;
	if (cpu->in_timer) {
		kind = PL_WAKER_TIMER;
	} else if (cpu->in_handler) {
		kind = PL_WAKER_INTERRUPT;
	} else if (!cpu->in_soft_interrupt) {
		describe_current(&waker);
	} else if (cpu->soft_interrupt == NET_RX_SOFTIRQ) {
		kind = PL_WAKER_NETWORK;
		if (cpu->sender.kernel_tid)
			waker = cpu->sender;
	} else if (cpu->soft_interrupt == TIMER_SOFTIRQ) {
		kind = PL_WAKER_TIMER;
	}
	if (waker.kernel_tid)
		kind = is_target(waker.kernel_tid) ? PL_WAKER_TARGET : PL_WAKER_OUTSIDER;
	else
		waker = (struct thread){};
	send_wake(task, kind, &waker);
}

ANY_TASK RAW_TRACEPOINT(sched_wakeup_new, struct task_struct *task)
{
	struct thread parent = {};

	if (!is_followed(task->pid))
		return;
	describe_current(&parent);
	send_wake(task, PL_WAKER_FORK, &parent);
}

/* What each CPU is busy with */

/* Loopback and veth queue a packet here, and a soft interrupt then delivers it on the sender's behalf. */
ANY_TASK RAW_TRACEPOINT(netif_rx)
{
	struct cpu *cpu = this_cpu();

	if (cpu && !cpu->in_handler && !cpu->in_timer && !cpu->in_soft_interrupt)
		describe_current(&cpu->sender);
}

ANY_TASK RAW_TRACEPOINT(softirq_entry, u32 number)
{
	struct cpu *cpu = this_cpu();

	if (!cpu)
		return;
	cpu->soft_interrupt = number;
	cpu->in_soft_interrupt = true;
}

ANY_TASK RAW_TRACEPOINT(softirq_exit, u32 number)
{
	struct cpu *cpu = this_cpu();

	if (!cpu)
		return;
	cpu->in_soft_interrupt = false;
	if (number == NET_RX_SOFTIRQ)
		cpu->sender.kernel_tid = 0;
}

ANY_TASK RAW_TRACEPOINT(hrtimer_expire_entry)
{
	SET_ON_THIS_CPU(in_timer, true);
}

ANY_TASK RAW_TRACEPOINT(hrtimer_expire_exit)
{
	SET_ON_THIS_CPU(in_timer, false);
}

#define FOLLOW_HANDLER(name, ...)                         \
	__VA_ARGS__ ANY_TASK RAW_TRACEPOINT(name##_entry) \
	{                                                 \
		SET_ON_THIS_CPU(in_handler, true);        \
	}                                                 \
	__VA_ARGS__ ANY_TASK RAW_TRACEPOINT(name##_exit)  \
	{                                                 \
		SET_ON_THIS_CPU(in_handler, false);       \
	}

FOLLOW_HANDLER(irq_handler)
/* On x86-64, what one CPU asks of another or of itself does not pass through that one. */
FOLLOW_HANDLER(call_function_single, OPTIONAL)
FOLLOW_HANDLER(irq_work, OPTIONAL)
