/*
 * The flow says what the call's pointer points to. BTF has the type of a map's value or a global variable. For anything
 * else, DWARF has the variable that lies at that place of the frame, or a pointer variable with the same address.
 */
#include "object/sent_type.h"

#include <bpf/btf.h>

#include "bpf/asm.h"

#define MAX_ALIGNMENT 64

struct call {
	struct pl_send send;
	u32 index;
	struct pl_held data;
};

/* A pointer variable, and what it held. */
struct pointer {
	const struct pl_local *local;
	struct pl_held held;
};

struct finder {
	const struct pl_script *script;
	struct pl_debug_info *info;
	struct pl_types *types;
	const struct pl_function *function;
	GArray *locals;
	GArray *calls;
	GArray *pointers;
	u32 frame_size;
};

static const char *name_of(const struct finder *finder, struct pl_held held)
{
	const struct pl_object *object = finder->script->object;

	return pl_object_symbol_name(object, &object->symbols[held.origin]);
}

static void add_call(struct finder *finder, u32 index, enum bpf_map_type type, struct pl_held map, struct pl_held data,
		     struct pl_held size)
{
	const struct call call = {
		.send = { type, map.kind == PL_HELD_MAP ? name_of(finder, map) : NULL,
			  size.kind == PL_HELD_NUMBER ? size.offset : 0 },
		.index = index,
		.data = data,
	};

	g_array_append_val(finder->calls, call);
}

static void note_helper(struct finder *finder, u32 index, const struct pl_held *r)
{
	switch (finder->function->insns[index].imm) {
	case BPF_FUNC_perf_event_output:
		add_call(finder, index, BPF_MAP_TYPE_PERF_EVENT_ARRAY, r[2], r[4], r[5]);
		break;
	case BPF_FUNC_ringbuf_output:
		add_call(finder, index, BPF_MAP_TYPE_RINGBUF, r[1], r[2], r[3]);
		break;
	case BPF_FUNC_ringbuf_reserve:
		add_call(finder, index, BPF_MAP_TYPE_RINGBUF, r[1],
			 (struct pl_held){ PL_HELD_RESERVATION, .origin = index }, r[2]);
		break;
	case BPF_FUNC_ringbuf_reserve_dynptr:
		add_call(finder, index, BPF_MAP_TYPE_RINGBUF, r[1], (struct pl_held){ PL_HELD_UNKNOWN }, r[2]);
		break;
	default:
		break;
	}
}

/* The frame's size is recorded nowhere, so it is taken from the lowest address that the code uses. */
static void note_address(struct finder *finder, struct pl_held address)
{
	if (address.kind == PL_HELD_FRAME && address.offset < 0 && address.offset >= -PL_FRAME_SIZE)
		finder->frame_size = MAX(finder->frame_size, PL_ROUND_UP((u32)-address.offset, 8));
}

static void visit(void *data, u32 index, const struct pl_flow_state *state)
{
	struct finder *finder = data;
	const struct bpf_insn *insn = &finder->function->insns[index];

	if (pl_insn_is_helper_call(insn))
		note_helper(finder, index, state->registers);
	if (BPF_CLASS(insn->code) == BPF_ST || BPF_CLASS(insn->code) == BPF_STX)
		note_address(finder, pl_held_moved(state->registers[insn->dst_reg], insn->off));
	for (u32 i = 0; i < MAX_BPF_REG; i++)
		note_address(finder, state->registers[i]);
	for (guint i = 0; i < finder->locals->len; i++) {
		const struct pl_local *local = &g_array_index(finder->locals, struct pl_local, i);

		if (local->first == index && !local->in_frame && local->type->kind == PL_SOURCE_POINTER)
			g_array_append_vals(finder->pointers,
					    &(struct pointer){ local, state->registers[local->place] }, 1);
	}
}

static struct pl_held load_nothing(void *data, struct pl_held pointer)
{
	return (struct pl_held){ PL_HELD_UNKNOWN };
}

/* The struct that starts @offset bytes into @type: the one of that @size, or else the outermost that has room. */
static const struct pl_type *struct_at(const struct pl_type *type, s64 offset, u32 size)
{
	if (!type || !pl_type_is_compound(type) || offset < 0 || offset + size > type->size)
		return NULL;

	bool fits = offset == 0 && type->kind == PL_TYPE_STRUCT;

	if (fits && (!size || size == type->size))
		return type;
	for (u32 i = 0; i < type->count; i++) {
		const struct pl_member *member = &type->members[i];
		const struct pl_type *inner = struct_at(member->type, offset - member->bit_offset / 8, size);

		if (inner && (!fits || inner->size == size))
			return inner;
	}
	return fits ? type : NULL;
}

static const struct pl_type *type_by_btf(const struct finder *finder, struct pl_held data)
{
	const struct pl_script *script = finder->script;
	const struct pl_map *map = data.kind == PL_HELD_MAP_VALUE ? pl_script_map(script, name_of(finder, data)) : NULL;
	int id = map ? (int)map->value_type_id : 0;

	if (data.kind == PL_HELD_GLOBAL && script->btf)
		id = btf__find_by_name_kind(script->btf, name_of(finder, data), BTF_KIND_VAR);
	return id > 0 ? pl_type_from_btf(finder->types, script->btf, id, NULL) : NULL;
}

