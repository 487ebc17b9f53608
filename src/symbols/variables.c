#include "symbols/variables.h"

#include "base/nearest.h"
#include "symbols/expression.h"
#include "symbols/scopes.h"

#define FLOAT_ARGUMENT_REGISTERS 8
#define MAX_MEMBER_DEPTH 8
#define LARGEST_RESULT_IN_REGISTERS 16

/* What the steps so far lead to. */
struct path {
	struct pl_binary *binary;
	const struct pl_place *site;
	Dwarf_Die variable;
	Dwarf_Die type;
	s64 bit_offset; /* in @variable, or from the last pointer */
	u32 bit_size;	/* 0 unless it is a bitfield */
	bool has_pointer;
	struct pl_location pointer;
};

static bool is_pointer(Dwarf_Die *type)
{
	int tag = dwarf_tag(type);

	return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type;
}

static bool is_float(Dwarf_Die *type)
{
	return pl_die_number(type, DW_AT_encoding, 0) == DW_ATE_float;
}

static u64 size_of(Dwarf_Die *type)
{
	Dwarf_Word size;

	return dwarf_aggregate_size(type, &size) == 0 ? size : 0;
}

/* Gives @location the size and sign of @type. False when that is no integer or pointer. */
static bool apply_type(struct pl_location *location, Dwarf_Die *type)
{
	Dwarf_Die underlying = *type;
	u64 size = size_of(type);

	if (dwarf_tag(type) == DW_TAG_enumeration_type)
		pl_die_type(type, &underlying);
	else if (!is_pointer(type) && (dwarf_tag(type) != DW_TAG_base_type || is_float(type)))
		return false;
	if (size != 1 && size != 2 && size != 4 && size != 8)
		return false;

	u64 encoding = pl_die_number(&underlying, DW_AT_encoding, 0);

	pl_location_set_size(location, size, encoding == DW_ATE_signed || encoding == DW_ATE_signed_char);
	location->is_pointer = is_pointer(type);
	return true;
}

static bool find_variable(struct path *path, const char *name, GError **error)
{
	g_autoptr(GArray) variables = g_array_new(false, false, sizeof(Dwarf_Die));
	g_auto(pl_nearest) nearest = { .wanted = name };
	Dwarf_Die scope = path->site->scope, pattern = pl_place_pattern(path->site), unit;

	pl_collect_variables(dwarf_diecu(&scope, &unit, NULL, NULL), 0, variables);
	pl_collect_variables(&pattern, 0, variables);
	pl_collect_variables(&scope, path->site->address, variables);
	for (u32 i = variables->len; i-- > 0;) {
		path->variable = g_array_index(variables, Dwarf_Die, i);
		if (strcmp(dwarf_diename(&path->variable), name) == 0 && pl_die_type(&path->variable, &path->type))
			return true;
		pl_nearest_offer(&nearest, dwarf_diename(&path->variable));
	}
	return pl_fail(error, PL_ERROR_SCRIPT, "is not a variable that can be seen%s", pl_nearest_hint(&nearest));
}

/* Whether the place of the result is passed as a first argument. False when that cannot be told. */
static bool count_hidden_arguments(Dwarf_Die *function, u32 *count)
{
	struct pl_location unused;
	Dwarf_Die type;

	*count = 0;
	if (!pl_machine.result_takes_argument || !pl_die_type(function, &type) || apply_type(&unused, &type) ||
	    is_float(&type))
		return true;
	*count = size_of(&type) > LARGEST_RESULT_IN_REGISTERS;
	/* In C++, which mangles names, it also depends on the constructors. */
	return *count || !pl_die_linkage_name(function);
}

