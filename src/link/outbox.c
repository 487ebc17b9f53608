#include "link/outbox.h"

#include <errno.h>

#include "bpf/usage.h"
#include "link/memory.h"
#include "link/ringbuf.h"
#include "object/script.h"

#define LEAST_ROOM (16 * 1024)
#define MOST_ROOM 0xfff8
#define WANTED_RECORDS 32
#define MOST_RECORDS (MOST_ROOM / sizeof(struct pl_outbox_record) + 1)

/*
 * bpf_loop() empties the outbox, unless a lean body's stack leaves no room for the callback's. A plain loop does it
 * then, whose every round costs the verifier thousands of steps.
 */
#define MOST_STACK_BELOW_CALLBACK 192
#define MOST_PLAIN_ROUNDS 16

/* The register with the size of the record that @insn puts in the outbox, or 0. */
static u8 size_register(const struct bpf_insn *insn, const struct pl_outbox_plan *plan, bool is_lean)
{
	switch (pl_insn_is_helper_call(insn) ? insn->imm : 0) {
	case BPF_FUNC_ringbuf_reserve:
	case BPF_FUNC_ringbuf_reserve_dynptr:
		return BPF_REG_2;
	case BPF_FUNC_ringbuf_output:
		return plan->takes_ring_output ? BPF_REG_3 : 0;
	case BPF_FUNC_perf_event_output:
		return is_lean ? BPF_REG_5 : 0;
	default:
		return 0;
	}
}

static u32 largest_record(const struct pl_asm *function, const struct pl_outbox_plan *plan, bool is_lean)
{
	u32 largest = 0;

	for (u32 i = 0; i < function->ops->len; i++) {
		u8 reg = size_register(&pl_asm_op(function, i)->insn, plan, is_lean);

		if (!reg)
			continue;

		const struct pl_op *setter = pl_asm_setter(function, i, reg);
		bool is_constant = setter && (setter->insn.code == (BPF_ALU | BPF_MOV | BPF_K) ||
					      setter->insn.code == (BPF_ALU64 | BPF_MOV | BPF_K));

		largest = MAX(largest, is_constant ? (u32)setter->insn.imm : UINT32_MAX);
	}
	return MIN(largest, PL_MAX_RAW_SIZE);
}

static u32 record_size(u32 data_size)
{
	return sizeof(struct pl_outbox_record) + PL_ROUND_UP(data_size, 8);
}

/* How many records a lean @body adds at most. UINT32_MAX if it may add one in a loop, or in another function. */
static u32 count_records(const struct pl_asm *body, const struct pl_outbox_plan *plan)
{
	u32 count = 0, latest = 0;

	for (u32 i = 0; i < body->ops->len; i++) {
		const struct pl_op *op = pl_asm_op(body, i);

		if (op->callee || (count && op->target && g_array_index(body->labels, u32, op->target) <= latest))
			return UINT32_MAX;
		if (size_register(&op->insn, plan, true)) {
			count++;
			latest = i;
		}
	}
	return count;
}

static u32 plain_rounds(const struct pl_script *script, const struct pl_outbox_plan *plan)
{
	u32 most = 1;

	for (guint i = 0; i < script->probes->len; i++) {
		u32 count = count_records(((const struct pl_probe *)script->probes->pdata[i])->body, plan);

		most = MAX(most, count);
	}
	return MIN(most, MOST_PLAIN_ROUNDS);
}

/* The probes of a script may share a linker, so the plan is for all of its code. */
struct pl_outbox_plan pl_outbox_plan(const struct pl_probe *probe, bool is_lean)
{
	struct pl_outbox_plan plan = { .takes_ring_output = is_lean, .most = UINT32_MAX };

	if (!probe->script)
		return plan;

	const GPtrArray *functions = probe->script->functions;

