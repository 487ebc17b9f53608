#include "link/calls.h"

#include "instance/timers.h"
#include "probe/args/fetch.h"

static u32 flags_of(const struct pl_site *site, bool has_returned)
{
	return (site->call.in_go ? PL_CALL_IN_GO : 0) | (has_returned ? PL_CALL_HAS_RETURNED : 0);
}

/* Fills the struct pl_call_key at r2, and sets r0 to the cookie. */
static void locate(const struct pl_wrapper *wrapper, bool has_returned)
{
	pl_asm_load(wrapper->code, 8, BPF_REG_1, PL_FP, wrapper->context);
	pl_asm_set(wrapper->code, BPF_REG_3, flags_of(wrapper->site, has_returned));
	pl_asm_call(wrapper->code, wrapper->caller.linker->routines->locate_call);
}

/* NULL for a site at which every hit runs the body. */
static const struct pl_asm *routine_of(const struct pl_site *site, const struct pl_routines *routines)
{
	switch (site->call.role) {
	case PL_CALL_ROLE_ENTRY:
		return site->call.has_loops ? routines->enter_call : NULL;
	case PL_CALL_ROLE_FOLLOWER:
		return routines->follow_call;
	case PL_CALL_ROLE_RETURN:
		return routines->return_from_call;
	case PL_CALL_ROLE_KERNEL_RETURN:
		return routines->leave_call;
	case PL_CALL_ROLE_SESSION:
		return routines->step_session;
	default:
		return NULL;
	}
}

/* If r6 is @verdict, raises @counter and goes to @then. */
static void count_verdict(const struct pl_wrapper *wrapper, u32 *counter, enum pl_call_verdict verdict, pl_label then)
{
	struct pl_counters *counters = &wrapper->caller.linker->codegen->counters;
	pl_label other = pl_asm_label(wrapper->code);

	pl_asm_jump_imm(wrapper->code, BPF_JNE, BPF_REG_6, verdict, other);
	pl_counter_increment(counters, wrapper->code, pl_counter_once(counters, counter));
	pl_asm_goto(wrapper->code, then);
	pl_asm_place(wrapper->code, other);
}

/* A session's program gets the return probe by returning 0. */
static void obey_session(struct pl_wrapper *wrapper)
{
	pl_label other = pl_asm_label(wrapper->code);

	count_verdict(wrapper, &wrapper->counters->unseen_returns, PL_CALL_UNSEEN, wrapper->skip);
	pl_asm_jump_imm(wrapper->code, BPF_JNE, BPF_REG_6, PL_CALL_PROBE_RETURN, other);
	pl_asm_return(wrapper->code, 0);
	pl_asm_place(wrapper->code, other);
}

void pl_calls_check(struct pl_wrapper *wrapper)
{
	const struct pl_site *site = wrapper->site;
	const struct pl_asm *routine = routine_of(site, wrapper->caller.linker->routines);
	struct pl_asm *code = wrapper->code;

	if (!routine)
		return;

	s16 key = pl_asm_alloc(code, sizeof(struct pl_call_key));
	pl_label run = pl_asm_label(code);

	pl_asm_address(code, BPF_REG_2, PL_FP, key);
	locate(wrapper, site->call.role == PL_CALL_ROLE_KERNEL_RETURN);
	pl_asm_load(code, 8, BPF_REG_1, PL_FP, wrapper->context);
	pl_asm_address(code, BPF_REG_2, PL_FP, key);
	pl_asm_set(code, BPF_REG_3, site->call.owner);
	pl_asm_mov(code, BPF_REG_4, BPF_REG_0);
	pl_asm_call(code, routine);
	pl_asm_mov(code, BPF_REG_6, BPF_REG_0);
	if (site->call.role == PL_CALL_ROLE_FOLLOWER)
		count_verdict(wrapper, &wrapper->counters->opened_calls, PL_CALL_OPENED, wrapper->skip);
	if (pl_site_is_user_return(site))
		count_verdict(wrapper, &wrapper->counters->closed_calls, PL_CALL_CLOSED, run);
	if (site->call.role == PL_CALL_ROLE_SESSION)
		obey_session(wrapper);
	pl_asm_jump_imm(code, BPF_JNE, BPF_REG_6, PL_CALL_RUN, wrapper->skip);
	pl_asm_place(code, run);
}

/* A timer may be used in a function that lacks the context, so the key is kept in scratch memory. Sets r0 to it. */
static void find_key(struct pl_linker *linker, struct pl_asm *code)
{
	pl_linker_region(linker, code, sizeof(struct pl_call_key), "call");
}

