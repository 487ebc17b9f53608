#include "link/wrapper.h"

#include "link/calls.h"
#include "link/rewrite.h"
#include "link/send.h"
#include "probe/syscall.h"
#include "link/stacks.h"
#include "link/capture.h"
#include "link/outbox.h"
#include "bpf/flatten.h"

enum pl_admission pl_admission_of(const struct pl_link_input *input)
{
	if (input->site->check != PL_CHECK_TARGET)
		return PL_ADMIT_ALWAYS;
	if (input->site->probe->any_task)
		return PL_ADMIT_BY_CPU;
	if (input->instance->options.roots_only)
		return PL_ADMIT_BY_CPU_AND_ROOT;
	return PL_ADMIT_BY_CPU_AND_TASK;
}

/* A dispatcher's sites run one after another, so those of one script share their functions and scratch memory. */
static struct pl_linker *linker_for(struct pl_linked *linked, const struct pl_link_input *input)
{
	GPtrArray *linkers = linked->linkers;
	struct pl_linker *last = linkers->len ? linkers->pdata[linkers->len - 1] : NULL;

	if (!last || last->instance != input->instance)
		g_ptr_array_add(linkers, pl_linker_new(input->instance, input->site, linked->is_lean));
	return linkers->pdata[linkers->len - 1];
}

void pl_wrapper_init(struct pl_wrapper *wrapper, struct pl_linked *linked, const struct pl_link_input *input,
		     guint index, s16 context)
{
	const struct pl_runtime_config *config = &input->instance->codegen->runtime->config;
	enum pl_admission admission = pl_admission_of(input);
	bool admits_any_task = admission == PL_ADMIT_ALWAYS || admission == PL_ADMIT_BY_CPU;

	*wrapper = (struct pl_wrapper){
		.site = input->site,
		.counters = &g_array_index(linked->counters, struct pl_site_counters, index),
		.caller = {
			.linker = linker_for(linked, input),
			.has_context = !linked->is_lean && pl_instance_has_stacks(input->instance),
			.announces = admits_any_task || (config->all_tasks && config->in_namespace),
		},
		.admission = admission,
		.code = linked->entry,
		.skip = pl_asm_label(linked->entry),
		.context = context,
		.record = context,
	};
}

static void ask_admission(const struct pl_wrapper *wrapper, enum pl_admission admission)
{
	pl_asm_set(wrapper->code, BPF_REG_1, admission);
	pl_asm_inline(wrapper->code, wrapper->caller.linker->routines->admits, NULL, NULL);
}

void pl_wrapper_check(const struct pl_wrapper *wrapper)
{
	const struct pl_preempt_count *count = &wrapper->caller.linker->codegen->preempt_count;
	bool is_in_task = wrapper->site->syscall.name || wrapper->site->reentrant;
	struct pl_asm *code = wrapper->code;
	pl_label admitted = pl_asm_label(code);

	ask_admission(wrapper, wrapper->admission);
	/* With -a, only probelet is refused. An interrupt that lands on it is the machine's work, and not its own. */
	if (count->is_known && !is_in_task && wrapper->admission == PL_ADMIT_BY_CPU_AND_TASK) {
		pl_asm_jump_imm(code, BPF_JNE, BPF_REG_0, 0, admitted);
		pl_code_in_interrupt(code, count);
		pl_asm_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, wrapper->skip);
		ask_admission(wrapper, PL_ADMIT_BY_CPU);
	}
	pl_asm_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, wrapper->skip);
	pl_asm_place(code, admitted);
}

static void claim_scratch(struct pl_wrapper *wrapper)
{
	struct pl_linker *linker = wrapper->caller.linker;
	struct pl_asm *code = wrapper->code;
	pl_label claimed = pl_asm_label(code);

	pl_counter_once(&linker->codegen->counters, &wrapper->counters->crowded);
	pl_asm_call(code, linker->claim_slot);
	pl_asm_jump_imm(code, BPF_JNE, BPF_REG_0, 0, claimed);
	pl_counter_increment(&linker->codegen->counters, code, wrapper->counters->crowded);
	pl_asm_goto(code, wrapper->skip);
	pl_asm_place(code, claimed);
}

static void measure(const struct pl_wrapper *wrapper, s16 start)
{
	struct pl_counters *counters = &wrapper->caller.linker->codegen->counters;
	struct pl_asm *code = wrapper->code;

	pl_asm_helper(code, BPF_FUNC_ktime_get_ns);
	pl_asm_load(code, 8, BPF_REG_1, PL_FP, start);
	pl_asm_mov(code, BPF_REG_2, BPF_REG_0);
	pl_asm_alu(code, BPF_SUB, BPF_REG_2, BPF_REG_1);
	pl_counter_add(counters, code, pl_counter_once(counters, &wrapper->counters->nanoseconds));
	pl_counter_increment(counters, code, pl_counter_once(counters, &wrapper->counters->hits));
}

