#include "link/wrapper.h"

#include <bpf/bpf.h>

#include "base/fd.h"
#include "link/rewrite.h"
#include "link/send.h"
#include "kernel/rights.h"
#include "syscall/registers.h"
#include "syscall/table.h"

#define TABLE_ROW PL_ROUND_UP(PL_SYSCALL_SLOTS, 8)

/* One site's part of a program. */
struct wrapper {
	struct pl_wrapped_site *wrapped;
	struct pl_site *site;
	struct pl_caller caller;
	struct pl_asm *code;
	s16 context;
	s16 record; /* the same slot, unless the site makes a record to stand in for the context */
	s16 abi;    /* in a dispatcher: PL_SYSCALL_NATIVE or PL_SYSCALL_COMPAT */
	pl_label skip;
};

static enum pl_admission admission_of(const struct pl_wrapped_site *wrapped)
{
	if (wrapped->site->check == PL_CHECK_NONE)
		return PL_ADMIT_ALWAYS;
	if (wrapped->site->probe->any_task)
		return PL_ADMIT_BY_CPU;
	return wrapped->instance->options.roots_only ? PL_ADMIT_BY_CPU_AND_ROOT : PL_ADMIT_BY_CPU_AND_TASK;
}

static void check(const struct pl_linker *linker, struct pl_asm *code, enum pl_admission admission, pl_label refused)
{
	pl_asm_set(code, BPF_REG_1, admission);
	pl_asm_inline(code, linker->routines->admits, NULL, NULL);
	pl_asm_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, refused);
}

static struct wrapper wrapper_for(struct pl_wrapped_site *wrapped, struct pl_linker *linker, struct pl_asm *code,
				  s16 context)
{
	const struct pl_runtime_config *config = &linker->codegen->runtime->config;
	const struct pl_caller caller = {
		.linker = linker,
		.has_context = pl_instance_has_stacks(linker->instance),
		.announces =
			admission_of(wrapped) < PL_ADMIT_BY_CPU_AND_TASK || (config->all_tasks && config->in_namespace),
	};

	return (struct wrapper){ wrapped, wrapped->site, caller, code, context, context, .skip = pl_asm_label(code) };
}

static void claim_scratch(struct wrapper *wrapper)
{
	struct pl_linker *linker = wrapper->caller.linker;
	struct pl_asm *code = wrapper->code;
	pl_label claimed = pl_asm_label(code);

	wrapper->wrapped->counters.crowded = pl_counter_new(&linker->codegen->counters);
	pl_asm_call(code, linker->owners);
	pl_asm_mov(code, BPF_REG_1, BPF_REG_0);
	pl_asm_call(code, linker->routines->claim_slot);
	pl_asm_jump_imm(code, BPF_JNE, BPF_REG_0, 0, claimed);
	pl_counter_increment(&linker->codegen->counters, code, wrapper->wrapped->counters.crowded);
	pl_asm_goto(code, wrapper->skip);
	pl_asm_place(code, claimed);
}

static void release_scratch(const struct wrapper *wrapper)
{
	pl_asm_call(wrapper->code, wrapper->caller.linker->owners);
	pl_asm_mov(wrapper->code, BPF_REG_1, BPF_REG_0);
	pl_asm_call(wrapper->code, wrapper->caller.linker->routines->release_slot);
}

static void measure(const struct wrapper *wrapper, s16 start)
{
	struct pl_counters *counters = &wrapper->caller.linker->codegen->counters;
	struct pl_asm *code = wrapper->code;

	pl_asm_helper(code, BPF_FUNC_ktime_get_ns);
	pl_asm_load(code, 8, BPF_REG_1, PL_FP, start);
	pl_asm_mov(code, BPF_REG_2, BPF_REG_0);
	pl_asm_alu(code, BPF_SUB, BPF_REG_2, BPF_REG_1);
	pl_counter_add(counters, code, wrapper->wrapped->counters.nanoseconds = pl_counter_new(counters));
	pl_counter_increment(counters, code, wrapper->wrapped->counters.hits = pl_counter_new(counters));
}