static void call_with_key(struct pl_linker *linker, struct pl_asm *code, const struct pl_declared *timer,
			  const struct pl_asm *routine)
{
	find_key(linker, code);
	pl_asm_mov(code, BPF_REG_1, BPF_REG_0);
	/* Any number would do that no other timer of the run has. */
	pl_asm_set(code, BPF_REG_2, timer->failed);
	pl_asm_call(code, routine);
}

/* A call is known by the stack pointer at its entry, and a late site's prologue has moved that. */
static void undo_prologue(const struct pl_wrapper *wrapper)
{
	const struct pl_call_site *call = &wrapper->site->call;
	struct pl_asm *code = wrapper->code;
	s16 entry_sp = pl_asm_alloc(code, 8);
	pl_label done = pl_asm_label(code);

	pl_asm_load(code, 8, BPF_REG_6, PL_FP, wrapper->context);
	pl_fetch_location(code, BPF_REG_6, &call->entry_sp, entry_sp, done);
	find_key(wrapper->caller.linker, code);
	pl_asm_load(code, 8, BPF_REG_1, PL_FP, entry_sp);
	pl_asm_load(code, 8, BPF_REG_2, BPF_REG_6, (s16)pl_location_of_register(pl_machine.sp).base);
	pl_asm_alu(code, BPF_SUB, BPF_REG_1, BPF_REG_2);
	pl_asm_load(code, 8, BPF_REG_2, BPF_REG_0, offsetof(struct pl_call_key, goroutine));
	/* In a goroutine, the place counts down from the stack's top. */
	pl_label counts_up = pl_asm_label(code);

	pl_asm_jump_imm(code, BPF_JEQ, BPF_REG_2, 0, counts_up);
	pl_asm_alu_imm(code, BPF_MUL, BPF_REG_1, -1);
	pl_asm_place(code, counts_up);
	pl_asm_load(code, 8, BPF_REG_2, BPF_REG_0, offsetof(struct pl_call_key, place));
	pl_asm_alu(code, BPF_ADD, BPF_REG_2, BPF_REG_1);
	pl_asm_store(code, 8, BPF_REG_0, offsetof(struct pl_call_key, place), BPF_REG_2);
	pl_asm_place(code, done);
}

void pl_calls_prepare_timers(const struct pl_wrapper *wrapper)
{
	struct pl_linker *linker = wrapper->caller.linker;
	const struct pl_site *site = wrapper->site;
	g_autoptr(GList) declarations = g_hash_table_get_values(linker->instance->declared);

	if (!linker->times_calls)
		return;
	find_key(linker, wrapper->code);
	pl_asm_mov(wrapper->code, BPF_REG_2, BPF_REG_0);
	locate(wrapper, pl_site_is_user_return(site) && site->call.role != PL_CALL_ROLE_RETURN);
	if (site->call.role != PL_CALL_ROLE_ENTRY)
		return;
	if (site->call.is_late)
		undo_prologue(wrapper);
	/* An earlier call at this place may have left a start behind, and the body need not make a new one. */
	for (const GList *item = declarations; item; item = item->next) {
		const struct pl_declared *timer = item->data;

		if (timer->scope == PL_TIMER_OF_CALL && pl_probe_starts_timer(site->probe, timer))
			call_with_key(linker, wrapper->code, timer, linker->routines->stop_call_timer);
	}
}

void pl_timer_add_start(struct pl_linker *linker, struct pl_asm *code, const struct pl_site *site,
			const struct pl_declared *timer)
{
	const struct pl_routines *routines = linker->routines;
	pl_label started = pl_asm_label(code);

	/* An inlined copy has no return to stop it. */
	if (timer->scope == PL_TIMER_OF_CALL && site->call.role != PL_CALL_ROLE_ENTRY) {
		pl_asm_set(code, BPF_REG_0, 1);
	} else if (timer->scope == PL_TIMER_OF_THREAD) {
		pl_asm_map(code, BPF_REG_1, &timer->map->fd);
		pl_asm_call(code, routines->start_timer);
	} else {
		linker->times_calls = true;
		call_with_key(linker, code, timer,
			      timer->scope == PL_TIMER_OF_CALL ? routines->start_call_timer
							       : routines->start_goroutine_timer);
	}
	pl_asm_jump_imm(code, BPF_JNE, BPF_REG_0, 0, started);
	pl_counter_increment(&linker->codegen->counters, code, timer->failed);
	pl_asm_place(code, started);
}