static bool locate_by_convention(struct path *path, struct pl_storage *storage, GError **error)
{
	Dwarf_Die function = pl_place_pattern(path->site), type;
	u32 integers = 0, floats = 0;
	bool is_known = !path->site->is_clone && count_hidden_arguments(&function, &integers);

	pl_for_each_child(parameter, &function) {
		if (!is_known || dwarf_tag(&parameter) != DW_TAG_formal_parameter || !pl_die_type(&parameter, &type))
			continue;
		if (is_float(&type) && size_of(&type) <= 8) {
			is_known = ++floats <= FLOAT_ARGUMENT_REGISTERS;
			continue;
		}
		is_known = apply_type(&storage->location, &type);
		if (is_known && g_strcmp0(dwarf_diename(&parameter), dwarf_diename(&path->variable)) == 0) {
			*storage = (struct pl_storage){ .location = pl_location_of_argument(integers) };
			return true;
		}
		integers++;
	}
	return pl_fail(error, PL_ERROR_SCRIPT, "is not in its place yet; probe a line of the function instead");
}

static bool locate_storage(struct path *path, struct pl_storage *storage, GError **error)
{
	if (path->has_pointer) {
		*storage = (struct pl_storage){ path->pointer, .in_memory = true, .offset = path->bit_offset >> 3 };
		return true;
	}
	if (!pl_storage_of(path->binary, path->site, &path->variable, path->bit_offset >> 3, storage, error))
		return false;
	if (!path->site->is_entry || !storage->in_memory || storage->uses_ip || storage->is_listed)
		return true;
	/* One place in the frame for the whole function: it is filled only by the function's first instructions. */
	return locate_by_convention(path, storage, error);
}

static bool read_value(struct path *path, struct pl_location *location, GError **error)
{
	struct pl_storage storage;

	if (!locate_storage(path, &storage, error))
		return false;
	*location = storage.location;
	if (dwarf_tag(&path->type) == DW_TAG_array_type && storage.in_memory) {
		location->final_addend = (s64)storage.offset;
		pl_location_set_size(location, 8, false);
		location->is_pointer = true;
		return true;
	}
	if (!apply_type(location, &path->type))
		return pl_fail(error, PL_ERROR_SCRIPT, "is not an integer or a pointer; name a member or an element");

	u64 first_bit = (path->bit_offset & 7) + (storage.in_memory ? 0 : 8 * storage.offset);

	location->bit_size = path->bit_size ?: location->bit_size;
	if (first_bit + location->bit_size > 64 ||
	    (storage.in_memory && !pl_location_add_read(location, (s64)storage.offset)))
		return pl_fail(error, PL_ERROR_SCRIPT, "is kept in a form that a probe cannot read");
	location->bit_offset = first_bit;
	while (8 * location->size < first_bit + location->bit_size)
		location->size *= 2;
	return true;
}

static bool follow_pointer(struct path *path, GError **error)
{
	struct pl_location pointer;

	if (!read_value(path, &pointer, error))
		return false;
	if (pointer.bit_offset)
		return pl_fail(error, PL_ERROR_SCRIPT, "is kept in a form that a probe cannot read");
	if (!pl_die_type(&path->type, &path->type))
		return pl_fail(error, PL_ERROR_SCRIPT, "goes through a pointer to void");
	path->pointer = pointer;
	path->has_pointer = true;
	path->bit_offset = 0;
	return true;
}

/* It looks into anonymous members and base classes too. */
static bool find_member(struct path *path, Dwarf_Die *parent, struct pl_nearest *nearest, u32 depth)
{
	pl_for_each_child(member, parent) {
		const char *name = dwarf_diename(&member);
		Dwarf_Die type;
		u64 offset;

		if ((dwarf_tag(&member) != DW_TAG_member && dwarf_tag(&member) != DW_TAG_inheritance) ||
		    dwarf_hasattr(&member, DW_AT_declaration) || dwarf_hasattr(&member, DW_AT_virtuality) ||
		    !pl_die_type(&member, &type) || !pl_member_bit_offset(&member, &offset))
			continue;
		if (name && strcmp(name, nearest->wanted) == 0) {
			path->type = type;
			path->bit_size = MIN(pl_die_number(&member, DW_AT_bit_size, 0), 64);
		} else if (name) {
			pl_nearest_offer(nearest, name);
			continue;
		} else if (depth == MAX_MEMBER_DEPTH || !find_member(path, &type, nearest, depth + 1)) {
			continue;
		}
		path->bit_offset = (s64)((u64)path->bit_offset + offset);
		return true;
	}
	return false;
}