/* Sets r6 to what is in the slot @context, and r7 as probe/syscall.h describes it. */
static void load_fetch_registers(const struct wrapper *wrapper, s16 context)
{
	if (wrapper->abi) {
		pl_asm_load(wrapper->code, 8, BPF_REG_7, PL_FP, wrapper->abi);
		pl_asm_alu_imm(wrapper->code, BPF_AND, BPF_REG_7, PL_SYSCALL_COMPAT);
	}
	pl_asm_load(wrapper->code, 8, BPF_REG_6, PL_FP, context);
}

static void make_record(struct wrapper *wrapper)
{
	const struct pl_own_record *record = wrapper->site->own_record;
	struct pl_asm *code = wrapper->code;

	pl_linker_region(wrapper->caller.linker, code, record->size, "record");
	pl_asm_mov(code, BPF_REG_8, BPF_REG_0);
	wrapper->record = pl_asm_alloc(code, 8);
	pl_asm_store(code, 8, PL_FP, wrapper->record, BPF_REG_8);
	load_fetch_registers(wrapper, wrapper->context);
	record->make(wrapper->site, code);
}

static void fetch(struct wrapper *wrapper)
{
	struct pl_linker *linker = wrapper->caller.linker;
	struct pl_site *site = wrapper->site;
	struct pl_asm *code = wrapper->code;

	site->routines = linker->routines;
	for (u32 parts = 0; parts < G_N_ELEMENTS(linker->early_frames); parts++)
		if (linker->early_frames[parts])
			pl_linker_stack(linker, code, wrapper->context, parts, linker->early_frames[parts]);
	if (site->own_record)
		make_record(wrapper);
	if (site->scratch_size) {
		pl_linker_region(linker, code, site->scratch_size, "fetch");
		pl_asm_mov(code, BPF_REG_8, BPF_REG_0);
	}
	load_fetch_registers(wrapper, wrapper->record);
	if (site->fetch)
		site->fetch(site, code);
	else
		pl_asm_mov(code, BPF_REG_1, BPF_REG_6);
	pl_asm_load(code, 8, BPF_REG_6, PL_FP, wrapper->context);
}

static const struct pl_asm *hit_sender(const struct wrapper *wrapper)
{
	const struct pl_site *site = wrapper->site;
	const struct pl_channel *channel =
		site->hit_name ? g_hash_table_lookup(wrapper->caller.linker->instance->hits, site->hit_name) : NULL;

	if (!channel)
		return NULL;
	return site->hit_format ? pl_send_tracepoint(&wrapper->caller, channel)
				: pl_send_struct(&wrapper->caller, channel, false);
}

static void record_hit(const struct wrapper *wrapper, const struct pl_asm *sender)
{
	struct pl_asm *code = wrapper->code;
	pl_label dropped = pl_asm_label(code);

	pl_asm_raw(code, BPF_JMP32 | BPF_JEQ | BPF_K, BPF_REG_0, 0, 0, 0)->target = dropped;
	if (wrapper->site->hit_format)
		pl_asm_load(code, 8, BPF_REG_1, PL_FP, wrapper->record);
	else
		pl_asm_address(code, BPF_REG_1, PL_FP, wrapper->site->hit_slot);
	pl_linker_pass_context(code, wrapper->context);
	pl_asm_call(code, sender);
	pl_asm_place(code, dropped);
}

/* Everything after the check. A site with a finish leaves the program; any other comes to @wrapper->skip. */
static bool run_body(struct wrapper *wrapper, GError **error)
{
	struct pl_linker *linker = wrapper->caller.linker;
	struct pl_site *site = wrapper->site;
	struct pl_asm *code = wrapper->code;
	const struct pl_asm *body = pl_rewrite_body(&wrapper->caller, site, error), *sender = hit_sender(wrapper);
	bool claims = linker->has_slots && (g_hash_table_size(linker->regions) || site->scratch_size);
	s16 start = linker->codegen->measure ? pl_asm_alloc(code, 8) : 0;

	if (!body)
		return false;
	if (site->holds_cpu)
		pl_asm_kfunc(code, linker->codegen->preemption->disable_kfunc);
	if (claims)
		claim_scratch(wrapper);
	if (start) {
		pl_asm_helper(code, BPF_FUNC_ktime_get_ns);
		pl_asm_store(code, 8, PL_FP, start, BPF_REG_0);
	}
	fetch(wrapper);
	pl_asm_inline(code, body, NULL, NULL);
	if (site->finish)
		pl_asm_mov(code, BPF_REG_9, BPF_REG_0);
	if (sender)
		record_hit(wrapper, sender);
	if (start)
		measure(wrapper, start);
	if (claims)
		release_scratch(wrapper);
	if (site->holds_cpu)
		pl_asm_kfunc(code, linker->codegen->preemption->enable_kfunc);
	if (site->finish) {
		pl_asm_mov(code, BPF_REG_0, BPF_REG_9);
		pl_asm_load(code, 8, BPF_REG_6, PL_FP, wrapper->context);
		site->finish(site, code);
		pl_asm_exit(code);
	}
	pl_asm_place(code, wrapper->skip);
	return true;
}