/* Sets r6 to what is in the slot @context, and r7 as probe/syscall.h describes it. */
static void load_fetch_registers(const struct pl_wrapper *wrapper, s16 context)
{
	if (wrapper->abi) {
		pl_asm_load(wrapper->code, 8, BPF_REG_7, PL_FP, wrapper->abi);
		pl_asm_alu_imm(wrapper->code, BPF_AND, BPF_REG_7, PL_SYSCALL_COMPAT);
	}
	pl_asm_load(wrapper->code, 8, BPF_REG_6, PL_FP, context);
}

static void make_record(struct pl_wrapper *wrapper, const struct pl_fetch_context *context)
{
	const struct pl_own_record *record = wrapper->site->own_record;
	struct pl_asm *code = wrapper->code;

	pl_linker_region(wrapper->caller.linker, code, record->size, "record");
	pl_asm_mov(code, BPF_REG_8, BPF_REG_0);
	wrapper->record = pl_asm_alloc(code, 8);
	pl_asm_store(code, 8, PL_FP, wrapper->record, BPF_REG_8);
	load_fetch_registers(wrapper, wrapper->context);
	record->make(wrapper->site, code, context);
}

/* Leaves the body's arguments in r1 to r5, and the real context in r6. */
static void fetch(struct pl_wrapper *wrapper)
{
	struct pl_linker *linker = wrapper->caller.linker;
	const struct pl_site *site = wrapper->site;
	struct pl_asm *code = wrapper->code;

	if (site->hit.fields)
		wrapper->hit = pl_asm_alloc(code, site->hit.fields->size);

	const struct pl_fetch_context context = { linker->routines, wrapper->hit, &wrapper->unreadable };

	for (u32 parts = 0; parts < G_N_ELEMENTS(linker->early_frames); parts++)
		if (linker->early_frames[parts])
			pl_stacks_take(&wrapper->caller, code, wrapper->context, parts, linker->early_frames[parts]);
	if (site->own_record)
		make_record(wrapper, &context);
	if (site->scratch_size) {
		pl_linker_region(linker, code, site->scratch_size, "fetch");
		pl_asm_mov(code, BPF_REG_8, BPF_REG_0);
	}
	load_fetch_registers(wrapper, wrapper->record);
	if (site->fetch)
		site->fetch(site, code, &context);
	else
		pl_asm_mov(code, BPF_REG_1, BPF_REG_6);
	pl_asm_load(code, 8, BPF_REG_6, PL_FP, wrapper->context);
}

static const struct pl_asm *hit_sender(const struct pl_wrapper *wrapper)
{
	const struct pl_site *site = wrapper->site;

	if (site->plans)
		return pl_send_captured(&wrapper->caller, site);
	if (!site->hit.name)
		return NULL;

	const struct pl_channel *channel = g_hash_table_lookup(wrapper->caller.linker->instance->hits, site->hit.name);

	if (site->hit.format)
		return pl_send_tracepoint(&wrapper->caller, channel);
	return pl_send_struct(&wrapper->caller, channel, false);
}

/* The body returns an int, so only the lower half of r0 counts. */
static void record_hit(struct pl_wrapper *wrapper, const struct pl_asm *sender)
{
	struct pl_asm *code = wrapper->code;
	pl_label dropped = pl_asm_label(code);

	pl_asm_raw(code, BPF_JMP32 | BPF_JEQ | BPF_K, BPF_REG_0, 0, 0, 0)->target = dropped;
	if (wrapper->site->hit.format || wrapper->site->plans)
		pl_asm_load(code, 8, BPF_REG_1, PL_FP, wrapper->record);
	else
		pl_asm_address(code, BPF_REG_1, PL_FP, wrapper->hit);
	pl_linker_pass_context(code, wrapper->context);
	pl_asm_call(code, sender);
	if (wrapper->site->plans) {
		wrapper->unreadable = wrapper->unreadable ?: pl_asm_label(code);
		pl_asm_jump_imm(code, BPF_JNE, BPF_REG_0, 0, wrapper->unreadable);
	}
	pl_asm_place(code, dropped);
}

/* Leaves the program, with what the site makes of the body's result in r9. */
static void finish(const struct pl_wrapper *wrapper)
{
	pl_asm_mov(wrapper->code, BPF_REG_0, BPF_REG_9);
	if (wrapper->site->finish) {
		pl_asm_load(wrapper->code, 8, BPF_REG_6, PL_FP, wrapper->context);
		wrapper->site->finish(wrapper->site, wrapper->code);
	}
	pl_asm_exit(wrapper->code);
}

