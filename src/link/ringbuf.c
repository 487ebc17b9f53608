#include "link/ringbuf.h"

#include <errno.h>

#include "link/send.h"

#define MAP BPF_REG_6
#define DATA BPF_REG_7
#define SIZE BPF_REG_8
#define SLOT BPF_REG_9

#define ANY_MAP_TYPE BPF_MAP_TYPE_UNSPEC

static void end_with_loss(struct pl_linker *linker, struct pl_asm *code, int errnum)
{
	pl_asm_set(code, BPF_REG_1, errnum);
	pl_asm_call(code, linker->routines->count_lost);
	pl_asm_exit(code);
}

static void route_slots(const struct pl_caller *caller, struct pl_asm *code, const struct pl_output *output,
			s16 context)
{
	const struct pl_caller inside = pl_caller_inside(caller);
	pl_label misrouted = pl_asm_label(code);

	for (u32 first = 0, end; first < output->slot_count; first = end) {
		const struct pl_channel *channel = output->slots[first];
		pl_label later = pl_asm_label(code);

		for (end = first + 1; end < output->slot_count && output->slots[end] == channel;)
			end++;
		pl_asm_jump_imm(code, BPF_JGE, SLOT, (s32)end, later);
		if (channel) {
			pl_asm_mov(code, BPF_REG_1, DATA);
			pl_asm_mov(code, BPF_REG_2, SIZE);
			pl_linker_pass_context(code, context);
			pl_linker_end_with_call(code, pl_send_payload(&inside, channel, output->cut));
		} else {
			pl_asm_goto(code, misrouted);
		}
		pl_asm_place(code, later);
	}
	pl_asm_place(code, misrouted);
	pl_counter_increment(&caller->linker->codegen->counters, code, output->misrouted);
	end_with_loss(caller->linker, code, ENOENT);
}

/* Which map a call names is decided as it runs, so the script may choose it in any way. */
static void route(const struct pl_caller *caller, struct pl_asm *code, enum bpf_map_type type, s16 context)
{
	const GPtrArray *outputs = caller->linker->instance->outputs;

	for (guint i = 0; i < outputs->len; i++) {
		const struct pl_output *output = outputs->pdata[i];
		pl_label other = pl_asm_label(code);

		if (type != ANY_MAP_TYPE && output->map->type != type)
			continue;
		pl_asm_map(code, BPF_REG_1, &output->map->fd);
		pl_asm_jump(code, BPF_JNE, BPF_REG_1, MAP, other);
		route_slots(caller, code, output, context);
		pl_asm_place(code, other);
	}
	end_with_loss(caller->linker, code, EINVAL);
}

const struct pl_asm *pl_output_to_array(const struct pl_caller *caller)
{
	struct pl_asm *code = pl_linker_function(caller, NULL, "to array");

	if (code->ops->len)
		return code;

	s16 context = pl_linker_keep_context(caller, code);

	pl_asm_mov(code, SIZE, BPF_REG_1);
	pl_asm_mov(code, MAP, BPF_REG_2);
	pl_asm_mov(code, DATA, BPF_REG_4);
	pl_asm_mov(code, BPF_REG_1, BPF_REG_3);
	pl_asm_call(code, caller->linker->routines->slot_of_flags);
	pl_asm_mov(code, SLOT, BPF_REG_0);
	route(caller, code, BPF_MAP_TYPE_PERF_EVENT_ARRAY, context);
	return code;
}

const struct pl_asm *pl_output_to_ring(const struct pl_caller *caller)
{
	struct pl_asm *code = pl_linker_function(caller, NULL, "to ring");

	if (code->ops->len)
		return code;

	s16 context = pl_linker_keep_context(caller, code);

	pl_asm_mov(code, MAP, BPF_REG_1);
	pl_asm_mov(code, DATA, BPF_REG_2);
	pl_asm_mov(code, SIZE, BPF_REG_3);
	pl_asm_set(code, SLOT, 0);
	route(caller, code, BPF_MAP_TYPE_RINGBUF, context);
	return code;
}

const struct pl_asm *pl_output_from_outbox(const struct pl_caller *caller)
{
	struct pl_asm *code = pl_linker_function(caller, NULL, "from outbox");
	bool takes_arrays = caller->linker->is_lean;

	if (code->ops->len)
		return code;

	s16 context = pl_linker_keep_context(caller, code);

	pl_asm_load(code, 8, MAP, BPF_REG_1, offsetof(struct pl_outbox_record, map));
	pl_asm_load(code, 4, SIZE, BPF_REG_1, offsetof(struct pl_outbox_record, size));
	pl_asm_address(code, DATA, BPF_REG_1, sizeof(struct pl_outbox_record));
	if (takes_arrays) {
		pl_asm_load(code, 4, BPF_REG_1, BPF_REG_1, offsetof(struct pl_outbox_record, slot));
		pl_asm_call(code, caller->linker->routines->slot_of_flags);
		pl_asm_mov(code, SLOT, BPF_REG_0);
	} else {
		pl_asm_set(code, SLOT, 0);
	}
	route(caller, code, takes_arrays ? ANY_MAP_TYPE : BPF_MAP_TYPE_RINGBUF, context);
	return code;
}