void pl_timer_add_stop(struct pl_linker *linker, struct pl_asm *code, const struct pl_declared *timer)
{
	const struct pl_routines *routines = linker->routines;

	if (timer->scope == PL_TIMER_OF_THREAD) {
		pl_asm_map(code, BPF_REG_1, &timer->map->fd);
		pl_asm_call(code, routines->stop_timer);
		return;
	}
	linker->times_calls = true;
	call_with_key(linker, code, timer,
		      timer->scope == PL_TIMER_OF_CALL ? routines->stop_call_timer : routines->stop_goroutine_timer);
}

/* Calls the @routine of a call's timer with the two arguments in r1 and r2, after the call's key and the timer. */
static const struct pl_asm *pass_to_call_timer(const struct pl_caller *caller, const struct pl_declared *timer,
					       const struct pl_asm *routine)
{
	struct pl_asm *code = pl_linker_function(caller, timer, "%s", routine->name);

	if (code->ops->len)
		return code;
	caller->linker->times_calls = true;
	pl_asm_mov(code, BPF_REG_6, BPF_REG_1);
	pl_asm_mov(code, BPF_REG_7, BPF_REG_2);
	find_key(caller->linker, code);
	pl_asm_mov(code, BPF_REG_1, BPF_REG_0);
	pl_asm_set(code, BPF_REG_2, timer->failed);
	pl_asm_mov(code, BPF_REG_3, BPF_REG_6);
	pl_asm_mov(code, BPF_REG_4, BPF_REG_7);
	pl_asm_call(code, routine);
	pl_asm_exit(code);
	return code;
}

void pl_timer_add_keep(const struct pl_caller *caller, struct pl_asm *code, const struct pl_site *site,
		       const struct pl_declared *timer)
{
	const struct pl_routines *routines = caller->linker->routines;

	if (timer->scope == PL_TIMER_OF_THREAD) {
		pl_asm_mov(code, BPF_REG_3, BPF_REG_2);
		pl_asm_mov(code, BPF_REG_2, BPF_REG_1);
		pl_asm_map(code, BPF_REG_1, &timer->map->fd);
		pl_asm_call(code, routines->keep_with_timer);
	} else if (site->call.role == PL_CALL_ROLE_ENTRY) {
		pl_label kept = pl_asm_label(code);

		pl_asm_call(code, pass_to_call_timer(caller, timer, routines->keep_with_call_timer));
		pl_asm_jump_imm(code, BPF_JNE, BPF_REG_0, 0, kept);
		pl_counter_increment(&caller->linker->codegen->counters, code, timer->failed);
		pl_asm_place(code, kept);
	}
}

void pl_timer_add_take(const struct pl_caller *caller, struct pl_asm *code, const struct pl_declared *timer)
{
	if (timer->scope == PL_TIMER_OF_THREAD) {
		pl_asm_mov(code, BPF_REG_2, BPF_REG_1);
		pl_asm_map(code, BPF_REG_1, &timer->map->fd);
		pl_asm_call(code, caller->linker->routines->take_from_timer);
	} else {
		pl_asm_set(code, BPF_REG_2, 0);
		pl_asm_call(code, pass_to_call_timer(caller, timer, caller->linker->routines->take_from_call_timer));
	}
}

/* Sets r1 and r2 for the routines of bpf/runtime/holds.h. */
static void pass_holds(struct pl_linker *linker, struct pl_asm *code)
{
	if (linker->instance->holds_calls) {
		linker->times_calls = true;
		find_key(linker, code);
		pl_asm_mov(code, BPF_REG_2, BPF_REG_0);
	} else {
		pl_asm_set(code, BPF_REG_2, 0);
	}
	pl_asm_map(code, BPF_REG_1, &linker->codegen->holds->fd);
}

void pl_hold_add_begin(struct pl_linker *linker, struct pl_asm *code, const struct pl_site *site)
{
	/* An inlined copy has no return to end it. */
	if (linker->instance->holds_calls && site->call.role != PL_CALL_ROLE_ENTRY) {
		pl_asm_set(code, BPF_REG_0, 0);
		return;
	}
	pass_holds(linker, code);
	pl_asm_call(code, linker->routines->begin_hold);
}

void pl_hold_add_end(const struct pl_caller *caller, struct pl_asm *code)
{
	struct pl_asm *end = pl_linker_function(caller, NULL, "end hold");

	pl_asm_call(code, end);
	if (end->ops->len)
		return;
	pl_asm_mov(end, BPF_REG_6, BPF_REG_1);
	pass_holds(caller->linker, end);
	pl_asm_mov(end, BPF_REG_3, BPF_REG_6);
	pl_asm_call(end, caller->linker->routines->end_hold);
	pl_asm_return(end, 0);
}
