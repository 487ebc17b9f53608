#include "object/map_use.h"

#include "bpf/asm.h"
#include "object/sent_type.h"

#define ARGUMENTS 5

/* What is found in one function can tell more about another, so all are read until nothing new turns up. */
struct finder {
	const struct pl_script *script;
	struct pl_debug_info *info;
	GHashTable *uses;
	GPtrArray *functions;
	GHashTable *arguments;	/* by function: the maps and stack ids among its arguments */
	GHashTable *stack_maps; /* by a use: the index of a stack-trace map whose ids it holds */
	bool has_news;

	/* Of the function that is being read. */
	const struct pl_function *function;
	GHashTable *rings; /* by a reserving instruction: the use of its map */
};

static void free_use(void *data)
{
	struct pl_map_use *use = data;

	g_array_unref(use->fields);
	g_ptr_array_unref(use->sent_names);
	g_free(use);
}

static const char *name_of(const struct finder *finder, u32 symbol)
{
	const struct pl_object *object = finder->script->object;

	return pl_object_symbol_name(object, &object->symbols[symbol]);
}

/* Of the map that @held is, or comes from. */
static struct pl_map_use *use_of(const struct finder *finder, struct pl_held held)
{
	if (held.kind == PL_HELD_RESERVATION)
		return g_hash_table_lookup(finder->rings, GUINT_TO_POINTER(held.origin));
	if (held.kind == PL_HELD_MAP || held.kind == PL_HELD_MAP_VALUE || held.kind == PL_HELD_BUCKET ||
	    held.kind == PL_HELD_STACK_ID)
		return g_hash_table_lookup(finder->uses, name_of(finder, held.origin));
	return NULL;
}

static bool has_field(const struct pl_map_use *use, struct pl_found_field wanted)
{
	for (guint i = 0; use && i < use->fields->len; i++) {
		const struct pl_found_field *field = &g_array_index(use->fields, struct pl_found_field, i);

		if (field->part == wanted.part && field->offset == wanted.offset && field->hint == wanted.hint)
			return true;
	}
	return false;
}

static struct pl_held load_from_map(void *data, struct pl_held pointer)
{
	const struct finder *finder = data;
	const struct pl_map_use *use = use_of(finder, pointer);

	if (!has_field(use, (struct pl_found_field){ PL_PART_VALUE, pointer.offset, PL_HINT_STACK_NUMBER }))
		return (struct pl_held){ PL_HELD_UNKNOWN };
	return (struct pl_held){ PL_HELD_STACK_ID,
				 .origin = GPOINTER_TO_UINT(g_hash_table_lookup(finder->stack_maps, use)) };
}

/* Takes note if @value, which goes to that place, is a stack id. */
static void note_value(struct finder *finder, struct pl_map_use *use, enum pl_map_part part, u32 offset,
		       struct pl_held value)
{
	const struct pl_found_field place = { part, offset, PL_HINT_STACK_NUMBER };

	if (!use || value.kind != PL_HELD_STACK_ID || has_field(use, place))
		return;
	g_array_append_val(use->fields, place);
	g_hash_table_insert(finder->stack_maps, use, GUINT_TO_POINTER(value.origin));
	use_of(finder, value)->has_stack_fields = true;
	finder->has_news = true;
}

/* A helper copies @size bytes from @source to that part of the map. */
static void note_copy(struct finder *finder, const struct pl_flow_state *state, struct pl_map_use *use,
		      enum pl_map_part part, struct pl_held source, u32 size)
{
	for (u32 offset = 0; offset < MIN(size, PL_FRAME_SIZE); offset += PL_SLOT_SIZE) {
		struct pl_held place = pl_held_moved(source, offset);

		if (place.kind == PL_HELD_FRAME)
			note_value(finder, use, part, offset, pl_flow_slot(state, place.offset));
		if (place.kind == PL_HELD_MAP_VALUE)
			note_value(finder, use, part, offset, load_from_map(finder, place));
	}
}

static u32 size_in(struct pl_held held)
{
	return held.kind == PL_HELD_NUMBER ? (u32)held.offset : PL_FRAME_SIZE;
}

static void note_helper(struct finder *finder, u32 index, const struct pl_flow_state *state)
{
	const struct pl_held *r = state->registers;
	s32 helper = finder->function->insns[index].imm;
	struct pl_held held = r[helper == BPF_FUNC_perf_event_output ? 2 : 1];
	const struct pl_map *map =
		held.kind == PL_HELD_MAP ? pl_script_map(finder->script, name_of(finder, held.origin)) : NULL;
	struct pl_map_use *use = use_of(finder, held);

	if (!map)
		return;
	switch (helper) {
	case BPF_FUNC_map_update_elem:
		use->is_updated = true;
		use->holds_times |= map->value_size == sizeof(u64) && r[3].kind == PL_HELD_FRAME &&
				    pl_flow_slot(state, r[3].offset).kind == PL_HELD_TIME;
		note_copy(finder, state, use, PL_PART_KEY, r[2], map->key_size);
		note_copy(finder, state, use, PL_PART_VALUE, r[3], map->value_size);
		break;
	case BPF_FUNC_map_delete_elem:
		use->is_deleted_from = true;
		break;
	case BPF_FUNC_perf_event_output:
		note_copy(finder, state, use, PL_PART_VALUE, r[4], size_in(r[5]));
		break;
	case BPF_FUNC_ringbuf_output:
		note_copy(finder, state, use, PL_PART_VALUE, r[2], size_in(r[3]));
		break;
	case BPF_FUNC_ringbuf_reserve:
		g_hash_table_insert(finder->rings, GUINT_TO_POINTER(index), use);
		break;
	default:
		break;
	}
}

