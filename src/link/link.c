#include "link/link.h"

#include "link/calls.h"
#include "link/dispatcher.h"
#include "link/wrapper.h"
#include "probe/attachment.h"

#include "runtime/shared.h"

/*
 * Since Linux 6.13 a program may get one stack for each CPU, which two tasks inside one user probe would then share.
 * A program with a tail call keeps its task's stack, also when the call can never run.
 */
static void keep_task_stack(struct pl_asm *code)
{
	pl_label always = pl_asm_label(code);

	pl_asm_set(code, BPF_REG_0, 0);
	pl_asm_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, always);
	pl_asm_helper(code, BPF_FUNC_tail_call);
	pl_asm_place(code, always);
}

/* Calls one of the routines of bpf/runtime/pace.h. */
static void sample_pace(const struct pl_wrapper *wrapper, const struct pl_asm *routine)
{
	struct pl_counters *counters = &wrapper->caller.linker->codegen->counters;

	if (!wrapper->site->traps)
		return;
	if (!wrapper->counters->pace)
		wrapper->counters->pace = pl_counter_new_block(counters, sizeof(struct pl_pace));
	pl_counter_find_block(counters, wrapper->code, wrapper->counters->pace);
	pl_asm_mov(wrapper->code, BPF_REG_1, BPF_REG_0);
	pl_asm_load(wrapper->code, 8, BPF_REG_2, PL_FP, wrapper->context);
	pl_asm_call(wrapper->code, routine);
}

static bool link_alone(struct pl_linked *linked, const struct pl_link_input *input, GError **error)
{
	const struct pl_site *site = input->site;
	struct pl_asm *code = linked->entry;
	struct pl_wrapper wrapper;

	pl_wrapper_init(&wrapper, linked, input, 0, pl_asm_alloc(code, 8));
	pl_asm_store(code, 8, PL_FP, wrapper.context, BPF_REG_1);
	if (site->reentrant && (site->preemptible || site->attr.flags & BPF_F_SLEEPABLE))
		keep_task_stack(code);
	if (site->check != PL_CHECK_NEVER)
		pl_wrapper_check(&wrapper);
	sample_pace(&wrapper, wrapper.caller.linker->routines->begin_paced_hit);
	pl_calls_check(&wrapper);
	if (!pl_wrapper_run(&wrapper, error))
		return false;
	sample_pace(&wrapper, wrapper.caller.linker->routines->end_paced_hit);
	pl_asm_return(code, site->result);
	return true;
}

static struct pl_linked *link_form(const GArray *inputs, GArray *counters, bool is_lean, GError **error)
{
	const struct pl_link_input *first = &g_array_index(inputs, struct pl_link_input, 0);
	const struct pl_site *site = first->site;
	g_autoptr(pl_linked) linked = g_new(struct pl_linked, 1);

	*linked = (struct pl_linked){
		.entry = pl_asm_new(site->method->dispatcher ?: site->name),
		.maps = g_ptr_array_new_with_free_func((GDestroyNotify)pl_private_map_free),
		.counters = g_array_ref(counters),
		.linkers = g_ptr_array_new_with_free_func((GDestroyNotify)pl_linker_free),
		.is_lean = is_lean,
	};

	bool is_linked =
		site->method->dispatcher ? pl_link_dispatcher(linked, inputs, error) : link_alone(linked, first, error);

	if (!is_linked)
		return NULL;
	for (guint i = 0; i < linked->linkers->len; i++)
		if (!pl_linker_finish(linked->linkers->pdata[i], linked->maps, error))
			return NULL;
	return g_steal_pointer(&linked);
}

/* A lean body gets nothing on the wrapper's stack, and leaves it no context. */
static bool can_be_lean(const GArray *inputs)
{
	for (guint i = 0; i < inputs->len; i++) {
		const struct pl_site *site = g_array_index(inputs, struct pl_link_input, i).site;

		if (!site->probe->script || site->probe->kind || site->hit.name || site->finish)
			return false;
	}
	return true;
}

/* After a tail call, nothing would empty the outbox or give up the scratch memory. */
static bool skips_wrappers_end(const struct pl_linked *lean, const GArray *inputs)
{
	bool has_tail_call = false, has_work_at_end = false;

	for (guint i = 0; i < inputs->len; i++)
		has_tail_call |= pl_asm_calls(g_array_index(inputs, struct pl_link_input, i).site->probe->body,
					      BPF_FUNC_tail_call, ~0U);
	for (guint i = 0; i < lean->linkers->len; i++) {
		const struct pl_linker *linker = lean->linkers->pdata[i];

		has_work_at_end |= linker->outbox.is_used || (linker->has_slots && g_hash_table_size(linker->regions));
	}
	return has_tail_call && has_work_at_end;
}

struct pl_linked *pl_link(const GArray *inputs, GError **error)
{
	g_autoptr(GArray) counters = g_array_new(false, true, sizeof(struct pl_site_counters));

	g_array_set_size(counters, inputs->len);

	struct pl_linked *linked = link_form(inputs, counters, false, error);

	if (!linked || !can_be_lean(inputs))
		return linked;
	linked->lean = link_form(inputs, counters, true, NULL);
	if (linked->lean && skips_wrappers_end(linked->lean, inputs))
		g_clear_pointer(&linked->lean, pl_linked_free);
	return linked;
}

void pl_linked_free(struct pl_linked *linked)
{
	g_clear_pointer(&linked->lean, pl_linked_free);
	pl_asm_free(linked->entry);
	g_ptr_array_unref(linked->linkers);
	g_ptr_array_unref(linked->maps);
	g_array_unref(linked->counters);
	g_free(linked);
}