	for (guint i = 0; i < functions->len; i++)
		plan.takes_ring_output |= pl_asm_calls(functions->pdata[i], BPF_FUNC_ringbuf_reserve, ~0U) ||
					  pl_asm_calls(functions->pdata[i], BPF_FUNC_ringbuf_reserve_dynptr, ~0U);
	for (guint i = 0; plan.takes_ring_output && i < functions->len; i++) {
		u32 largest = largest_record(functions->pdata[i], &plan, is_lean);

		plan.largest = MAX(plan.largest, largest);
	}
	plan.room = is_lean ? MOST_ROOM : CLAMP(WANTED_RECORDS * record_size(plan.largest), LEAST_ROOM, MOST_ROOM);
	if (is_lean && pl_asm_stack_depth(probe->body) > MOST_STACK_BELOW_CALLBACK)
		plan.most = plain_rounds(probe->script, &plan);
	return plan;
}

/* Sets r1 to it, and keeps r6 to r9. */
static void find_outbox(struct pl_linker *linker, struct pl_asm *code)
{
	struct pl_outbox_plan *plan = &linker->outbox;

	plan->is_used = true;
	pl_linker_region(linker, code, sizeof(struct pl_outbox) + plan->room + record_size(plan->largest), "outbox");
	pl_asm_mov(code, BPF_REG_1, BPF_REG_0);
}

/* (map, size, data), as add_to_outbox() has them. A reservation takes no data, and so one register less. */
static const struct pl_asm *adder(const struct pl_caller *caller, bool has_data)
{
	struct pl_asm *code = pl_linker_function(caller, NULL, has_data ? "copy to outbox" : "reserve");
	const struct pl_outbox_plan *plan = &caller->linker->outbox;

	if (code->ops->len)
		return code;
	pl_asm_mov(code, BPF_REG_6, BPF_REG_1);
	pl_asm_mov(code, BPF_REG_7, BPF_REG_2);
	if (has_data)
		pl_asm_mov(code, BPF_REG_8, BPF_REG_3);
	find_outbox(caller->linker, code);
	pl_asm_mov(code, BPF_REG_2, BPF_REG_6);
	pl_asm_mov(code, BPF_REG_3, BPF_REG_7);
	if (has_data)
		pl_asm_mov(code, BPF_REG_4, BPF_REG_8);
	else
		pl_asm_set(code, BPF_REG_4, 0);
	pl_asm_set(code, BPF_REG_5, PL_OUTBOX_LIMITS(plan->room, plan->largest, plan->most));
	pl_asm_copy(code, caller->linker->routines->add_to_outbox, NULL, NULL);
	return code;
}

/* As bpf_ringbuf_reserve_dynptr(). Flags that no kernel knows leave a null dynptr and -EINVAL, as a full ring does. */
static const struct pl_asm *dynptr_adder(const struct pl_caller *caller)
{
	struct pl_asm *code = pl_linker_function(caller, NULL, "reserve dynptr");

	if (code->ops->len)
		return code;

	pl_label lost = pl_asm_label(code), make = pl_asm_label(code);

	pl_asm_extend(code, BPF_REG_2, 32, false);
	pl_asm_mov(code, BPF_REG_6, BPF_REG_4);
	pl_asm_call(code, adder(caller, false));
	pl_asm_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, lost);
	pl_asm_mov(code, BPF_REG_1, BPF_REG_0);
	pl_asm_load(code, 4, BPF_REG_2, BPF_REG_0,
		    (s16)(offsetof(struct pl_outbox_record, size) - sizeof(struct pl_outbox_record)));
	pl_code_clamp(code, BPF_REG_2, caller->linker->outbox.largest);
	pl_asm_set(code, BPF_REG_3, 0);
	pl_asm_goto(code, make);
	pl_asm_place(code, lost);
	find_outbox(caller->linker, code);
	pl_asm_set(code, BPF_REG_2, 0);
	pl_asm_set(code, BPF_REG_3, UINT64_MAX);
	pl_asm_place(code, make);
	pl_asm_mov(code, BPF_REG_4, BPF_REG_6);
	pl_asm_helper(code, BPF_FUNC_dynptr_from_mem);
	pl_asm_exit(code);
	return code;
}

