#include "link/rewrite.h"

#include <errno.h>

#include "arch/arch.h"
#include "link/aggregate.h"
#include "link/calls.h"
#include "link/foreign_loads.h"
#include "link/memory.h"
#include "link/outbox.h"
#include "link/updates.h"
#include "link/send.h"
#include "link/stacks.h"
#include "link/probe_name.h"
#include "bpf/usage.h"

#define OLD_OUTPUT_HELPER 23
#define TAIL_CALL_ARGUMENTS 3
/* The reverse of PL_CALL_ID(). */
#define PL_CALL_KIND(id) (((id) >> 16) & 0xfff)
#define PL_CALL_NUMBER(id) ((id)&0xffff)

struct rewriter {
	struct pl_caller caller;
	const struct pl_site *site;
	const struct pl_asm *function;
	u32 next; /* the index of its instruction that comes next */
	bool in_body, in_timer;
	s16 context;				/* where the real one is; 0 in a function that lacks it */
	s16 updated_map;			/* where an update's map is kept during the call */
	s16 tail_call;				/* where a tail call's arguments are kept meanwhile, or 0 */
	struct pl_foreign_loads *foreign_loads; /* NULL in a function that has none */
	struct pl_site_counters *counters;
	GError **error;
	bool *failed;
};

static const struct pl_asm *copy_function(const struct rewriter *outer, const struct pl_asm *function, bool is_body);

/* Makes the whole rewrite fail. The copying goes on, and only the first reason is kept. */
static void G_GNUC_PRINTF(3, 4) refuse(const struct rewriter *rewriter, const struct pl_op *op, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *reason = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	if (!*rewriter->failed && op->line)
		pl_fail(rewriter->error, PL_ERROR_SCRIPT, "%s:%u: %s", op->line->file, op->line->number, reason);
	else if (!*rewriter->failed)
		pl_fail(rewriter->error, PL_ERROR_SCRIPT, "%s: %s", rewriter->site->probe->script_path, reason);
	*rewriter->failed = true;
}

static void require_unsafe(const struct rewriter *rewriter, const struct pl_op *op, const char *deed)
{
	if (!rewriter->caller.linker->codegen->allow_unsafe)
		refuse(rewriter, op, "%s changes the traced program; add --unsafe to allow it", deed);
}

/* A generated function gets the context too, which a routine does not. */
static void call_generated(const struct rewriter *rewriter, struct pl_asm *code, const struct pl_asm *function)
{
	pl_linker_pass_context(code, rewriter->caller.has_context ? rewriter->context : 0);
	pl_asm_call(code, function);
}

/* The struct of an event, or the key of a _by() call. */
static const struct pl_asm *scratch_struct(const struct pl_caller *caller, const struct pl_declared *declared)
{
	struct pl_asm *code = pl_linker_function(caller, declared, "scratch %s", declared->declaration->text);
	const struct pl_type *type = declared->channel ? declared->channel->layout->source : declared->table->key;
	u32 size = type ? type->size : 0;

	if (code->ops->len)
		return code;
	pl_linker_region(caller->linker, code, PL_ROUND_UP(MAX(size, 1), 8), "scratch %u",
			 declared->declaration->head.number);
	pl_asm_mov(code, BPF_REG_6, BPF_REG_0);
	pl_code_zero(code, BPF_REG_6, size);
	pl_asm_mov(code, BPF_REG_0, BPF_REG_6);
	pl_asm_exit(code);
	return code;
}

/* Whether a call of that @kind can be made on what its number names. It always can in an object that clang built. */
static bool fits(enum pl_call kind, const struct pl_declared *declared)
{
	u32 declaration = declared->declaration->head.kind;

	switch (kind) {
	case PL_CALL_SUBMIT:
	case PL_CALL_SUBMIT_FOR:
	case PL_CALL_EMIT:
		return declaration == PL_DECLARATION_EVENT;
	case PL_CALL_SCRATCH:
		return declaration == PL_DECLARATION_EVENT || declared->table;
	case PL_CALL_AGGREGATE_GET:
		return declaration == PL_DECLARATION_COUNTS || declaration == PL_DECLARATION_STATS;
	case PL_CALL_UNREADABLE_KEY:
	case PL_CALL_CLEAR:
		return declared->table;
	case PL_CALL_CLEAN_KEY:
		return declaration == PL_DECLARATION_HASH;
	case PL_CALL_PRINT:
		return declaration == PL_DECLARATION_PRINT;
	case PL_CALL_AGGREGATE:
		return declared->table && declaration != PL_DECLARATION_HASH;
	case PL_CALL_TIMER_START:
	case PL_CALL_TIMER_STOP:
	case PL_CALL_TIMER_KEEP:
	case PL_CALL_TIMER_KEPT:
		return declaration == PL_DECLARATION_TIMER;
	default:
		return false;
	}
}

