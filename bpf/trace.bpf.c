/* The kernel side of "probelet trace". */
#include <probelet.h>

#include "trace_capture.h"
#include "trace_signals.h"

#define ERESTART_RESTARTBLOCK 516
#define HELD_SIZE 768
#define COUNT_ROWS 65536
#define THREAD_ROWS 50000 /* the rest are for each CPU, and take the calls that come after these are used up */

PARAM(bool, failures_only, false, "Only the calls that fail");
PARAM(u64, min_duration, 0, "Only the calls that take this many nanoseconds");
PARAM(bool, count_only, false, "Count the calls, and send no event");
PARAM(bool, some_cpus, false, "The probes run on only some of the CPUs");

/* An entry and its exit have the same sequence number. Those without data go straight into the ring. */
EVENT(sys_enter) {
	as_hex args[PL_TRACE_ARGS];
	u32 sequence;
	s32 number;
	u32 abi;
};

EVENT(sys_exit) {
	s64 result;
	u32 sequence;
	s32 number;
	u32 abi;
};

EVENT(sys_enter_data) {
	as_hex args[PL_TRACE_ARGS];
	u32 sequence;
	s32 number;
	u32 abi;
	BYTES(data, DATA_SIZE);
};

EVENT(sys_exit_data) {
	s64 result;
	u32 sequence;
	s32 number;
	u32 abi;
	BYTES(data, DATA_SIZE);
};

/* A whole call, sent at its exit. @start is 0 when its entry was not seen. */
EVENT(syscall) {
	as_hex args[PL_TRACE_ARGS];
	u64 start;
	s64 result;
	u32 sequence;
	s32 number;
	u32 abi;
	BYTES(data, DATA_SIZE);
};

/* Whole calls come in the order of their exits. This gives a time before all their entries. */
EVENT(trace_begin) {
	u64 min_duration;
	bool failures_only;
};

EVENT(signal) {
	s32 number;
	s32 code;
	as_hex origin; /* an address, or a pid and a uid */
	s32 status;
};

EVENT(task_exit) {
	u32 status; /* as wait() gives it */
};

/* The event of type @name whose data is that of @work. */
#define EVENT_IN(work, name) ((struct name *)((u8 *)&(work)->length - __builtin_offsetof(struct name, data)))
_Static_assert(__builtin_offsetof(struct syscall, data) == sizeof(((struct work *)0)->head), "the head is too small");

struct thread {
	struct request request;
	u64 start;
	u64 migrations;
	u64 exec_id; /* at the entry of an exec */
	u32 sequence;
	s32 number;
	u8 is_compat;
	bool in_call;
	bool is_paired; /* at an exit: its entry was seen */
	u8 again;	/* the slots to capture once more at the exit */
	u32 held_length;
	u8 held[HELD_SIZE]; /* the entry's data, while it is not known whether the call is wanted */
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread);
} threads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct pl_trace_setup);
} setup SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, PL_TRACE_MAX_OPERATIONS);
	__type(key, struct pl_trace_operation);
	__type(value, struct pl_trace_plan);
} operations SEC(".maps");

/* One for entries and one for exits, since either program may be preempted by the other. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 2);
	__type(key, u32);
	__type(value, struct work);
} works SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, COUNT_ROWS);
	__type(key, struct pl_trace_count_key);
	__type(value, struct pl_trace_count);
} counts SEC(".maps");

INLINE bool holds_back(void)
{
	return failures_only || min_duration;
}

INLINE struct thread *current_thread(void)
{
	return bpf_task_storage_get(&threads, bpf_get_current_task_btf(), NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

INLINE void choose_plan(const struct pl_trace_setup *all, struct thread *thread)
{
	struct pl_trace_plan *plan = &thread->request.plan;

	*plan = all->plans[FRESH(thread->is_compat) & 1][at_most((u32)FRESH(thread->number), PL_TRACE_NUMBERS)];
	if (!plan->operation_mask)
		return;

	u32 operation = thread->request.values[plan->operation_slot % (PL_TRACE_SLOTS + 1)] & plan->operation_mask;
	const struct pl_trace_plan *special = bpf_map_lookup_elem(
		&operations, &(struct pl_trace_operation){ thread->is_compat, thread->number, operation });

	if (special)
		*plan = *special;
}

INLINE u32 abi_of(const struct pl_trace_setup *all, const struct thread *thread)
{
	return all->abis[FRESH(thread->is_compat) & 1];
}

#define IDENTIFY(event, all, thread) \
	((event)->sequence = (thread)->sequence, (event)->number = (thread)->number, (event)->abi = abi_of(all, thread))

INLINE void remember(const struct pl_trace_setup *all, struct thread *thread, const struct pl_system_call *call)
{
	__builtin_memcpy(thread->request.values, call->args, sizeof(call->args));
	thread->number = call->number;
	thread->is_compat = call->is_compat;
	thread->start = 0;
	thread->again = 0;
	thread->held_length = 0;
	choose_plan(all, thread);
	/* A random start tells apart threads that share an id: a reused one, or 0 from outside the pid namespace. */
	if (!thread->sequence++)
		thread->sequence = bpf_get_prandom_u32() | 1;
}