static struct pl_wrapped *new_wrapped(const char *name)
{
	struct pl_wrapped *wrapped = g_new(struct pl_wrapped, 1);

	*wrapped = (struct pl_wrapped){ pl_asm_new(name),
					g_ptr_array_new_with_free_func((GDestroyNotify)pl_linker_free), -1 };
	return wrapped;
}

void pl_wrapped_free(struct pl_wrapped *wrapped)
{
	pl_asm_free(wrapped->entry);
	g_ptr_array_unref(wrapped->linkers);
	pl_close(&wrapped->table_fd);
	g_free(wrapped);
}

/* A dispatcher's sites run one after another, so those of one script share their functions and scratch memory. */
static struct pl_linker *linker_for(struct pl_wrapped *wrapped, const struct pl_wrapped_site *site)
{
	struct pl_linker *linker = wrapped->linkers->len ? wrapped->linkers->pdata[wrapped->linkers->len - 1] : NULL;

	if (!linker || linker->instance != site->instance)
		g_ptr_array_add(wrapped->linkers, linker = pl_linker_new(site->instance, site->site));
	return linker;
}

static struct pl_wrapped *finish(struct pl_wrapped *wrapped, GError **error)
{
	for (guint i = 0; i < wrapped->linkers->len; i++) {
		if (!pl_linker_finish(wrapped->linkers->pdata[i], error)) {
			pl_wrapped_free(wrapped);
			return NULL;
		}
	}
	return wrapped;
}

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

struct pl_wrapped *pl_wrap_site(struct pl_wrapped_site *site, GError **error)
{
	g_autoptr(pl_wrapped) wrapped = new_wrapped(site->site->name);
	struct pl_asm *code = wrapped->entry;
	struct wrapper wrapper = wrapper_for(site, linker_for(wrapped, site), code, pl_asm_alloc(code, 8));

	pl_asm_store(code, 8, PL_FP, wrapper.context, BPF_REG_1);
	if (site->site->reentrant && (site->site->preemptible || site->site->load_flags & BPF_F_SLEEPABLE))
		keep_task_stack(code);
	check(wrapper.caller.linker, code, admission_of(site), wrapper.skip);
	if (site->site->only_faults_in) {
		fetch(&wrapper);
		pl_asm_place(code, wrapper.skip);
	} else if (!run_body(&wrapper, error)) {
		return NULL;
	}
	pl_asm_return(code, site->site->result);
	return finish(g_steal_pointer(&wrapped), error);
}

static void select_calls(const struct pl_wrapped_site *site, u8 *row)
{
	const char *name = site->site->syscall;
	int native = pl_syscall_number(PL_ABI_NATIVE, name), compat = pl_syscall_number(PL_ABI_COMPAT, name);

	if (!strcmp(name, "*") && site->selected)
		memcpy(row, site->selected, PL_SYSCALL_SLOTS);
	else if (!strcmp(name, "*"))
		memset(row, PL_SYSCALL_NATIVE | PL_SYSCALL_COMPAT, PL_SYSCALL_SLOTS);
	if (native >= 0)
		row[native] |= PL_SYSCALL_NATIVE;
	if (compat >= 0 && !site->site->only_native)
		row[compat] |= PL_SYSCALL_COMPAT;
}