/* A call on something that the script has declared, which fits() has accepted. */
static void call_on_declared(const struct rewriter *rewriter, struct pl_asm *code, enum pl_call kind,
			     const struct pl_declared *declared)
{
	const struct pl_caller *caller = &rewriter->caller;

	switch (kind) {
	case PL_CALL_SUBMIT:
		/* The copy is by a helper that takes any address, so this load is where the verifier sees a NULL. */
		if (declared->channel->layout->source->size)
			pl_asm_load(code, 1, BPF_REG_0, BPF_REG_1, 0);
		call_generated(rewriter, code, pl_send_struct(caller, declared->channel, false));
		break;
	case PL_CALL_EMIT:
		call_generated(rewriter, code, pl_send_struct(caller, declared->channel, true));
		break;
	case PL_CALL_SUBMIT_FOR:
		call_generated(rewriter, code, pl_send_struct_for(caller, declared->channel));
		break;
	case PL_CALL_SCRATCH:
		call_generated(rewriter, code, scratch_struct(caller, declared));
		break;
	case PL_CALL_PRINT:
		call_generated(rewriter, code, pl_send_print(caller, declared));
		break;
	case PL_CALL_AGGREGATE:
		call_generated(rewriter, code, pl_aggregate_add(caller, declared->table));
		break;
	case PL_CALL_TIMER_START:
		pl_timer_add_start(caller->linker, code, rewriter->site, declared);
		break;
	case PL_CALL_TIMER_STOP:
		pl_timer_add_stop(caller->linker, code, declared);
		break;
	case PL_CALL_TIMER_KEEP:
		pl_timer_add_keep(caller, code, rewriter->site, declared);
		break;
	case PL_CALL_TIMER_KEPT:
		pl_timer_add_take(caller, code, declared);
		break;
	case PL_CALL_AGGREGATE_GET:
		call_generated(rewriter, code, pl_aggregate_get(caller, declared->table));
		break;
	case PL_CALL_CLEAR:
		call_generated(rewriter, code, pl_aggregate_clear(caller, declared->table));
		break;
	case PL_CALL_CLEAN_KEY:
		if (declared->table->struct_key)
			call_generated(rewriter, code, pl_hash_clean_key(caller, declared->table));
		break;
	case PL_CALL_UNREADABLE_KEY:
		pl_counter_increment(&caller->linker->codegen->counters, code, declared->table->unreadable);
		break;
	default:
		g_assert_not_reached();
	}
}

/* Adds the code for one of the calls of probelet/abi.h. Returns false for one that this release does not know. */
static bool add_own_call(const struct rewriter *rewriter, struct pl_asm *code, enum pl_call kind, u32 number)
{
	const struct pl_instance *instance = rewriter->caller.linker->instance;
	const struct pl_routines *routines = rewriter->caller.linker->routines;
	const struct pl_declared *declared = g_hash_table_lookup(instance->declared, GUINT_TO_POINTER(number));

	switch (kind) {
	case PL_CALL_STOP:
		pl_asm_call(code, routines->request_stop);
		break;
	case PL_CALL_SNAPSHOT:
		pl_asm_call(code, routines->request_snapshot);
		break;
	case PL_CALL_BEGIN_HOLD:
		if (number)
			return false;
		pl_hold_add_begin(rewriter->caller.linker, code, rewriter->site);
		break;
	case PL_CALL_END_HOLD:
		if (number)
			return false;
		pl_hold_add_end(&rewriter->caller, code);
		break;
	case PL_CALL_IS_TARGET:
		pl_asm_set(code, BPF_REG_2, instance->options.roots_only ? PL_TASK_ROOT : PL_TASK_TARGET);
		pl_asm_call(code, routines->is_target);
		break;
	case PL_CALL_CURRENT_IDS:
		pl_asm_call(code, routines->current_ids);
		break;
	case PL_CALL_IDS_OF:
		pl_asm_call(code, routines->ids_of_task);
		break;
	case PL_CALL_CURRENT_SYSCALL:
		pl_asm_call(code, routines->current_syscall);
		break;
	case PL_CALL_READ:
		pl_linker_read(rewriter->caller.linker, code, number);
		break;
	case PL_CALL_UNREADABLE_VALUE:
		pl_counter_increment(&instance->codegen->counters, code, instance->unreadable_values);
		break;
	case PL_CALL_MEMORY:
		pl_linker_region(rewriter->caller.linker, code, PL_WORK_MEMORY_SIZE, "work");
		break;
	case PL_CALL_TEXT_MEMORY:
		pl_linker_region(rewriter->caller.linker, code, PL_TEXT_MEMORY_SIZE, "text %u", number);
		break;
	case PL_CALL_MARK:
		if (number > PL_MARK_COUNTER)
			return false;
		call_generated(rewriter, code, pl_send_mark(&rewriter->caller, instance->marks[number]));
		break;
	case PL_CALL_STACK:
		if (!number || number > (PL_STACK_KERNEL | PL_STACK_USER))
			return false;
		call_generated(rewriter, code, pl_stacks_id(&rewriter->caller, number));
		break;
	default:
		if (!declared || !fits(kind, declared))
			return false;
		call_on_declared(rewriter, code, kind, declared);
	}
	return true;
}

