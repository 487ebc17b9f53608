/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Runs a plan of steps.h. All its state is in map memory, whose contents the verifier does not follow, so one pass over
 * one step verifies any plan. Steps only ever skip forward.
 */
#pragma once

#include "steps.h"

#define EFAULT 14
#define CUT_MARK "..."
#define PAGE_MASK_AT_LEAST 4095

/* A page that the program has not touched yet, such as one with a string constant, needs a fault. That may sleep. */
static __always_inline long read_memory(void *to, u64 size, u64 from, bool in_kernel, bool may_sleep)
{
	if (in_kernel && !bpf_probe_read_kernel(to, size, (void *)from))
		return 0;
	from = PL__ARCH_UNTAGGED(from);
	if (!bpf_probe_read_user(to, size, (void *)from))
		return 0;
	return may_sleep ? bpf_copy_from_user(to, size, (void *)from) : -EFAULT;
}

/* The verifier may know @address for a pointer, and allow no arithmetic on it. A helper's copy is a number. */
static __always_inline u64 start_of_next_page(u64 address)
{
	u64 number = 0;

	bpf_probe_read_kernel(&number, sizeof(number), &address);
	return (number | PAGE_MASK_AT_LEAST) + 1;
}

/* Returns the size with the NUL. Older kernels answer 0 for an empty user string. */
static __always_inline long read_string(char *to, u64 size, u64 from, bool in_kernel, bool may_sleep)
{
	long length = in_kernel ? bpf_probe_read_kernel_str(to, size, (void *)from) : -EFAULT;

	if (length >= 0)
		return length;
	from = PL__ARCH_UNTAGGED(from);
	length = bpf_probe_read_user_str(to, size, (void *)from);
	if (length >= 0 || !may_sleep || bpf_copy_from_user(to, 1, (void *)from))
		return length ?: 1;
	length = bpf_probe_read_user_str(to, size, (void *)from);
	/* If it still fails, the string runs on into the next page. */
	if (length < 0 && !bpf_copy_from_user(to, 1, (void *)start_of_next_page(from)))
		length = bpf_probe_read_user_str(to, size, (void *)from);
	return length ?: 1;
}

static __always_inline u8 *buffer_at(struct pl_capture *capture, u64 offset)
{
	offset &= PL_CAPTURE_SIZE - 1;
	barrier_var(offset);
	return capture->buffer + offset;
}

static __always_inline u64 bounded_size(u64 size)
{
	barrier_var(size);
	size &= PL_STEP_MAX_SIZE - 1;
	barrier_var(size);
	return size;
}

static __always_inline enum pl_state append_text(struct pl_capture *capture, u64 address, u64 count, bool may_sleep)
{
	const struct pl_step *step = &capture->step;
	u64 left = PL_CAPTURE_WORK - capture->size, most = step->size, size;
	char *text = (char *)buffer_at(capture, capture->size);

	if (left < 2 * sizeof(CUT_MARK))
		return PL_STATE_TOO_LARGE;
	if (most > left - sizeof(CUT_MARK))
		most = left - sizeof(CUT_MARK);
	if (step->kind == PL_STEP_TEXT) {
		/* One byte more than is kept tells whether the text goes on. */
		long read = read_string(text, bounded_size(most + 2), address, step->in_kernel, may_sleep);

		if (read < 0)
			return PL_STATE_UNREADABLE;
		count = read - 1;
	}
	size = count < most ? count : most;
	if (step->kind == PL_STEP_COUNTED_TEXT && size &&
	    read_memory(text, bounded_size(size), address, step->in_kernel, may_sleep))
		return PL_STATE_UNREADABLE;
	text += bounded_size(size);
	*text = '\0';
	if (count > most) {
		__builtin_memcpy(text, CUT_MARK, sizeof(CUT_MARK));
		size += sizeof(CUT_MARK) - 1;
	}
	*(u32 *)buffer_at(capture, step->to) = (size + 1) << 16 | capture->size;
	capture->size += size + 1;
	return PL_STATE_PRESENT;
}