static bool step_to_member(struct path *path, const char *name, GError **error)
{
	g_auto(pl_nearest) nearest = { .wanted = name };

	if (is_pointer(&path->type) && !follow_pointer(path, error))
		return false;

	Dwarf_Die parent = path->type;

	if (dwarf_hasattr(&parent, DW_AT_declaration))
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "leads to struct %s, whose members that source file does not know",
			       dwarf_diename(&parent) ?: "");
	if (!find_member(path, &parent, &nearest, 0))
		return pl_fail(error, PL_ERROR_SCRIPT, "has no member '%s'%s", name, pl_nearest_hint(&nearest));
	return true;
}

static bool step_to_element(struct path *path, s64 index, GError **error)
{
	Dwarf_Die array = path->type, range;

	if (is_pointer(&array)) {
		if (!follow_pointer(path, error))
			return false;
	} else if (dwarf_tag(&array) != DW_TAG_array_type || !pl_die_type(&array, &path->type)) {
		return pl_fail(error, PL_ERROR_SCRIPT, "is indexed where it is no array or pointer");
	} else if (dwarf_child(&array, &range) == 0 && dwarf_siblingof(&range, &range) == 0) {
		return pl_fail(error, PL_ERROR_SCRIPT, "is an array of several dimensions, which cannot be indexed");
	} else if (size_of(&array) && (u64)index * size_of(&path->type) >= size_of(&array)) {
		return pl_fail(error, PL_ERROR_SCRIPT, "has no element %" PRId64, index);
	}
	path->bit_offset = (s64)((u64)path->bit_offset + 8 * (u64)index * size_of(&path->type));
	return true;
}

static bool check_scope(struct pl_binary *binary, const struct pl_place *site, GError **error)
{
	if (!site->has_scope)
		return pl_fail(
			error, PL_ERROR_SCRIPT,
			"%s has no debug information for %s, so its variables are not known; build it with -g, or install its debug package",
			pl_binary_path(binary), pl_place_function(site));
	return true;
}

bool pl_variable_locate(struct pl_binary *binary, const struct pl_place *site, const char *variable,
			const struct pl_path_step *steps, size_t step_count, struct pl_location *location,
			GError **error)
{
	struct path path = { .binary = binary, .site = site };

	if (!check_scope(binary, site, error))
		return false;

	bool found = find_variable(&path, variable, error);

	for (size_t i = 0; found && i < step_count; i++)
		found = steps[i].member ? step_to_member(&path, steps[i].member, error)
					: step_to_element(&path, steps[i].index, error);
	if (found && read_value(&path, location, error))
		return true;
	g_prefix_error(error, "in %s, '%s' ", pl_place_function(site), variable);
	return false;
}

GPtrArray *pl_variable_names(struct pl_binary *binary, const struct pl_place *site, bool with_locals, GError **error)
{
	if (!check_scope(binary, site, error))
		return NULL;

	g_autoptr(GArray) locals = g_array_new(false, false, sizeof(Dwarf_Die));
	Dwarf_Die pattern = pl_place_pattern(site), scope = site->scope, type;
	GPtrArray *names = g_ptr_array_new();

	pl_for_each_child(child, &pattern)
		if (dwarf_tag(&child) == DW_TAG_formal_parameter && pl_die_type(&child, &type) && !is_float(&type))
			g_ptr_array_add(names, (void *)(dwarf_diename(&child) ?: ""));
	if (with_locals && !site->is_entry)
		pl_collect_variables(&scope, site->address, locals);
	for (u32 i = 0; i < locals->len; i++) {
		Dwarf_Die *local = &g_array_index(locals, Dwarf_Die, i);

		if (dwarf_tag(local) == DW_TAG_variable && pl_die_type(local, &type) && !is_float(&type))
			g_ptr_array_add(names, (void *)dwarf_diename(local));
	}
	return names;
}

struct pl_location pl_result_location(const struct pl_place *site)
{
	struct pl_location location = pl_location_of_register(pl_machine.result);
	Dwarf_Die function = site->scope, type;

	if (site->has_scope && pl_die_type(&function, &type))
		apply_type(&location, &type);
	return location;
}