/* A tail call that succeeds never comes back to the wrapper, which would give up the slot of the scratch memory. */
static void call_without_slot(const struct rewriter *rewriter, struct pl_asm *code)
{
	struct pl_linker *linker = rewriter->caller.linker;
	pl_label claimed = pl_asm_label(code);

	for (u8 i = 0; i < TAIL_CALL_ARGUMENTS; i++)
		pl_asm_store(code, 8, PL_FP, (s16)(rewriter->tail_call + 8 * i), BPF_REG_1 + i);
	pl_asm_call(code, linker->release_slot);
	for (u8 i = 0; i < TAIL_CALL_ARGUMENTS; i++)
		pl_asm_load(code, 8, BPF_REG_1 + i, PL_FP, (s16)(rewriter->tail_call + 8 * i));
	pl_asm_helper(code, BPF_FUNC_tail_call);
	pl_asm_call(code, linker->claim_slot);
	pl_asm_jump_imm(code, BPF_JNE, BPF_REG_0, 0, claimed);
	pl_counter_increment(&linker->codegen->counters, code,
			     pl_counter_once(&linker->codegen->counters, &rewriter->counters->crowded));
	pl_asm_return(code, 0);
	pl_asm_place(code, claimed);
}

/* Adds code in place of a call of @helper. Returns false, having added nothing, when the call is to stay. */
static bool replace_helper(const struct rewriter *rewriter, struct pl_asm *code, s32 helper)
{
	const struct pl_caller *caller = &rewriter->caller;

	switch (helper) {
	case BPF_FUNC_tail_call:
		if (!rewriter->tail_call)
			return false;
		call_without_slot(rewriter, code);
		return true;
	case BPF_FUNC_map_update_elem:
		pl_update_add(caller, code, rewriter->updated_map,
			      pl_asm_setter(rewriter->function, rewriter->next - 1, BPF_REG_1));
		return true;
	case BPF_FUNC_get_stackid:
		if (!caller->linker->instance->has_stack_maps)
			return false;
		pl_asm_call(code, pl_stacks_map_id(caller));
		return true;
	case BPF_FUNC_get_func_ip:
		if (rewriter->site->call.role == PL_CALL_ROLE_NONE || rewriter->site->call.is_late)
			return false;
		pl_asm_call(code, caller->linker->routines->function_address);
		return true;
	case BPF_FUNC_get_attach_cookie:
		/* There the cookie is probelet's own. */
		if (rewriter->site->call.role == PL_CALL_ROLE_NONE)
			return false;
		pl_asm_set(code, BPF_REG_0, 0);
		return true;
	default:
		return pl_outbox_replace_helper(caller, code, helper, caller->has_context ? rewriter->context : 0);
	}
}