INLINE struct work *start_work(u32 index, const struct thread *thread)
{
	struct work *work = bpf_map_lookup_elem(&works, &index);

	if (work) {
		work->length = 0;
		work->unreadable = 0;
		work->word_size = 8 >> thread->is_compat;
	}
	return work;
}

INLINE struct pl_trace_count *count_row(struct pl_trace_setup *all, const struct pl_trace_count_key *key, u64 limit)
{
	struct pl_trace_count *row = bpf_map_lookup_elem(&counts, key);

	if (row || all->count_rows >= limit)
		return row;
	__sync_fetch_and_add(&all->count_rows, 1);
	bpf_map_update_elem(&counts, key, &(struct pl_trace_count){ 0 }, BPF_NOEXIST);
	return bpf_map_lookup_elem(&counts, key);
}

/* Only one thread, or one CPU, writes a row. @duration is negative when there is none. */
INLINE void count_call(struct pl_trace_setup *all, const struct thread *thread, bool failed, s64 duration)
{
	struct pl_trace_count_key key = { current_tid(), abi_of(all, thread), thread->number };
	struct pl_trace_count *row = key.tid ? count_row(all, &key, THREAD_ROWS) : NULL;

	if (!row) {
		key.tid = ~bpf_get_smp_processor_id();
		row = count_row(all, &key, COUNT_ROWS);
	}
	if (!row) {
		__sync_fetch_and_add(&all->missed, 1);
		return;
	}
	row->calls++;
	row->errors += failed;
	if (duration >= 0)
		pl_trace_count_duration(row, duration);
}

INLINE void hold_back(struct thread *thread, struct work *work, const struct pl_trace_plan *plan)
{
	if (work->length > HELD_SIZE) {
		thread->again = plan->at_entry;
	} else if (work->length) {
		thread->held_length = work->length;
		bpf_probe_read_kernel(thread->held, at_most(work->length, HELD_SIZE), work->bytes);
	}
}

INLINE void send_bare_entry(const struct pl_trace_setup *all, const struct thread *thread)
{
	const u64 *args = thread->request.values;

	emit(sys_enter, { args[0], args[1], args[2], args[3], args[4], args[5] }, thread->sequence, thread->number,
	     abi_of(all, thread));
}

INLINE void capture_entry(struct pl_trace_setup *all, struct thread *thread, const struct pl_trace_plan *plan)
{
	struct work *work = start_work(0, thread);

	if (!work)
		return;
	capture(work, &thread->request, plan->at_entry);
	thread->again = FRESH(work->unreadable);
	if (holds_back())
		return hold_back(thread, work, plan);

	struct sys_enter_data *event = EVENT_IN(work, sys_enter_data);

	__builtin_memcpy(event->args, thread->request.values, sizeof(event->args));
	IDENTIFY(event, all, thread);
	submit(sys_enter_data, event);
}

PL__EVERY_SYSCALL_ENTER()
{
	struct pl_trace_setup *all = bpf_map_lookup_elem(&setup, &(u32){ 0 });
	struct thread *thread = current_thread();

	if (!all || !thread)
		return;
	remember(all, thread, call);

	const struct pl_trace_plan *plan = &thread->request.plan;

	thread->in_call = !(plan->flags & PL_PLAN_NEVER_RETURNS);
	if (plan->flags & PL_PLAN_EXECS)
		thread->exec_id = bpf_get_current_task_btf()->self_exec_id;
	if (!(plan->flags & PL_PLAN_SELECTED) || (holds_back() && !thread->in_call))
		return;
	if (some_cpus)
		thread->migrations = bpf_get_current_task_btf()->se.nr_migrations;
	if (plan->room_count && !count_only)
		note_rooms(&thread->request, true);
	if (count_only) {
		if (!thread->in_call)
			count_call(all, thread, false, -1);
	} else if (plan->at_entry) {
		capture_entry(all, thread, plan);
	} else if (!holds_back()) {
		send_bare_entry(all, thread);
	}
	if (holds_back() && !count_only && !all->has_begun) {
		emit(trace_begin, .min_duration = min_duration, .failures_only = failures_only);
		all->has_begun = true;
	}
	if (holds_back() || count_only)
		thread->start = bpf_ktime_get_ns();
}

/* The kernel keeps a call's arguments until it returns. */
INLINE bool has_same_arguments(const struct thread *thread, const struct pl_system_call *call)
{
	u64 difference = 0;

	for (int i = 0; i < PL_TRACE_ARGS; i++)
		difference |= thread->request.values[i] ^ call->args[i];
	return !difference;
}

