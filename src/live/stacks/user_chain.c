#include "live/stacks/user_chain.h"

struct walk {
	struct pl_user_chain *chain;
	const struct pl_chain_maker *maker;
	const struct pl_ring_sample_origin *origin;
	const struct pl_user_state *state;
	struct pl_unwinder *unwinder;
	u64 version;
	u32 python_next; /* the first of the state's frames that is not in the chain yet */
};

static const struct pl_user_state no_state;
static const struct pl_unwind_rule at_call = { .kind = PL_RULE_NO_FRAME };

void pl_user_chain_clear(struct pl_user_chain *chain)
{
	g_clear_pointer(&chain->entries, g_array_unref);
	g_clear_pointer(&chain->inputs, g_array_unref);
}

static void reset(struct pl_user_chain *chain)
{
	GArray *entries = chain->entries ?: g_array_new(false, false, sizeof(u64));
	GArray *inputs = chain->inputs ?: g_array_new(false, false, sizeof(struct pl_unwind_input));

	*chain = (struct pl_user_chain){ .entries = g_array_set_size(entries, 0),
					 .inputs = g_array_set_size(inputs, 0) };
}

static void add(struct pl_user_chain *chain, u64 entry, u32 file_hash)
{
	g_array_append_val(chain->entries, entry);
	chain->identity = pl_mix(chain->identity, entry ^ (u64)file_hash << 32, PL_ID_MULTIPLIER);
}

static void add_native(struct pl_user_chain *chain, u64 ip, bool is_return, u32 file_hash)
{
	if (chain->ip && !is_return)
		add(chain, PERF_CONTEXT_USER, 0);
	chain->ip = chain->ip ?: ip;
	add(chain, ip, file_hash);
}

static void truncate_chain(struct pl_user_chain *chain)
{
	add(chain, PL_TRUNCATED_ADDRESS, 0);
	chain->is_truncated = true;
}

void pl_user_chain_make_truncated(struct pl_user_chain *chain, u64 ip)
{
	reset(chain);
	add_native(chain, ip, false, 0);
	truncate_chain(chain);
}

/* Adds Python's frames up to the one at @end. False if one of them has no definition. */
static bool add_python(struct walk *walk, u32 end)
{
	for (; walk->python_next < end; walk->python_next++) {
		const struct pl_python_frame *frame = &walk->state->python[walk->python_next];
		enum pl_python_lookup lookup = PL_PYTHON_NOT_STARTED;
		u64 address;

		if (frame->code)
			lookup = pl_languages_find_frame(walk->maker->languages, walk->origin, frame, &address,
							 walk->maker->definitions);
		if (lookup == PL_PYTHON_UNKNOWN) {
			walk->python_next = walk->state->python_count;
			return false;
		}
		if (lookup == PL_PYTHON_FOUND)
			add(walk->chain, address, 0);
	}
	return true;
}

/*
 * Adds the Python frames that the native frame from @start to @end was running. They stand before it, as its callees.
 * False if the stack has to end here.
 */
static bool add_python_of(struct walk *walk, u64 start, u64 end, bool runs_python)
{
	const struct pl_user_state *state = walk->state;

	for (u32 i = walk->python_next; i < state->python_count; i++) {
		if (state->python[i].code)
			continue;
		if (state->python[i].position < start || state->python[i].position >= end)
			return true;
		if (!add_python(walk, i + 1))
			return false;
		runs_python = false;
	}
	/* No mark is left, so if this frame runs Python, it is the one whose frames were cut. */
	return !runs_python || !(state->flags & PL_USER_PYTHON_CUT);
}

/* The kernel's return probe has put an address of its own on the stack, and keeps the real one. */
static bool restore_return_address(const struct walk *walk)
{
	struct pl_unwinder *unwinder = walk->unwinder;

	for (u32 i = 0; i < walk->state->return_count; i++) {
		const struct pl_pending_return *pending = &walk->state->returns[i];

		if (unwinder->sp - pending->sp <= sizeof(u64)) {
			unwinder->ip = pending->address & pl_machine.code_address_mask;
			unwinder->is_return = true;
			return true;
		}
	}
	return false;
}