/* A row for each site, after one for all of them together. */
static bool create_table(struct pl_wrapped *wrapped, const GPtrArray *sites, GError **error)
{
	u32 size = (sites->len + 1) * TABLE_ROW, first = 0;
	g_autofree u8 *table = g_malloc0(size);

	for (guint i = 0; i < sites->len; i++) {
		u8 *row = table + (size_t)(i + 1) * TABLE_ROW;

		select_calls(sites->pdata[i], row);
		for (u32 slot = 0; slot < PL_SYSCALL_SLOTS; slot++)
			table[slot] |= row[slot];
	}
	wrapped->table_fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "calls", sizeof(first), size, 1, NULL);
	return (wrapped->table_fd >= 0 && !bpf_map_update_elem(wrapped->table_fd, &first, table, BPF_ANY)) ||
	       pl_fail_kernel(error, errno, "cannot create the table of system calls");
}

/* Sets r0 to the row's byte for the number in r1. */
static void look_up_call(struct pl_wrapped *wrapped, struct pl_asm *code, u32 row)
{
	pl_asm_map_value(code, BPF_REG_0, &wrapped->table_fd, row * TABLE_ROW);
	pl_asm_alu(code, BPF_ADD, BPF_REG_0, BPF_REG_1);
	pl_asm_load(code, 1, BPF_REG_0, BPF_REG_0, 0);
}

static void leave_unless_r0(struct pl_asm *code, s32 result)
{
	pl_label stay = pl_asm_label(code);

	pl_asm_jump_imm(code, BPF_JNE, BPF_REG_0, 0, stay);
	pl_asm_return(code, result);
	pl_asm_place(code, stay);
}

static bool admit_alike(const GPtrArray *sites)
{
	for (guint i = 1; i < sites->len; i++)
		if (admission_of(sites->pdata[i]) != admission_of(sites->pdata[0]))
			return false;
	return true;
}

struct pl_wrapped *pl_wrap_syscalls(const GPtrArray *sites, bool at_exit, GError **error)
{
	g_autoptr(pl_wrapped) wrapped = new_wrapped("the system call probes");
	const struct pl_linker *first = linker_for(wrapped, sites->pdata[0]);
	struct pl_asm *code = wrapped->entry;
	s16 context = pl_asm_alloc(code, 8), number = pl_asm_alloc(code, 8), abi = pl_asm_alloc(code, 8);
	bool checks_once = admit_alike(sites);
	bool from_record = ((struct pl_wrapped_site *)sites->pdata[0])->site->from_record;
	/* On perf's tracepoint, a 0 would hide the call from every other tool. */
	s32 result = from_record;

	/* A call that nobody probes leaves here, having called no helper. */
	pl_asm_store(code, 8, PL_FP, context, BPF_REG_1);
	pl_syscall_load_number(code, BPF_REG_1, BPF_REG_1, at_exit, from_record);
	pl_linker_clamp(code, BPF_REG_1, PL_SYSCALL_SLOTS - 1);
	look_up_call(wrapped, code, 0);
	leave_unless_r0(code, result);
	pl_asm_store(code, 8, PL_FP, number, BPF_REG_1);
	pl_asm_set(code, BPF_REG_1, checks_once ? admission_of(sites->pdata[0]) : PL_ADMIT_ALWAYS);
	pl_asm_inline(code, first->routines->admitted_abi, NULL, NULL);
	leave_unless_r0(code, result);
	pl_asm_store(code, 8, PL_FP, abi, BPF_REG_0);
	for (guint i = 0; i < sites->len; i++) {
		struct pl_wrapped_site *site = sites->pdata[i];
		struct wrapper wrapper = wrapper_for(site, linker_for(wrapped, site), code, context);
		u32 frame = code->frame;

		wrapper.abi = abi;
		pl_asm_load(code, 8, BPF_REG_1, PL_FP, number);
		look_up_call(wrapped, code, i + 1);
		pl_asm_load(code, 8, BPF_REG_1, PL_FP, abi);
		pl_asm_alu(code, BPF_AND, BPF_REG_0, BPF_REG_1);
		pl_asm_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, wrapper.skip);
		if (!checks_once)
			check(first, code, admission_of(site), wrapper.skip);
		if (!run_body(&wrapper, error))
			return NULL;
		code->frame = frame;
	}
	pl_asm_return(code, result);
	return create_table(wrapped, sites, error) ? finish(g_steal_pointer(&wrapped), error) : NULL;
}