/* Adds the code that must come before a call of @helper. */
static void adjust_arguments(const struct rewriter *rewriter, struct pl_asm *code, s32 helper)
{
	switch (helper) {
	case BPF_FUNC_get_func_ip:
		/* current_probe() passes none. */
		if (rewriter->context)
			pl_asm_load(code, 8, BPF_REG_1, PL_FP, rewriter->context);
		break;
	case BPF_FUNC_get_stack:
	case BPF_FUNC_get_stackid:
	case BPF_FUNC_get_attach_cookie:
	case BPF_FUNC_tail_call:
		if (rewriter->site->fakes_context && rewriter->context)
			pl_asm_load(code, 8, BPF_REG_1, PL_FP, rewriter->context);
		break;
	case BPF_FUNC_probe_read:
	case BPF_FUNC_probe_read_str:
	case BPF_FUNC_probe_read_user:
	case BPF_FUNC_probe_read_user_str:
	case BPF_FUNC_copy_from_user:
		/* These refuse a tagged address, which the program itself and its system calls can use. */
		if (pl_machine.has_pointer_tags)
			pl_asm_untag(code, BPF_REG_3);
		break;
	default:
		break;
	}
}

/* Refuses the helpers that cannot work here, and those that need --unsafe. */
static void check_helper(const struct rewriter *rewriter, const struct pl_op *op)
{
	switch (op->insn.imm) {
	case BPF_FUNC_probe_write_user:
		require_unsafe(rewriter, op, "bpf_probe_write_user()");
		break;
	case BPF_FUNC_override_return:
		require_unsafe(rewriter, op, "bpf_override_return()");
		break;
	case BPF_FUNC_send_signal:
	case BPF_FUNC_send_signal_thread:
		require_unsafe(rewriter, op, "sending a signal");
		break;
	case OLD_OUTPUT_HELPER:
		refuse(rewriter, op,
		       "helper %d was perf_event_output only in early patches, and is the network's bpf_redirect() today\n"
		       "use BPF_FUNC_perf_event_output, which is %d",
		       OLD_OUTPUT_HELPER, BPF_FUNC_perf_event_output);
		break;
	default:
		break;
	}
}

/* A hold belongs to a thread. */
static void check_hold(const struct rewriter *rewriter, const struct pl_op *op)
{
	if (rewriter->site->call.in_go)
		refuse(rewriter, op,
		       "cannot hold events in a Go function: a hold belongs to a thread, and goroutines share and change threads\n"
		       "to see only its slow calls, use 'probelet trace --calls FUNCTION --duration MS'");
	else if (rewriter->site->probe->runs_in_reader)
		refuse(rewriter, op,
		       "a hold belongs to a thread, and BEGIN(), END() and INTERVAL() run in none of the traced ones\n"
		       "begin and end it in probes that the thread itself hits");
}

/* Whether the address that has just been loaded goes to a call that keeps it for later: a timer's, or a kfunc. */
static bool is_called_later(const struct rewriter *rewriter)
{
	for (u32 i = rewriter->next; i < rewriter->function->ops->len; i++) {
		const struct bpf_insn *insn = &pl_asm_op(rewriter->function, i)->insn;

		if (pl_insn_is_helper_call(insn))
			return insn->imm == BPF_FUNC_timer_set_callback;
		if (pl_insn_is_call(insn))
			return insn->src_reg == BPF_PSEUDO_KFUNC_CALL;
	}
	return false;
}

/* It runs outside any hit, in whichever task it interrupts. A timer may set itself again, and stays with its linker. */
static const struct pl_asm *copy_timer_callback(const struct rewriter *outer, const struct pl_asm *function)
{
	struct pl_linker *linker = outer->caller.linker;
	struct rewriter rewriter = *outer;

	if (!outer->in_timer && !linker->of_timers) {
		linker->of_timers = pl_linker_new(linker->instance, outer->site, false);
		linker->of_timers->has_slots = false;
	}
	rewriter.caller = (struct pl_caller){ outer->in_timer ? linker : linker->of_timers, .announces = true };
	rewriter.in_timer = true;
	return copy_function(&rewriter, function, false);
}