static const struct pl_code_place *find_place(const struct walk *walk, const struct pl_unwinder *unwinder)
{
	return pl_code_files_find(walk->maker->files, (s32)walk->origin->task, walk->version,
				  unwinder->ip - unwinder->is_return);
}

/*
 * Code without rules may leave the frame pointer as its caller had it, and following that would skip the caller. What
 * is in the place of a return address tells more. The vDSO of arm64 is such code, and so is much assembly in libraries.
 */
static const struct pl_unwind_rule *rule_without_table(const struct walk *walk, struct pl_code_place own)
{
	static const struct pl_unwind_rule by_frame_pointer = { .kind = PL_RULE_FRAME_POINTER };
	static const struct pl_unwind_rule by_link = { .kind = PL_RULE_LINK_REGISTER },
					   unknown = { .kind = PL_RULE_UNKNOWN };
	struct pl_unwinder trial = *walk->unwinder;
	const struct pl_code_place *caller =
		pl_unwind_step(&trial, &at_call) == PL_UNWOUND_CALLER ? find_place(walk, &trial) : NULL;

	/* Had the function made a call, its link register would point into itself. */
	if (pl_machine.has_link_register)
		return caller && caller->file_hash != own.file_hash ? &by_link : &by_frame_pointer;
	return caller && own.is_in_library ? &unknown : &by_frame_pointer;
}

static const struct pl_unwind_rule *choose_rule(const struct walk *walk, const struct pl_code_place *place, u32 flags)
{
	if (flags & (PL_USER_AT_ENTRY | PL_USER_AT_RETURN))
		return &at_call;
	if (place->rule.kind == PL_RULE_FRAME_POINTER && !walk->unwinder->is_return)
		return rule_without_table(walk, *place);
	return &place->rule;
}

/* Adds the unwinder's frame, and moves on to its caller. */
static enum pl_unwind_result take_frame(struct walk *walk, bool is_innermost)
{
	struct pl_unwinder *unwinder = walk->unwinder;
	u32 flags = is_innermost ? walk->state->flags : 0;
	const struct pl_code_place *place = find_place(walk, unwinder);

	if (!place && restore_return_address(walk))
		place = find_place(walk, unwinder);
	if (!place) {
		/* Any other address that is no code is no frame either. */
		if (is_innermost)
			add_native(walk->chain, unwinder->ip, false, 0);
		return PL_UNWOUND_LOST;
	}

	/* Looking up another place may overwrite this one. */
	const u32 file_hash = place->file_hash;
	const bool runs_python = place->runs_python;
	const struct pl_unwind_rule *rule = choose_rule(walk, place, flags);
	u64 ip = unwinder->ip, sp = unwinder->sp;
	bool is_return = unwinder->is_return && !rule->is_signal;
	enum pl_unwind_result result = pl_unwind_step(unwinder, rule);

	walk->chain->lacks_python |= runs_python && !walk->state->python_count && rule != &at_call;
	if (result == PL_UNWOUND_CALLER && !rule->is_signal && !add_python_of(walk, sp, unwinder->sp, runs_python))
		return PL_UNWOUND_LOST;
	if (!(flags & PL_USER_AT_RETURN))
		add_native(walk->chain, ip, is_return, file_hash);
	return result;
}

void pl_user_chain_make(struct pl_user_chain *chain, const struct pl_chain_maker *maker,
			const struct pl_ring_sample_origin *origin, const struct pl_user_state *state,
			struct pl_unwinder *unwinder)
{
	struct walk walk = { chain,    maker,
			     origin,   state ?: &no_state,
			     unwinder, .version = pl_tasks_mappings_version(maker->tasks, (s32)origin->task) };

	reset(chain);
	chain->identity = walk.state->program;
	chain->root = walk.state->root;
	chain->sp = unwinder->sp;
	unwinder->inputs = chain->root ? chain->inputs : NULL;

	enum pl_unwind_result result = take_frame(&walk, true);

	while (result == PL_UNWOUND_CALLER && chain->entries->len < PL_MAX_USER_FRAMES)
		result = take_frame(&walk, false);
	if (result == PL_UNWOUND_ROOT) {
		chain->lacks_python |= walk.python_next < walk.state->python_count;
		return;
	}
	/* Python's further frames are known, although the native ones between them are not. */
	add_python(&walk, walk.state->python_count);
	truncate_chain(chain);
}
