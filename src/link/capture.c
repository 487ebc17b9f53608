#include "link/capture.h"

#include "arch/arch.h"
#include "link/memory.h"
#include "link/send.h"
#include "probe/capture.h"
#include "runtime/steps.h"

#define CAPTURE BPF_REG_6
#define HEAD BPF_REG_7
#define CONTEXT BPF_REG_8

#define PLAN(site, i) (&g_array_index((site)->plans, struct pl_plan, i))

static const struct pl_channel *channel_of(const struct pl_caller *caller, const struct pl_plan *plan)
{
	return g_hash_table_lookup(caller->linker->instance->captured, plan->event);
}

/* The heads are indexed by a plan's number less the site's first. */
static struct pl_private_map *make_table(const struct pl_caller *caller, const struct pl_site *site, u32 heads)
{
	struct pl_private_map *table = pl_private_map_new("plans", "the plans of a probe's events");
	GByteArray *bytes = g_byte_array_new_take(g_malloc0_n(heads, sizeof(struct pl_plan_head)),
						  heads * sizeof(struct pl_plan_head));

	for (guint i = 0; i < site->plans->len; i++) {
		const struct pl_plan *plan = PLAN(site, i);
		size_t at = (plan->number - PLAN(site, 0)->number) * sizeof(struct pl_plan_head);
		u32 event = site->probe->capture->only_counts ? plan->event->function
							      : channel_of(caller, plan)->event->index;
		const struct pl_plan_head head = { bytes->len - at, plan->steps->len, plan->event->shape->fields->size,
						   event, 0 };

		memcpy(bytes->data + at, &head, sizeof(head));
		g_byte_array_append(bytes, (const u8 *)plan->steps->data, plan->steps->len * sizeof(struct pl_step));
	}
	table->size = bytes->len;
	table->contents = g_byte_array_free(bytes, false);
	return table;
}

/* Sets HEAD. A trampoline has no cookie, but only one plan. */
static void find_head(const struct pl_caller *caller, struct pl_asm *code, const struct pl_site *site)
{
	u32 first = PLAN(site, 0)->number, heads = PLAN(site, site->plans->len - 1)->number - first + 1;
	struct pl_private_map *table = make_table(caller, site, heads);

	g_ptr_array_add(caller->linker->tables, table);
	pl_asm_map_value(code, HEAD, &table->fd, 0);
	if (heads == 1)
		return;
	pl_asm_mov(code, BPF_REG_1, CONTEXT);
	pl_asm_helper(code, BPF_FUNC_get_attach_cookie);
	pl_asm_alu_imm(code, BPF_RSH, BPF_REG_0, 32);
	pl_asm_alu_imm(code, BPF_AND, BPF_REG_0, PL_COOKIE_FUNCTION_MASK);
	pl_asm_alu_imm(code, BPF_SUB, BPF_REG_0, (s32)first);
	pl_code_clamp(code, BPF_REG_0, heads - 1);
	pl_asm_alu_imm(code, BPF_MUL, BPF_REG_0, sizeof(struct pl_plan_head));
	pl_asm_alu(code, BPF_ADD, HEAD, BPF_REG_0);
}

/* (the record, its size, the event's index) -> whether to keep it. A call for each event would be too many functions.
 */
static const struct pl_asm *filter_of(const struct pl_caller *caller, const struct pl_site *site)
{
	struct pl_asm *code = pl_linker_function(caller, site, "filters");
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < site->plans->len; i++) {
		const struct pl_channel *channel = channel_of(caller, PLAN(site, i));

		if (!channel->filter || !g_hash_table_add(seen, (void *)channel))
			continue;

		pl_label other = pl_asm_label(code), keep = pl_asm_label(code);

		pl_asm_jump_imm(code, BPF_JNE, BPF_REG_3, (s32)channel->event->index, other);
		pl_asm_inline(code, channel->filter, NULL, NULL);
		pl_asm_jump_imm(code, BPF_JNE, BPF_REG_0, 0, keep);
		pl_counter_increment(&caller->linker->codegen->counters, code, channel->filtered);
		pl_asm_return(code, 0);
		pl_asm_place(code, keep);
		pl_asm_return(code, 1);
		pl_asm_place(code, other);
	}
	pl_asm_return(code, 1);
	return code;
}