/* Adds the place that a failed fetch jumps to. Both ways go on after it. */
static void count_unreadable(const struct pl_wrapper *wrapper)
{
	struct pl_counters *counters = &wrapper->caller.linker->codegen->counters;
	pl_label after = pl_asm_label(wrapper->code);

	pl_counter_once(counters, &wrapper->counters->unreadable);
	pl_asm_goto(wrapper->code, after);
	pl_asm_place(wrapper->code, wrapper->unreadable);
	pl_counter_increment(counters, wrapper->code, wrapper->counters->unreadable);
	pl_asm_place(wrapper->code, after);
}

/* Copies the slot @start_time to the scratch memory or, with @is_back, from there. It changes r0 to r5. */
static void move_start_time(const struct pl_wrapper *wrapper, s16 start_time, bool is_back)
{
	struct pl_asm *code = wrapper->code;

	pl_linker_region(wrapper->caller.linker, code, sizeof(u64), "start time");
	if (is_back) {
		pl_asm_load(code, 8, BPF_REG_1, BPF_REG_0, 0);
		pl_asm_store(code, 8, PL_FP, start_time, BPF_REG_1);
	} else {
		pl_asm_load(code, 8, BPF_REG_1, PL_FP, start_time);
		pl_asm_store(code, 8, BPF_REG_0, 0, BPF_REG_1);
	}
}

/* A lean body takes over the wrapper's stack. Only a dispatcher's slots, which end with the ABI's, outlast it. */
static void add_body(const struct pl_wrapper *wrapper, const struct pl_asm *body)
{
	if (wrapper->caller.linker->is_lean)
		pl_asm_call_body(wrapper->code, body, -wrapper->abi);
	else
		pl_asm_inline(wrapper->code, body, NULL, NULL);
}

/* With @keeps_result, r0 stays the body's. Otherwise the body need not have set it. */
static void empty_outbox(const struct pl_wrapper *wrapper, const struct pl_asm *emptier, bool keeps_result)
{
	if (keeps_result)
		pl_asm_mov(wrapper->code, BPF_REG_8, BPF_REG_0);
	pl_linker_pass_context(wrapper->code, wrapper->caller.has_context ? wrapper->context : 0);
	pl_asm_inline(wrapper->code, emptier, NULL, NULL);
	if (keeps_result)
		pl_asm_mov(wrapper->code, BPF_REG_0, BPF_REG_8);
}

static bool run_body(struct pl_wrapper *wrapper, GError **error)
{
	struct pl_linker *linker = wrapper->caller.linker;
	const struct pl_preemption *preemption = linker->codegen->preemption;
	const struct pl_site *site = wrapper->site;
	struct pl_asm *code = wrapper->code;
	/* These come first, because they decide whether there is scratch memory, and which stacks to take early. */
	const struct pl_asm *body = pl_rewrite_body(&wrapper->caller, site, wrapper->counters, error);
	const struct pl_asm *emptier = pl_outbox_emptier(&wrapper->caller);
	const struct pl_asm *sender = hit_sender(wrapper);

	if (!body)
		return false;

	bool uses_result = site->finish || site->is_session;
	bool holds_cpu = pl_site_holds_cpu(site, preemption);
	s16 start_time = linker->codegen->measure ? pl_asm_alloc(code, 8) : 0;
	bool moves_start_time = start_time && linker->is_lean;
	bool claims_slot =
		linker->has_slots && (g_hash_table_size(linker->regions) || site->scratch_size || moves_start_time);

	if (holds_cpu)
		pl_asm_kfunc(code, preemption->disable_kfunc);
	if (claims_slot)
		claim_scratch(wrapper);
	if (start_time) {
		pl_asm_helper(code, BPF_FUNC_ktime_get_ns);
		pl_asm_store(code, 8, PL_FP, start_time, BPF_REG_0);
	}
	if (moves_start_time)
		move_start_time(wrapper, start_time, false);
	pl_calls_prepare_timers(wrapper);
	fetch(wrapper);
	add_body(wrapper, body);
	/* Everything from here on keeps r9. */
	if (uses_result)
		pl_asm_mov(code, BPF_REG_9, BPF_REG_0);
	if (emptier)
		empty_outbox(wrapper, emptier, sender);
	if (sender)
		record_hit(wrapper, sender);
	if (moves_start_time)
		move_start_time(wrapper, start_time, true);
	if (start_time)
		measure(wrapper, start_time);
	if (wrapper->unreadable)
		count_unreadable(wrapper);
	if (claims_slot)
		pl_asm_call(code, linker->release_slot);
	if (holds_cpu)
		pl_asm_kfunc(code, preemption->enable_kfunc);
	if (uses_result)
		finish(wrapper);
	return true;
}

bool pl_wrapper_run(struct pl_wrapper *wrapper, GError **error)
{
	if (wrapper->site->runs_only_fetch)
		fetch(wrapper);
	else if (wrapper->site->call.role != PL_CALL_ROLE_FOLLOWER && !run_body(wrapper, error))
		return false;
	pl_asm_place(wrapper->code, wrapper->skip);
	return true;
}