/* Whether the call that @thread last entered is the one that now returns. */
INLINE bool saw_entry(const struct thread *thread, const struct pl_system_call *call)
{
	/* A thread that left the traced CPUs and came back may have made other calls meanwhile. */
	if (!thread->in_call || (some_cpus && bpf_get_current_task_btf()->se.nr_migrations - thread->migrations > 1))
		return false;
	/* Any exec that gets as far as a new program returns as execve, with that program's ABI and registers. */
	if (thread->request.plan.flags & PL_PLAN_EXECS && bpf_get_current_task_btf()->self_exec_id != thread->exec_id)
		return call->ret <= 0;
	if (thread->request.plan.flags & PL_PLAN_LOSES_NUMBER && (s32)call->number == -1)
		return true;
	/* Where the kernel skipped an exit and the next entry, these differ. */
	return thread->number == (s32)call->number && has_same_arguments(thread, call);
}

INLINE void capture_at_exit(struct work *work, const struct pl_trace_plan *plan, struct thread *thread, u32 slots)
{
	s64 result = thread->request.values[PL_TRACE_RESULT_SLOT];

	if (holds_back() && thread->held_length) {
		work->length = thread->held_length;
		bpf_probe_read_kernel(work->bytes, at_most(thread->held_length, HELD_SIZE), thread->held);
	}
	if (!slots)
		return;
	if (plan->flags & PL_PLAN_EXECS && !result)
		capture_after_exec(work, &thread->request, slots);
	else
		capture(work, &thread->request, slots);
}

INLINE void send_exit(const struct pl_trace_setup *all, struct thread *thread, const struct pl_trace_plan *plan,
		      s64 result)
{
	u32 slots = thread->again;

	if (!pl_trace_is_error(result))
		slots |= plan->at_success | (result > 0 ? plan->at_positive : 0);
	else if (result == -ERESTART_RESTARTBLOCK)
		slots |= plan->at_interrupt;
	if (!slots && FRESH(thread->is_paired) && !holds_back()) {
		emit(sys_exit, result, thread->sequence, thread->number, abi_of(all, thread));
		return;
	}

	struct work *work = start_work(1, thread);

	if (!work)
		return;
	FRESH(thread->request.values[PL_TRACE_RESULT_SLOT]) = result;
	capture_at_exit(work, plan, thread, slots);
	if (FRESH(thread->is_paired) && !holds_back()) {
		struct sys_exit_data *event = EVENT_IN(work, sys_exit_data);

		event->result = FRESH(thread->request.values[PL_TRACE_RESULT_SLOT]);
		IDENTIFY(event, all, thread);
		submit(sys_exit_data, event);
	} else {
		struct syscall *event = EVENT_IN(work, syscall);

		__builtin_memcpy(event->args, thread->request.values, sizeof(event->args));
		event->start = thread->start;
		event->result = FRESH(thread->request.values[PL_TRACE_RESULT_SLOT]);
		IDENTIFY(event, all, thread);
		submit(syscall, event);
	}
}

PL__EVERY_SYSCALL_EXIT()
{
	struct pl_trace_setup *all = bpf_map_lookup_elem(&setup, &(u32){ 0 });
	struct thread *thread = current_thread();
	s64 result = call->ret;

	if (!all)
		return;
	if (!thread) {
		__sync_fetch_and_add(&all->missed, 1);
		return;
	}
	/* The way back from a signal handler, or from a return probe, has no number. */
	if (!thread->in_call && (s32)call->number == -1)
		return;
	if (!saw_entry(thread, call)) {
		remember(all, thread, call);
		thread->in_call = false;
		thread->again = thread->request.plan.at_entry;
		note_rooms(&thread->request, false);
	}

	const struct pl_trace_plan *plan = &thread->request.plan;

	thread->is_paired = thread->in_call;
	thread->in_call = false;
	/* A new task starts with a return from its parent's call. */
	if (!(plan->flags & PL_PLAN_SELECTED) || (!FRESH(thread->is_paired) && plan->flags & PL_PLAN_FORKS && !result))
		return;
	if (failures_only && !pl_trace_is_error(result))
		return;
	if (min_duration || count_only) {
		s64 duration = thread->start ? (s64)(bpf_ktime_get_ns() - thread->start) : -1;

		if (min_duration && duration < (s64)min_duration)
			return;
		if (count_only)
			return count_call(all, thread, pl_trace_is_error(result), duration);
	}
	send_exit(all, thread, plan, result);
}

RAW_TRACEPOINT(signal_deliver, int number, u64 info)
{
	struct signal_info copy;

	if (holds_back() || count_only)
		return;
	info = info ?: find_fatal_signal();
	if (info && !bpf_probe_read_kernel(&copy, sizeof(copy), (void *)info))
		emit(signal, .number = copy.number, .code = copy.code, .origin = copy.origin, .status = copy.status);
}

RAW_TRACEPOINT(sched_process_exit)
{
	if (!holds_back() && !count_only)
		emit(task_exit, .status = bpf_get_current_task_btf()->exit_code);
}