/* Sets @record and @size. */
static void find_record(struct pl_asm *code, u8 record, u8 size)
{
	pl_asm_load(code, 4, size, CAPTURE, offsetof(struct pl_capture, size));
	pl_asm_alu_imm(code, BPF_AND, size, PL_CAPTURE_SIZE - 1);
	pl_asm_address(code, record, CAPTURE, offsetof(struct pl_capture, buffer));
}

static void run_plan(const struct pl_caller *caller, struct pl_asm *code, const struct pl_site *site)
{
	const struct pl_routines *routines = caller->linker->routines;

	pl_linker_region(caller->linker, code, sizeof(struct pl_capture), "capture");
	pl_asm_mov(code, CAPTURE, BPF_REG_0);
	pl_asm_mov(code, BPF_REG_1, CAPTURE);
	pl_asm_mov(code, BPF_REG_2, CONTEXT);
	pl_asm_set(code, BPF_REG_3, pl_machine.registers_size);
	pl_asm_mov(code, BPF_REG_4, HEAD);
	pl_asm_call(code, site->attr.flags & BPF_F_SLEEPABLE ? routines->run_plan_or_sleep : routines->run_plan);
}

static void count_call(const struct pl_caller *caller, struct pl_asm *code, const struct pl_site *site)
{
	const struct pl_capture_request *request = site->probe->capture;
	const struct pl_routines *routines = caller->linker->routines;

	pl_asm_address(code, BPF_REG_1, CAPTURE, offsetof(struct pl_capture, buffer) + PL_RAW_HEADER_SIZE);
	pl_asm_load(code, 4, BPF_REG_2, HEAD, offsetof(struct pl_plan_head, event));
	pl_asm_set(code, BPF_REG_3, request->role == PL_ROLE_RETURN);
	pl_asm_set(code, BPF_REG_4, request->min_duration);
	pl_asm_call(code, site->call.functions ? routines->count_user_call : routines->count_kernel_call);
	pl_asm_return(code, 0);
}

const struct pl_asm *pl_send_captured(const struct pl_caller *caller, const struct pl_site *site)
{
	struct pl_asm *code = pl_linker_function(caller, site, "capture");
	/* All of a probe's channels are alike, but for their events and filters. */
	const struct pl_channel *any = channel_of(caller, PLAN(site, 0));
	s16 context = pl_linker_keep_context(caller, code), id = pl_asm_alloc(code, sizeof(u64));
	pl_label is_whole = pl_asm_label(code);

	pl_asm_mov(code, CONTEXT, BPF_REG_1);
	find_head(caller, code, site);
	run_plan(caller, code, site);
	pl_asm_load(code, 4, BPF_REG_0, CAPTURE, offsetof(struct pl_capture, is_lost));
	pl_asm_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, is_whole);
	pl_asm_return(code, 1);
	pl_asm_place(code, is_whole);
	if (site->probe->capture->only_counts) {
		count_call(caller, code, site);
		return code;
	}

	pl_label done = pl_asm_label(code);

	if (caller->linker->instance->options.filter) {
		find_record(code, BPF_REG_1, BPF_REG_2);
		pl_asm_load(code, 4, BPF_REG_3, HEAD, offsetof(struct pl_plan_head, event));
		pl_asm_call(code, filter_of(caller, site));
		pl_asm_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, done);
	}
	/* The verifier must still know the id's flags, so the index is kept to its own bits. */
	pl_asm_load(code, 2, BPF_REG_1, HEAD, offsetof(struct pl_plan_head, event));
	pl_asm_set(code, BPF_REG_2, any->id & ~(u64)(PL_MAX_EVENTS - 1));
	pl_asm_alu(code, BPF_OR, BPF_REG_1, BPF_REG_2);
	pl_asm_store(code, 8, PL_FP, id, BPF_REG_1);
	pl_send_prepare(caller, code, any, context);
	pl_asm_load(code, 8, BPF_REG_1, PL_FP, id);
	find_record(code, BPF_REG_2, BPF_REG_3);
	pl_send_record(caller, code, any);
	pl_asm_place(code, done);
	pl_asm_return(code, 0);
	return code;
}
