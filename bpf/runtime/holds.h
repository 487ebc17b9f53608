/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The kernel's side of hold_events(). Events are sent as always. Two marks tell the reader (src/live/holds/) where a
 * thread's outermost hold begins, and how it ends. Nesting is settled here, so that no lost mark can confuse it.
 *
 * @call is NULL, unless the script's holds begin at the entries of user functions and end at their returns. Then a
 * call's place on the stack shows that an exception or a longjmp has left an earlier one.
 */
#pragma once

/* A mark is no event, so one that finds no room is no part of the run's losses. */
static __noinline bool send_hold_mark(enum pl_hold_mark mark)
{
	u32 cpu = bpf_get_smp_processor_id();
	u64 ids = ids_of(bpf_get_current_task_btf()), time;
	struct pl_ticket ticket;
	struct pl_hold_record *record = NULL;

	/* The id 0 stands for many threads: the idle ones, and those outside the pid namespace. */
	if (ids)
		record = (void *)reserve(&ticket, cpu, sizeof(*record), &time);
	if (!record) {
		__sync_fetch_and_add(&state.lost_hold_marks, 1);
		return false;
	}
	record->header.word = record_header(PL_RECORD_HOLD, 0, sizeof(*record));
	record->mark = mark;
	record->origin = (struct pl_ring_sample_origin){ .task = ids, .time = time, .cpu = cpu };
	publish(&ticket);
	return true;
}

/* Another function may begin at the same place, because the hold's own has jumped to it. */
static __always_inline bool call_was_left(const struct pl_hold *hold, const struct pl_call_key *call, u64 exec_id)
{
	if (!hold->place)
		return false;
	if (hold->exec_id != exec_id)
		return true;
	return call && (call->place > hold->place || (call->place == hold->place && call->who == hold->who));
}

ROUTINE void begin_hold(void *holds, const struct pl_call_key *call)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pl_hold *hold = bpf_task_storage_get(holds, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	u64 exec_id = FIELD(u64, task, task_exec_id);

	if (!hold) {
		__sync_fetch_and_add(&state.lost_hold_marks, 1);
		return;
	}
	if (hold->depth && call_was_left(hold, call, exec_id)) {
		hold->depth = 0;
		send_hold_mark(PL_HOLD_UNENDED);
	}
	if (hold->depth) {
		hold->depth++;
		hold->depth_at_place += call && call->place == hold->place;
		return;
	}
	*hold = (struct pl_hold){ .exec_id = exec_id, .depth = 1, .end = PL_HOLD_DROP };
	if (call) {
		hold->place = call->place;
		hold->who = call->who;
		hold->depth_at_place = 1;
	}
	/* The end of the hold before may be lost as well, and the reader would take this one's end for it. */
	if (!send_hold_mark(PL_HOLD_BEGIN))
		hold->end = PL_HOLD_KEEP;
}

ROUTINE void end_hold(void *holds, const struct pl_call_key *call, u64 keeps)
{
	struct pl_hold *hold = bpf_task_storage_get(holds, bpf_get_current_task_btf(), NULL, 0);

	if (!hold || !hold->depth)
		return;
	if (keeps && hold->end == PL_HOLD_DROP)
		hold->end = PL_HOLD_KEEP;
	if (!call || !hold->place || call->place < hold->place) {
		if (hold->depth > hold->depth_at_place)
			hold->depth--;
	} else if (call->place == hold->place) {
		if (hold->depth > hold->depth_at_place)
			hold->end = PL_HOLD_UNENDED;
		hold->depth = --hold->depth_at_place;
	} else {
		hold->end = PL_HOLD_UNENDED;
		hold->depth = 0;
	}
	if (!hold->depth)
		send_hold_mark(hold->end);
}
