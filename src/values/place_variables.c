/*
 * Finds a place's variables. DWARF says where they are, but at a function's first instruction it often describes the
 * frame that is yet to be filled. There the calling convention answers, or else the probe moves past the prologue.
 */
#include "symbols/scopes.h"
#include "values/convention.h"

#define VARIABLE(variables, i) (&g_array_index(variables, struct pl_variable, i))

static int language_of(const struct pl_place *place)
{
	Dwarf_Die pattern = pl_place_pattern(place), scope = place->scope, unit;
	int language = dwarf_srclang(dwarf_diecu(&scope, &unit, NULL, NULL));

	/* With link-time optimisation, the code is in a unit of its own. */
	return dwarf_diecu(&pattern, &unit, NULL, NULL) && dwarf_srclang(&unit) > 0 ? dwarf_srclang(&unit) : language;
}

static GArray *registers_of(struct pl_source_types *types, struct pl_binary *binary, const struct pl_place *place)
{
	bool is_go = pl_binary_is_go(binary) && place->symbol && strchr(place->symbol->name, '.');
	u32 count = is_go ? pl_machine.go_argument_count : pl_machine.argument_count;
	struct pl_source_type *word = pl_source_integer(types, sizeof(u64), false, PL_HINT_HEX);
	GArray *variables = pl_variables_new();

	for (u32 i = 0; i < count; i++) {
		g_autofree char *name = g_strdup_printf("arg%u", i);
		u32 number = is_go ? pl_machine.go_arguments[i] : pl_machine.arguments[i];

		pl_variable_add_piece(pl_variables_add(variables, name, word), 0, word->size,
				      pl_location_of_register(number), false);
	}
	return variables;
}

/* The parameters of a variadic template. */
static void collect_pack(Dwarf_Die *pack, GArray *dies)
{
	pl_for_each_child(child, pack)
		g_array_append_val(dies, child);
}

static void collect_parameters(Dwarf_Die *function, bool wants_results, GArray *dies)
{
	pl_for_each_child(child, function) {
		if (dwarf_tag(&child) == DW_TAG_formal_parameter && pl_parameter_is_result(&child) == wants_results &&
		    !pl_parameter_is_hidden(&child))
			g_array_append_val(dies, child);
		if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack)
			collect_pack(&child, dies);
	}
}

/* One that has no name, or shares it, is called after its position. */
static GArray *declare(struct pl_source_types *types, const GArray *dies, const char *prefix)
{
	GArray *variables = pl_variables_new();

	for (guint i = 0; i < dies->len; i++) {
		Dwarf_Die *die = &g_array_index(dies, Dwarf_Die, i);
		const char *name = dwarf_diename(die) ?: "";
		g_autofree char *numbered = g_strdup_printf("%s%u", prefix, i);
		bool has_name = (g_ascii_isalpha(*name) || (u8)*name >= 0x80 || (*name == '_' && name[1])) &&
				!pl_variables_find(variables, name);

		pl_variables_add(variables, has_name ? name : numbered, pl_source_type_of(types, die));
	}
	return variables;
}

static GArray *go_variables(struct pl_source_types *types, const struct pl_place *place, bool wants_results)
{
	g_autoptr(GArray) parameter_dies = g_array_new(false, false, sizeof(Dwarf_Die));
	g_autoptr(GArray) result_dies = g_array_new(false, false, sizeof(Dwarf_Die));
	/* What an inlined function was made from lacks the parameters that have no name. */
	Dwarf_Die function = place->scope;

	collect_parameters(&function, false, parameter_dies);
	collect_parameters(&function, true, result_dies);

	g_autoptr(GArray) parameters = declare(types, parameter_dies, "arg");
	g_autoptr(GArray) results = declare(types, result_dies, "r");

	pl_go_pass(parameters, results);
	return g_array_ref(wants_results ? results : parameters);
}

/* A generic function takes a dictionary that is not listed, and one in assembly takes everything on the stack. */
static bool follows_go_convention(const struct pl_place *place)
{
	return place->is_entry && !strchr(place->symbol->name, '[') && !g_str_has_suffix(place->symbol->name, ".abi0");
}

static bool is_argument_register(int offset)
{
	for (u32 i = 0; i < pl_machine.argument_count; i++)
		if (pl_machine.registers[pl_machine.arguments[i]].offset == offset)
			return true;
	return false;
}