/* For pl_asm_copy(): returns true when it has added code in place of @op, and false to have @op copied. */
static bool replace(struct pl_asm *code, const struct pl_op *op, void *data)
{
	struct rewriter *rewriter = data;
	const struct bpf_insn *insn = &op->insn;

	rewriter->next++;
	if (rewriter->foreign_loads && pl_foreign_load_add(rewriter->foreign_loads, rewriter->caller.linker, code))
		return true;
	if (op->callee) {
		/* The call comes first. A function that calls itself is then not new, and the copying ends. */
		struct pl_op *copied = pl_asm_raw(code, insn->code, insn->dst_reg, insn->src_reg, 0, 0);

		if (!pl_insn_is_call(insn) && is_called_later(rewriter))
			copied->callee = copy_timer_callback(rewriter, op->callee);
		else
			copied->callee = copy_function(rewriter, op->callee, false);
		return true;
	}
	if (insn->code == (BPF_JMP | BPF_CALL) && insn->src_reg == BPF_PSEUDO_KFUNC_CALL && insn->imm &&
	    (u32)insn->imm == rewriter->caller.linker->codegen->signal_kfunc)
		require_unsafe(rewriter, op, "sending a signal");
	if (!pl_insn_is_helper_call(insn))
		return false;
	if (insn->imm < PL_CALL_BASE || insn->imm > PL_CALL_LAST) {
		check_helper(rewriter, op);
		adjust_arguments(rewriter, code, insn->imm);
		return replace_helper(rewriter, code, insn->imm);
	}
	if (PL_CALL_KIND(insn->imm) == PL_CALL_PROBE_NAME) {
		if (rewriter->in_body)
			pl_probe_name_add(&rewriter->caller, code, rewriter->site, rewriter->context);
		else
			refuse(rewriter, op,
			       "current_probe() must be in a probe's body, or in a function that is __always_inline");
		return true;
	}
	if (PL_CALL_KIND(insn->imm) == PL_CALL_BEGIN_HOLD || PL_CALL_KIND(insn->imm) == PL_CALL_END_HOLD)
		check_hold(rewriter, op);
	if (!add_own_call(rewriter, code, PL_CALL_KIND(insn->imm), PL_CALL_NUMBER(insn->imm)))
		refuse(rewriter, op,
		       "this call needs a newer probelet; upgrade, or build the script again with this one");
	return true;
}

static const struct pl_asm *copy_function(const struct rewriter *outer, const struct pl_asm *function, bool is_body)
{
	struct rewriter rewriter = *outer;
	const struct pl_linker *linker = outer->caller.linker;

	rewriter.function = function;
	rewriter.next = 0;
	rewriter.in_body = is_body;
	rewriter.context = rewriter.updated_map = rewriter.tail_call = 0;
	rewriter.caller.has_context &= is_body;

	/* A body is copied once for each site, since what it needs depends on the site. */
	const void *subject = is_body ? (const void *)outer->site : function;
	struct pl_asm *copy = pl_linker_function(&rewriter.caller, subject, "%s", function->name);

	if (copy->ops->len)
		return copy;
	copy->author = is_body ? PL_BY_SCRIPT_AS_BODY : PL_BY_SCRIPT;
	copy->global = function->global;
	/* The wrapper inlines the body, and leaves the real context in r6. */
	if (is_body && (rewriter.caller.has_context || outer->site->fakes_context || outer->site->probe->asks_name)) {
		rewriter.context = pl_asm_alloc(copy, 8);
		pl_asm_store(copy, 8, PL_FP, rewriter.context, BPF_REG_6);
	}
	if (!linker->is_lean && pl_asm_calls(function, BPF_FUNC_map_update_elem, ~0U))
		rewriter.updated_map = pl_asm_alloc(copy, 8);
	/* A tail call in another function takes the place of that function only, and so does come back. */
	if (is_body && linker->has_slots && !linker->is_lean && pl_asm_calls(function, BPF_FUNC_tail_call, ~0U))
		rewriter.tail_call = pl_asm_alloc(copy, 8 * TAIL_CALL_ARGUMENTS);

	/* In fentry and its like, the verifier knows the arguments' types, and allows the loads as they are. */
	bool is_typed = outer->site->attr.type == BPF_PROG_TYPE_TRACING && !outer->site->syscall.name;
	bool has_numbers = is_body && outer->site->probe->kind && !is_typed;
	g_autoptr(pl_foreign_loads) foreign_loads =
		has_numbers ? pl_foreign_loads_new(function, copy, &outer->counters->unreadable) : NULL;

	rewriter.foreign_loads = foreign_loads;
	pl_asm_copy(copy, function, replace, &rewriter);
	return copy;
}

const struct pl_asm *pl_rewrite_body(const struct pl_caller *caller, const struct pl_site *site,
				     struct pl_site_counters *counters, GError **error)
{
	bool failed = false;
	const struct rewriter rewriter = { *caller, site, .counters = counters, .error = error, .failed = &failed };
	const struct pl_asm *body = copy_function(&rewriter, site->probe->body, true);

	return failed ? NULL : body;
}