/* The best of the variables that could be the record. */
struct choice {
	const struct pl_type *type;
	int merit;
	bool is_tied;
};

/* What follows such a struct is part of the record, and its fields would leave that out. */
static bool is_open_ended(const struct pl_source_type *type)
{
	return type->count && !type->members[type->count - 1].type->size;
}

/* Variables that never live at one time can share their memory, so one that is in scope at the call comes first. */
static void offer(const struct finder *finder, const struct call *call, const struct pl_local *local,
		  struct pl_source_type *source, s64 offset, struct choice *choice)
{
	if (!pl_source_has_members(source) || offset < 0 || (u64)offset >= source->size ||
	    (is_open_ended(source) && !call->send.size))
		return;

	const struct pl_type *type = struct_at(pl_debug_info_convert(finder->info, source), offset, call->send.size);
	Dwarf_Die scope = local->scope;
	u64 address = finder->function->symbol->st_value + call->index * sizeof(struct bpf_insn);

	if (!type)
		return;

	int merit = 1 + (dwarf_haspc(&scope, address) > 0) + 2 * (type->size == call->send.size);

	if (merit > choice->merit)
		*choice = (struct choice){ type, merit, false };
	else if (merit == choice->merit)
		choice->is_tied |= type->size != choice->type->size || strcmp(type->name, choice->type->name) != 0;
}

static struct choice choose_in_frame(const struct finder *finder, const struct call *call, u32 frame_size)
{
	struct choice choice = { 0 };

	for (guint i = 0; i < finder->locals->len; i++) {
		const struct pl_local *local = &g_array_index(finder->locals, struct pl_local, i);

		if (local->in_frame)
			offer(finder, call, local, local->type, call->data.offset - pl_local_offset(local, frame_size),
			      &choice);
	}
	return choice;
}

/* Clang pads a frame to the alignment of its variables, which DWARF does not give. So wider ones are tried too. */
static struct choice choose_variable(const struct finder *finder, const struct call *call)
{
	for (u32 alignment = 8; alignment <= MAX_ALIGNMENT; alignment *= 2) {
		struct choice choice = choose_in_frame(finder, call, PL_ROUND_UP(finder->frame_size, alignment));

		if (choice.type && choice.type->size == call->send.size)
			return choice;
	}
	return choose_in_frame(finder, call, finder->frame_size);
}

static const struct pl_type *type_by_dwarf(const struct finder *finder, const struct call *call)
{
	struct choice choice = { 0 };

	if (call->data.kind == PL_HELD_FRAME)
		choice = choose_variable(finder, call);
	for (guint i = 0; i < finder->pointers->len; i++) {
		const struct pointer *pointer = &g_array_index(finder->pointers, struct pointer, i);

		if (pl_held_equal(pointer->held, call->data))
			offer(finder, call, pointer->local, pl_source_target(pointer->local->type), 0, &choice);
	}
	return choice.is_tied ? NULL : choice.type;
}

/* For an object without DWARF. Some loaders have their users keep a struct in the BTF with a pointer that is unused. */
static const struct pl_type *type_by_unused_pointer(const struct finder *finder, u32 size)
{
	const struct btf *btf = finder->script->btf;
	int found = 0;

	for (u32 id = 1; btf && id < btf__type_cnt(btf); id++) {
		int own = btf_is_var(btf__type_by_id(btf, id)) ? btf__resolve_type(btf, id) : 0;
		const struct btf_type *pointer = own > 0 ? btf__type_by_id(btf, own) : NULL;
		int target = pointer && btf_is_ptr(pointer) ? btf__resolve_type(btf, pointer->type) : 0;

		if (target <= 0 || !btf_is_struct(btf__type_by_id(btf, target)) ||
		    btf__resolve_size(btf, target) != size)
			continue;
		if (found && found != target)
			return NULL;
		found = target;
	}
	return found ? pl_type_from_btf(finder->types, btf, found, NULL) : NULL;
}

static const struct pl_type *type_of(const struct finder *finder, const struct call *call)
{
	if (call->data.kind < PL_HELD_FRAME || call->data.offset == PL_ANY_OFFSET)
		return NULL;

	const struct pl_type *type = type_by_dwarf(finder, call);

	if (!type)
		type = struct_at(type_by_btf(finder, call->data), call->data.offset, call->send.size);
	if (!type && !finder->locals->len && call->send.size)
		type = type_by_unused_pointer(finder, call->send.size);
	return type;
}

void pl_sends_add(GArray *sends, const struct pl_script *script, struct pl_debug_info *info, struct pl_types *types,
		  const struct pl_function *function, const struct pl_held *arguments)
{
	g_autoptr(GArray) locals = pl_debug_info_locals(info, function->symbol);
	g_autoptr(GArray) calls = g_array_new(false, false, sizeof(struct call));
	g_autoptr(GArray) pointers = g_array_new(false, false, sizeof(struct pointer));
	struct finder finder = { script, info, types, function, locals, calls, pointers, 0 };

	pl_flow_follow(script->object, function, arguments,
		       &(struct pl_flow_visitor){ load_nothing, visit, &finder, NULL });
	for (guint i = 0; i < calls->len; i++) {
		struct call *call = &g_array_index(calls, struct call, i);

		call->send.type = type_of(&finder, call);
		g_array_append_val(sends, call->send);
	}
}