/* (dynptr) */
static const struct pl_asm *dynptr_closer(const struct pl_caller *caller, enum pl_outbox_state state)
{
	struct pl_asm *code =
		pl_linker_function(caller, NULL, state == PL_OUTBOX_SUBMITTED ? "submit dynptr" : "discard dynptr");

	if (code->ops->len)
		return code;
	pl_asm_mov(code, BPF_REG_6, BPF_REG_1);
	find_outbox(caller->linker, code);
	pl_asm_mov(code, BPF_REG_2, BPF_REG_6);
	pl_asm_set(code, BPF_REG_3, state);
	pl_asm_set(code, BPF_REG_4, caller->linker->outbox.room);
	pl_asm_copy(code, caller->linker->routines->close_dynptr, NULL, NULL);
	return code;
}

/* A callback of bpf_loop(), which gets the address of the context. Lets one record leave, or returns 1. */
static const struct pl_asm *sender(const struct pl_caller *caller, bool is_over)
{
	struct pl_asm *code = pl_linker_function(caller, NULL, is_over ? "send what is left" : "send next");

	if (code->ops->len)
		return code;

	pl_label none = pl_asm_label(code), next = pl_asm_label(code);

	if (caller->has_context)
		pl_asm_load(code, 8, BPF_REG_6, BPF_REG_2, 0);
	find_outbox(caller->linker, code);
	pl_asm_set(code, BPF_REG_2, caller->linker->outbox.room);
	pl_asm_set(code, BPF_REG_3, is_over);
	pl_asm_call(code, caller->linker->routines->take_from_outbox);
	pl_asm_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, none);
	pl_asm_load(code, 8, BPF_REG_1, BPF_REG_0, offsetof(struct pl_outbox_record, state));
	pl_asm_jump_imm(code, BPF_JNE, BPF_REG_1, PL_OUTBOX_SUBMITTED, next);
	pl_asm_store_imm(code, 8, BPF_REG_0, offsetof(struct pl_outbox_record, state), PL_OUTBOX_DISCARDED);
	pl_asm_mov(code, BPF_REG_1, BPF_REG_0);
	if (caller->has_context)
		pl_asm_mov(code, BPF_REG_5, BPF_REG_6);
	pl_asm_inline(code, pl_output_from_outbox(caller), NULL, NULL);
	pl_asm_place(code, next);
	pl_asm_return(code, 0);
	pl_asm_place(code, none);
	pl_asm_return(code, 1);
	return code;
}

static void send_by_callback(const struct pl_caller *caller, struct pl_asm *code, bool is_over, s16 context)
{
	pl_asm_set(code, BPF_REG_1, MOST_RECORDS);
	pl_asm_function_address(code, BPF_REG_2, sender(caller, is_over));
	if (caller->has_context)
		pl_asm_address(code, BPF_REG_3, PL_FP, context);
	else
		pl_asm_set(code, BPF_REG_3, 0);
	pl_asm_set(code, BPF_REG_4, 0);
	pl_asm_helper(code, BPF_FUNC_loop);
}

/* After a record has been submitted or discarded. Sets r0 to 0. */
static void send_ready(const struct pl_caller *caller, struct pl_asm *code, s16 context)
{
	if (!caller->linker->is_lean)
		send_by_callback(caller, code, false, context);
	pl_asm_set(code, BPF_REG_0, 0);
}

/* With the arguments of adder(). A helper that finds no room returns @errnum. */
static void add_copy(const struct pl_caller *caller, struct pl_asm *code, int errnum, s16 context)
{
	pl_label lost = pl_asm_label(code), done = pl_asm_label(code);

	pl_asm_call(code, adder(caller, true));
	pl_asm_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, lost);
	send_ready(caller, code, context);
	pl_asm_goto(code, done);
	pl_asm_place(code, lost);
	pl_asm_set(code, BPF_REG_0, -errnum);
	pl_asm_place(code, done);
}

static void output_to_array(const struct pl_caller *caller, struct pl_asm *code, s16 context)
{
	if (!caller->linker->is_lean) {
		pl_asm_mov(code, BPF_REG_1, BPF_REG_5);
		pl_linker_pass_context(code, context);
		pl_asm_call(code, pl_output_to_array(caller));
		return;
	}
	pl_asm_mov(code, BPF_REG_1, BPF_REG_2);
	pl_asm_mov(code, BPF_REG_2, BPF_REG_3);
	pl_asm_alu_imm(code, BPF_LSH, BPF_REG_2, 32);
	pl_asm_alu(code, BPF_OR, BPF_REG_2, BPF_REG_5);
	pl_asm_mov(code, BPF_REG_3, BPF_REG_4);
	add_copy(caller, code, ENOSPC, context);
}