static bool is_from_gcc(const struct pl_place *place)
{
	Dwarf_Die scope = place->scope, unit;
	Dwarf_Attribute attribute;
	const char *producer =
		dwarf_formstring(dwarf_attr(dwarf_diecu(&scope, &unit, NULL, NULL), DW_AT_producer, &attribute));

	return producer && g_str_has_prefix(producer, "GNU ");
}

/*
 * Whether a piece's place holds only once the frame is set up. GCC counts from the caller's stack pointer, so what it
 * puts above that is there from the start. LLVM counts from the registers as they will be.
 */
static bool needs_frame(const struct pl_piece *piece, const struct pl_place *place)
{
	const struct pl_location *location = &piece->storage.location;

	if (piece->whereabouts != PL_KNOWN_PLACE || (!piece->storage.in_memory && !location->read_count))
		return false;
	if (location->base == pl_machine.registers[pl_machine.sp].offset)
		return !is_from_gcc(place) || location->addend < (s64)pl_machine.stack_arguments;
	return !piece->storage.uses_ip && !piece->storage.is_listed && !is_argument_register(location->base);
}

/* Takes from @parameters the pieces that are no good at the first instruction. Returns whether there were any. */
static bool drop_early_pieces(GArray *parameters, const struct pl_place *place)
{
	bool has_dropped = false;

	for (guint i = 0; i < parameters->len; i++) {
		GArray *pieces = VARIABLE(parameters, i)->pieces;

		for (guint j = 0; j < pieces->len; j++) {
			struct pl_piece *piece = &g_array_index(pieces, struct pl_piece, j);

			if (needs_frame(piece, place)) {
				piece->whereabouts = PL_BEYOND_REACH;
				has_dropped = true;
			}
		}
	}
	return has_dropped;
}

static void find_pieces(struct pl_binary *binary, const struct pl_place *place, Dwarf_Die *die,
			struct pl_variable *variable)
{
	pl_pieces_of(binary, place, die, variable->type->size, variable->pieces);
	if (language_of(place) == DW_LANG_Go)
		pl_go_restore_padding(variable);
}

/* The entry of @place's own scope that stands for @parameter of its pattern; NULL if the compiler has left it out. */
static Dwarf_Die *instance_of(const GArray *instances, Dwarf_Die *parameter)
{
	for (guint i = 0; i < instances->len; i++) {
		Dwarf_Die *instance = &g_array_index(instances, Dwarf_Die, i);

		if (pl_die_origin(instance).addr == pl_die_origin(parameter).addr)
			return instance;
	}
	return NULL;
}

static GArray *parameters_by_dwarf(struct pl_source_types *types, struct pl_binary *binary,
				   const struct pl_place *place)
{
	g_autoptr(GArray) dies = g_array_new(false, false, sizeof(Dwarf_Die));
	g_autoptr(GArray) instances = g_array_new(false, false, sizeof(Dwarf_Die));
	Dwarf_Die pattern = pl_place_pattern(place), scope = place->scope;

	collect_parameters(&pattern, false, dies);
	collect_parameters(&scope, false, instances);

	GArray *variables = declare(types, dies, "arg");

	for (guint i = 0; i < dies->len; i++) {
		struct pl_variable *variable = VARIABLE(variables, i);
		Dwarf_Die *instance = instance_of(instances, &g_array_index(dies, Dwarf_Die, i));

		if (instance)
			find_pieces(binary, place, instance, variable);
	}
	return variables;
}

/* With virtual base classes, some variants take one more argument. */
static bool has_hidden_parameters(const struct pl_place *place)
{
	Dwarf_Die pattern = pl_place_pattern(place);

	pl_for_each_child(child, &pattern)
		if (g_strcmp0(dwarf_diename(&child), "__vtt_parm") == 0)
			return true;
	return false;
}

static GArray *parameters_by_convention(struct pl_source_types *types, const struct pl_place *place,
					const GArray *parameters)
{
	GArray *passed = pl_variables_new();
	Dwarf_Die function = place->scope;

	for (guint i = 0; i < parameters->len; i++)
		pl_variables_add(passed, "", VARIABLE(parameters, i)->type);
	if (place->is_clone || language_of(place) == DW_LANG_Go || has_hidden_parameters(place))
		return passed;
	if (language_of(place) == DW_LANG_Rust)
		pl_rust_pass_parameters(passed, pl_source_type_of(types, &function));
	else
		pl_c_pass_parameters(passed, pl_source_type_of(types, &function));
	return passed;
}