static struct pl_held *arguments_of(const struct finder *finder, const struct pl_function *function)
{
	if (!g_hash_table_contains(finder->arguments, function))
		g_hash_table_insert(finder->arguments, (void *)function, g_new0(struct pl_held, ARGUMENTS));
	return g_hash_table_lookup(finder->arguments, function);
}

/* A function that is given several maps in one argument has none that is known. */
static void note_call(struct finder *finder, const struct pl_function *callee, const struct pl_flow_state *state)
{
	struct pl_held *arguments = arguments_of(finder, callee);

	for (u32 i = 0; i < ARGUMENTS; i++) {
		struct pl_held given = state->registers[BPF_REG_1 + i];

		if (given.kind != PL_HELD_MAP && given.kind != PL_HELD_STACK_ID)
			continue;
		if (pl_held_equal(arguments[i], given) || arguments[i].kind == PL_HELD_ARGUMENT)
			continue;
		arguments[i] =
			arguments[i].kind ? (struct pl_held){ PL_HELD_ARGUMENT, .origin = BPF_REG_1 + i } : given;
		finder->has_news = true;
	}
}

static void note_store(struct finder *finder, struct pl_held place, struct pl_held value)
{
	const struct pl_found_field buckets = { PL_PART_VALUE, place.offset, PL_HINT_FOUND_POWERS };
	struct pl_map_use *use = use_of(finder, place);

	if (place.kind != PL_HELD_BUCKET)
		note_value(finder, use, PL_PART_VALUE, place.offset, value);
	else if (use && !has_field(use, buckets))
		g_array_append_val(use->fields, buckets);
}

static void visit(void *data, u32 index, const struct pl_flow_state *state)
{
	struct finder *finder = data;
	const struct bpf_insn *insn = &finder->function->insns[index];
	struct pl_held place = pl_held_moved(state->registers[insn->dst_reg], insn->off);

	if (pl_insn_is_helper_call(insn)) {
		note_helper(finder, index, state);
	} else if (insn->code == (BPF_JMP | BPF_CALL)) {
		const struct pl_function *callee =
			pl_function_of(finder->functions, finder->function->references[index].symbol);

		if (callee)
			note_call(finder, callee, state);
	} else if (BPF_CLASS(insn->code) == BPF_STX && place.offset >= 0) {
		note_store(finder, place, state->registers[insn->src_reg]);
	}
}

static void read_functions(struct finder *finder)
{
	for (guint i = 0; i < finder->functions->len; i++) {
		const struct pl_function *function = finder->functions->pdata[i];
		g_autofree bool *in_log2 = pl_debug_info_log2_code(finder->info, function);
		const struct pl_flow_visitor visitor = { load_from_map, visit, finder, in_log2 };

		finder->function = function;
		g_hash_table_remove_all(finder->rings);
		pl_flow_follow(finder->script->object, function, arguments_of(finder, function), &visitor);
	}
}

/* A record whose struct is not known is taken for the others', if it has that size. */
static void settle_sent(const GArray *sends, const struct pl_map *map, struct pl_map_use *use)
{
	const struct pl_type *type = NULL;
	bool is_agreed = true;

	for (guint i = 0; i < sends->len; i++) {
		const struct pl_send *send = &g_array_index(sends, struct pl_send, i);

		if (!pl_send_may_go_to(send, map) || !send->type)
			continue;
		type = type ?: send->type;
		is_agreed &= send->type->size == type->size && !strcmp(send->type->name, type->name);
		if (!g_ptr_array_find_with_equal_func(use->sent_names, send->type->name, g_str_equal, NULL))
			g_ptr_array_add(use->sent_names, (void *)send->type->name);
	}
	for (guint i = 0; type && i < sends->len; i++) {
		const struct pl_send *send = &g_array_index(sends, struct pl_send, i);

		if (pl_send_may_go_to(send, map) && !send->type)
			is_agreed &= send->size == type->size;
	}
	use->sent = is_agreed ? type : NULL;
}

static void find_sent_types(const struct finder *finder, struct pl_types *types)
{
	const struct pl_script *script = finder->script;
	g_autoptr(GArray) sends = g_array_new(false, false, sizeof(struct pl_send));

	for (guint i = 0; i < finder->functions->len; i++) {
		const struct pl_function *function = finder->functions->pdata[i];

		pl_sends_add(sends, script, finder->info, types, function, arguments_of(finder, function));
	}
	for (guint i = 0; i < script->maps->len; i++) {
		const struct pl_map *map = script->maps->pdata[i];
		struct pl_map_use *use = g_hash_table_lookup(finder->uses, map->name);

		if (use)
			settle_sent(sends, map, use);
	}
}

GHashTable *pl_map_uses_find(const struct pl_script *script, struct pl_types *types)
{
	g_autoptr(GPtrArray) functions = pl_functions_read(script->object);
	g_autoptr(GHashTable) arguments = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GHashTable) stack_maps = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) rings = g_hash_table_new(NULL, NULL);
	GHashTable *uses = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_use);
	g_autoptr(pl_debug_info) info = pl_debug_info_new(script->object, types);
	struct finder finder = {
		script, info, uses, functions, arguments, stack_maps, .has_news = true, .rings = rings
	};

	pl_object_for_each_symbol(symbol, script->object) {
		if (!pl_symbol_is_map(script->object, symbol))
			continue;

		struct pl_map_use *use = g_new0(struct pl_map_use, 1);

		use->fields = g_array_new(false, false, sizeof(struct pl_found_field));
		use->sent_names = g_ptr_array_new();
		g_hash_table_insert(uses, (void *)pl_object_symbol_name(script->object, symbol), use);
	}
	while (finder.has_news) {
		finder.has_news = false;
		read_functions(&finder);
	}
	find_sent_types(&finder, types);
	return uses;
}