static void output_to_ring(const struct pl_caller *caller, struct pl_asm *code, s16 context)
{
	if (!caller->linker->outbox.takes_ring_output) {
		pl_linker_pass_context(code, context);
		pl_asm_call(code, pl_output_to_ring(caller));
		return;
	}
	pl_asm_mov(code, BPF_REG_4, BPF_REG_2);
	pl_asm_mov(code, BPF_REG_2, BPF_REG_3);
	pl_asm_mov(code, BPF_REG_3, BPF_REG_4);
	add_copy(caller, code, EAGAIN, context);
}

static void close_record(const struct pl_caller *caller, struct pl_asm *code, enum pl_outbox_state state, s16 context)
{
	pl_asm_store_imm(code, 8, BPF_REG_1,
			 (s16)(offsetof(struct pl_outbox_record, state) - sizeof(struct pl_outbox_record)), state);
	send_ready(caller, code, context);
}

static void close_dynptr(const struct pl_caller *caller, struct pl_asm *code, enum pl_outbox_state state, s16 context)
{
	pl_asm_call(code, dynptr_closer(caller, state));
	send_ready(caller, code, context);
}

bool pl_outbox_replace_helper(const struct pl_caller *caller, struct pl_asm *code, s32 helper, s16 context)
{
	switch (helper) {
	case BPF_FUNC_perf_event_output:
		output_to_array(caller, code, context);
		return true;
	case BPF_FUNC_ringbuf_output:
		output_to_ring(caller, code, context);
		return true;
	case BPF_FUNC_ringbuf_reserve:
		pl_asm_call(code, adder(caller, false));
		return true;
	case BPF_FUNC_ringbuf_submit:
		close_record(caller, code, PL_OUTBOX_SUBMITTED, context);
		return true;
	case BPF_FUNC_ringbuf_discard:
		close_record(caller, code, PL_OUTBOX_DISCARDED, context);
		return true;
	case BPF_FUNC_ringbuf_reserve_dynptr:
		pl_asm_call(code, dynptr_adder(caller));
		return true;
	case BPF_FUNC_ringbuf_submit_dynptr:
		close_dynptr(caller, code, PL_OUTBOX_SUBMITTED, context);
		return true;
	case BPF_FUNC_ringbuf_discard_dynptr:
		close_dynptr(caller, code, PL_OUTBOX_DISCARDED, context);
		return true;
	default:
		return false;
	}
}

/* Jumps to @done once the outbox is empty. */
static void send_in_plain_loop(const struct pl_caller *caller, struct pl_asm *code, pl_label done)
{
	pl_label again = pl_asm_label(code);

	pl_asm_set(code, BPF_REG_6, caller->linker->outbox.most);
	pl_asm_place(code, again);
	pl_asm_call(code, sender(caller, true));
	pl_asm_jump_imm(code, BPF_JNE, BPF_REG_0, 0, done);
	pl_asm_alu_imm(code, BPF_SUB, BPF_REG_6, 1);
	pl_asm_jump_imm(code, BPF_JNE, BPF_REG_6, 0, again);
}

const struct pl_asm *pl_outbox_emptier(const struct pl_caller *caller)
{
	const struct pl_outbox_plan *plan = &caller->linker->outbox;
	struct pl_asm *code = plan->is_used ? pl_linker_function(caller, NULL, "empty outbox") : NULL;

	if (!code || code->ops->len)
		return code;

	s16 context = pl_linker_keep_context(caller, code);
	pl_label done = pl_asm_label(code);

	find_outbox(caller->linker, code);
	pl_asm_load(code, 8, BPF_REG_0, BPF_REG_1, offsetof(struct pl_outbox, count));
	pl_asm_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, done);
	if (plan->most == UINT32_MAX)
		send_by_callback(caller, code, true, context);
	else
		send_in_plain_loop(caller, code, done);
	pl_asm_place(code, done);
	pl_asm_return(code, 0);
	return code;
}