/* Whether DWARF has a parameter in another register than the convention has, which shows that one has been dropped. */
static bool breaks_convention(const GArray *parameters, const GArray *passed)
{
	for (guint i = 0; i < parameters->len; i++) {
		const GArray *own = VARIABLE(parameters, i)->pieces, *usual = VARIABLE(passed, i)->pieces;
		const struct pl_piece *left = (void *)own->data, *right = (void *)usual->data;

		if (own->len != 1 || usual->len != 1 || left->whereabouts != PL_KNOWN_PLACE || left->storage.in_memory)
			continue;
		if (is_argument_register(left->storage.location.base) &&
		    left->storage.location.base != right->storage.location.base)
			return true;
	}
	return false;
}

/*
 * Fills in what DWARF does not have at the entry. GCC drops an argument only in a clone. LLVM's callers may leave out
 * one that the function does not use, and then DWARF has no place for it anywhere. In a local function LLVM also drops
 * one that is constant. That has a place later on, just as a passed one may.
 */
static void apply_convention(struct pl_source_types *types, const struct pl_place *place, GArray *parameters)
{
	g_autoptr(GArray) passed = parameters_by_convention(types, place, parameters);
	bool may_drop_constants = !is_from_gcc(place) && place->symbol->binding == STB_LOCAL;

	if (may_drop_constants && breaks_convention(parameters, passed))
		return;
	for (guint i = 0; i < parameters->len; i++) {
		struct pl_variable *parameter = VARIABLE(parameters, i);
		enum pl_whereabouts whereabouts = pl_variable_whereabouts(parameter, 0, parameter->type->size);
		GArray *pieces = VARIABLE(passed, i)->pieces;
		bool is_used_whole = parameter->pieces->len && pieces->len == 1;
		bool is_passed =
			is_from_gcc(place) || whereabouts == PL_BEYOND_REACH || (is_used_whole && !may_drop_constants);

		if (whereabouts != PL_KNOWN_PLACE && pieces->len && is_passed) {
			g_array_unref(parameter->pieces);
			parameter->pieces = g_array_ref(pieces);
		}
	}
}

static bool any_is_beyond_reach(const GArray *parameters)
{
	for (guint i = 0; i < parameters->len; i++)
		if (pl_variable_whereabouts(VARIABLE(parameters, i), 0, VARIABLE(parameters, i)->type->size) ==
		    PL_BEYOND_REACH)
			return true;
	return false;
}

/* Optimised code may store a parameter long after its prologue, but it keeps others in registers. */
static bool looks_unoptimised(const GArray *parameters)
{
	for (guint i = 0; i < parameters->len; i++) {
		const GArray *pieces = VARIABLE(parameters, i)->pieces;

		for (guint j = 0; j < pieces->len; j++) {
			const struct pl_piece *piece = &g_array_index(pieces, struct pl_piece, j);

			if (piece->whereabouts == PL_KNOWN_PLACE && !piece->storage.in_memory)
				return false;
		}
	}
	return true;
}

/* NULL if the probe cannot move there. */
static GArray *parameters_after_prologue(struct pl_source_types *types, struct pl_binary *binary,
					 struct pl_place *place)
{
	struct pl_place late = *place;
	struct pl_location unused;

	late.address = pl_place_prologue_end(binary, place);
	late.is_entry = false;
	if (!late.address || !pl_entry_stack_pointer(binary, &late, &unused))
		return NULL;
	place->late_address = late.address;
	return parameters_by_dwarf(types, binary, &late);
}

static GArray *parameters_at_entry(struct pl_source_types *types, struct pl_binary *binary, struct pl_place *place)
{
	g_autoptr(GArray) parameters = parameters_by_dwarf(types, binary, place);
	bool is_unoptimised = looks_unoptimised(parameters);
	bool needs_prologue = drop_early_pieces(parameters, place);
	bool may_move = is_unoptimised && needs_prologue;

	apply_convention(types, place, parameters);

	GArray *later =
		may_move && any_is_beyond_reach(parameters) ? parameters_after_prologue(types, binary, place) : NULL;

	return later ?: g_steal_pointer(&parameters);
}