/* PL_STATE_PRESENT to go on with the next step; PL_STATE_ABSENT to skip, and any other to skip and say why. */
static __always_inline enum pl_state take_step(struct pl_capture *capture, bool may_sleep)
{
	const struct pl_step *step = &capture->step;
	u64 *slot = &capture->slots[step->slot % PL_CAPTURE_SLOTS];
	u64 from = capture->slots[step->from % PL_CAPTURE_SLOTS], number = step->number;
	void *to = buffer_at(capture, step->to);

	switch (step->kind) {
	case PL_STEP_SET:
		*slot = number;
		break;
	case PL_STEP_ADD_REGISTER:
		*slot += capture->registers[step->from % PL_CAPTURE_REGISTERS] * number;
		break;
	case PL_STEP_ADD_THREAD:
		*slot += read_kernel((void *)bpf_get_current_task(), number, sizeof(u64));
		break;
	case PL_STEP_ADD:
		*slot += from * number;
		break;
	case PL_STEP_DIVIDE:
		*slot /= number;
		break;
	case PL_STEP_ADD_NUMBER:
		*slot += number;
		break;
	case PL_STEP_EXTEND:
		*slot <<= 64 - step->size;
		*slot = number ? (u64)((s64)*slot >> (64 - step->size)) : *slot >> (64 - step->size);
		break;
	case PL_STEP_FIND_WORK:
		*slot = (u64)to;
		break;
	case PL_STEP_STORE:
		*(u64 *)to = *slot;
		break;
	case PL_STEP_MARK:
		*(u8 *)to = number;
		break;
	case PL_STEP_LOAD:
		*slot = 0;
		to = slot;
		/* fall through */
	case PL_STEP_COPY:
		if (read_memory(to, bounded_size(step->size), from + number, step->in_kernel, may_sleep))
			return PL_STATE_UNREADABLE;
		break;
	case PL_STEP_TEXT:
	case PL_STEP_COUNTED_TEXT:
		return append_text(capture, from + number, *slot, may_sleep);
	case PL_STEP_SKIP_IF_NULL:
		return *slot ? PL_STATE_PRESENT : PL_STATE_NULL;
	case PL_STEP_SKIP_IF_EQUAL:
		return *slot == number ? PL_STATE_ABSENT : PL_STATE_PRESENT;
	case PL_STEP_SKIP_UNLESS_EQUAL:
		return *slot == number ? PL_STATE_PRESENT : PL_STATE_ABSENT;
	case PL_STEP_SKIP_UNLESS_ABOVE:
		return *slot > number ? PL_STATE_PRESENT : PL_STATE_ABSENT;
	}
	return PL_STATE_PRESENT;
}

static __always_inline long run_step(struct pl_capture *capture, bool may_sleep)
{
	const struct pl_step *step = &capture->step;

	bpf_probe_read_kernel(&capture->step, sizeof(*step), (struct pl_step *)capture->steps + capture->next++);

	enum pl_state state = take_step(capture, may_sleep);

	if (state != PL_STATE_PRESENT)
		capture->next = step->next;
	if (state > PL_STATE_PRESENT && step->state)
		*buffer_at(capture, step->state) = state;
	else if (state > PL_STATE_PRESENT)
		capture->is_lost = true;
	return capture->is_lost || capture->next >= capture->count;
}

static long run_step_awake(u32 index, struct pl_capture **capture)
{
	return run_step(*capture, false) ? 1 : 0;
}

static long run_step_or_sleep(u32 index, struct pl_capture **capture)
{
	return run_step(*capture, true) ? 1 : 0;
}

static __always_inline void start_plan(struct pl_capture *capture, const void *context, u32 context_size,
				       const struct pl_plan_head *plan)
{
	capture->steps = (u64)plan;
	barrier();
	capture->steps += plan->first_step;
	capture->next = capture->is_lost = 0;
	capture->count = plan->step_count;
	capture->size = plan->size;
	bpf_probe_read_kernel(capture->registers, context_size, context);
	/* A read from NULL clears its destination. */
	bpf_probe_read_kernel(capture->buffer, plan->size & (PL_CAPTURE_SIZE - 1), NULL);
}

/* These leave the record in the buffer. */
ROUTINE void run_plan(struct pl_capture *capture, const void *context, u32 context_size,
		      const struct pl_plan_head *plan)
{
	start_plan(capture, context, context_size, plan);
	bpf_loop(plan->step_count, run_step_awake, &capture, 0);
}

ROUTINE void run_plan_or_sleep(struct pl_capture *capture, const void *context, u32 context_size,
			       const struct pl_plan_head *plan)
{
	start_plan(capture, context, context_size, plan);
	bpf_loop(plan->step_count, run_step_or_sleep, &capture, 0);
}