static void forget(GArray *variables, const char *name)
{
	const struct pl_variable *hidden = pl_variables_find(variables, name);

	if (hidden)
		g_array_remove_index(variables, hidden - VARIABLE(variables, 0));
}

static void add_locals(struct pl_source_types *types, struct pl_binary *binary, const struct pl_place *place,
		       GArray *variables)
{
	g_autoptr(GArray) dies = g_array_new(false, false, sizeof(Dwarf_Die));
	Dwarf_Die scope = place->scope;

	pl_collect_variables(&scope, place->address, dies);
	for (guint i = 0; i < dies->len; i++) {
		Dwarf_Die *die = &g_array_index(dies, Dwarf_Die, i);
		const char *name = dwarf_diename(die);
		/* Go keeps a variable that has moved to the heap as a pointer, and puts & before its name. */
		bool is_moved = name[0] == '&';
		struct pl_source_type *type = pl_source_type_of(types, die);

		/* A probe runs before its line, so that line's own variables hold whatever was on the stack. */
		if (dwarf_tag(die) != DW_TAG_variable || dwarf_hasattr(die, DW_AT_artificial) || name[0] == '.' ||
		    (place->line && pl_die_number(die, DW_AT_decl_line, 0) >= place->line))
			continue;
		if (is_moved && type->kind == PL_SOURCE_POINTER) {
			type = memcpy(pl_source_type_new(types, "", 0), type, sizeof(*type));
			type->is_reference = true;
		}
		forget(variables, name + is_moved);
		find_pieces(binary, place, die, pl_variables_add(variables, name + is_moved, type));
	}
}

GArray *pl_variables_at(struct pl_source_types *types, struct pl_binary *binary, struct pl_place *place)
{
	if (!pl_place_has_types(place))
		return registers_of(types, binary, place);
	if (language_of(place) == DW_LANG_Go && follows_go_convention(place))
		return go_variables(types, place, false);
	if (place->is_entry)
		return parameters_at_entry(types, binary, place);

	GArray *variables = parameters_by_dwarf(types, binary, place);

	if (place->line || !place->is_inlined)
		add_locals(types, binary, place, variables);
	return variables;
}

/* Several results become the members of one struct. */
static void join_results(struct pl_source_types *types, const GArray *results, GArray *variables)
{
	GArray *members = g_array_new(false, false, sizeof(struct pl_source_member));
	struct pl_source_type *type = pl_source_type_new(types, "", 0);
	struct pl_variable *joined =
		pl_variables_add(variables, "result", results->len > 1 ? type : VARIABLE(results, 0)->type);

	for (guint i = 0; i < results->len; i++) {
		const struct pl_variable *result = VARIABLE(results, i);
		const struct pl_source_member member = { result->name, result->type, .bit_offset = 8 * type->size };

		for (guint j = 0; j < result->pieces->len; j++) {
			struct pl_piece piece = g_array_index(result->pieces, struct pl_piece, j);

			piece.offset += type->size;
			g_array_append_val(joined->pieces, piece);
		}
		g_array_append_val(members, member);
		type->size += PL_ROUND_UP(result->type->size, sizeof(u64));
	}
	pl_source_set_members(type, members);
	type->kind = PL_SOURCE_STRUCT;
}

GArray *pl_result_at(struct pl_source_types *types, struct pl_binary *binary, const struct pl_place *place)
{
	GArray *variables = pl_variables_new();
	Dwarf_Die function = place->scope;

	if (!pl_place_has_types(place)) {
		struct pl_source_type *word = pl_source_integer(types, sizeof(u64), false, PL_HINT_HEX);

		pl_variable_add_piece(pl_variables_add(variables, "result", word), 0, word->size,
				      pl_location_of_register(pl_machine.result), false);
	} else if (language_of(place) == DW_LANG_Go) {
		g_autoptr(GArray) results = go_variables(types, place, true);

		if (results->len)
			join_results(types, results, variables);
	} else if (pl_source_type_of(types, &function)->size) {
		struct pl_variable *result = pl_variables_add(variables, "result", pl_source_type_of(types, &function));

		if (language_of(place) == DW_LANG_Rust)
			pl_rust_pass_result(result);
		else
			pl_c_pass_result(result);
	}
	return variables;
}
