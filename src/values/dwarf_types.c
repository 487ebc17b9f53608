/* A program's types, from its DWARF. */
#include "symbols/scopes.h"
#include "values/dwarf_definitions.h"
#include "values/views.h"

/* Of types inside types. It also ends the cycles of a damaged file. */
#define MAX_DEPTH 64
#define MAX_DIMENSIONS 8

struct pl_source_type *pl_source_type_of(struct pl_source_types *types, Dwarf_Die *die)
{
	Dwarf_Die type;

	return pl_die_type(die, &type) ? pl_source_type_from_die(types, &type) : &types->nothing;
}

static void fill_base(struct pl_source_type *type)
{
	u64 encoding = pl_die_number(&type->die, DW_AT_encoding, 0);
	struct pl_type number = { .is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char };

	if (encoding == DW_ATE_complex_float || encoding == DW_ATE_decimal_float)
		return;
	if (encoding == DW_ATE_boolean)
		number.kind = PL_TYPE_BOOL;
	if (encoding == DW_ATE_float)
		number.kind = PL_TYPE_FLOAT;
	type->is_char = pl_source_set_number(type, number) && type->size == 1 && strcmp(type->name, "char") == 0;
}

static void fill_enum(struct pl_source_type *type)
{
	const struct pl_source_type *underlying = pl_source_type_of(type->owner, &type->die);
	struct pl_type number = { PL_TYPE_ENUM, .is_signed = underlying->number && underlying->number->is_signed };
	struct pl_types *memory = type->owner->memory;
	u32 room = 0;

	pl_for_each_child(child, &type->die)
		room++;

	struct pl_enumerator *enumerators = pl_types_alloc(memory, room * sizeof(*enumerators));

	pl_for_each_child(child, &type->die)
		if (dwarf_tag(&child) == DW_TAG_enumerator && dwarf_diename(&child))
			enumerators[number.count++] =
				(struct pl_enumerator){ pl_types_strdup(memory, dwarf_diename(&child)),
							(s64)pl_die_number(&child, DW_AT_const_value, 0) };
	number.enumerators = enumerators;
	pl_source_set_number(type, number);
}

static struct pl_source_type *convert_array(struct pl_source_types *types, Dwarf_Die *die)
{
	struct pl_source_type *type = pl_source_type_of(types, die);
	u64 counts[MAX_DIMENSIONS];
	u32 dimensions = 0;

	/* A vector register's type is passed like no array. */
	if (dwarf_hasattr(die, DW_AT_GNU_vector))
		return pl_source_type_new(types, "", MAX(dwarf_bytesize(die), 16));
	pl_for_each_child(range, die) {
		if (dimensions == MAX_DIMENSIONS)
			return &types->nothing;
		/* Without a constant bound, this gives 0. */
		counts[dimensions++] =
			pl_die_number(&range, DW_AT_count, pl_die_number(&range, DW_AT_upper_bound, -1) + 1);
	}
	while (dimensions)
		type = pl_source_array(types, type, counts[--dimensions]);
	return type;
}

static bool read_member(struct pl_source_types *types, Dwarf_Die *die, struct pl_source_member *member)
{
	*member = (struct pl_source_member){
		.name = pl_types_strdup(types->memory, dwarf_diename(die) ?: ""),
		.type = pl_source_type_of(types, die),
		.bit_size = pl_die_number(die, DW_AT_bit_size, 0),
	};
	if (member->bit_size && (member->type->kind != PL_SOURCE_NUMBER || member->bit_size > 8 * member->type->size))
		return false;
	return pl_member_bit_offset(die, &member->bit_offset);
}

static bool has_member(const GArray *members, const char *name)
{
	for (guint i = 0; name[0] && i < members->len; i++)
		if (strcmp(g_array_index(members, struct pl_source_member, i).name, name) == 0)
			return true;
	return false;
}

/* A member whose name is taken gets that of its base class in front. */
static void add_inherited(GArray *members, const struct pl_source_member *base, const GArray *own)
{
	for (u64 i = 0; base->type->kind == PL_SOURCE_STRUCT && i < base->type->count; i++) {
		struct pl_source_member member = base->type->members[i];

		if (has_member(own, member.name) || has_member(members, member.name)) {
			g_autofree char *name = g_strconcat(base->type->name, "_", member.name, NULL);

			g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
			member.name = pl_types_strdup(base->type->owner->memory, name);
		}
		member.bit_offset += base->bit_offset;
		g_array_append_val(members, member);
	}
}

/* A destructor, or a constructor that copies or moves, unless it is the compiler's own or deleted. */
static bool gives_identity(Dwarf_Die *method, struct pl_source_type *class)
{
	const char *name = dwarf_diename(method) ?: "";
	size_t length = strcspn(class->name, "<");
	Dwarf_Die parameter, target;
	u32 count = 0;

	if (pl_die_number(method, DW_AT_virtuality, 0))
		return true;
	if (dwarf_hasattr(method, DW_AT_artificial) || dwarf_hasattr(method, DW_AT_deleted) ||
	    pl_die_number(method, DW_AT_defaulted, 0) == DW_DEFAULTED_in_class)
		return false;
	if (name[0] == '~')
		return true;
	if (strncmp(name, class->name, length) != 0 || name[length])
		return false;
	pl_for_each_child(child, method)
		if (dwarf_tag(&child) == DW_TAG_formal_parameter && !dwarf_hasattr(&child, DW_AT_artificial))
			count += pl_die_type(&child, &parameter) ? 1 : 2;
	return count == 1 && dwarf_tag(&parameter) != DW_TAG_pointer_type && pl_die_type(&parameter, &target) &&
	       g_strcmp0(dwarf_diename(&target), class->name) == 0;
}

static bool holds_identity(struct pl_source_type *type)
{
	return type->kind == PL_SOURCE_ARRAY ? holds_identity(type->target) : type->has_identity;
}

static void fill_variants(struct pl_source_type *type, Dwarf_Die *part)
{
	GArray *variants = g_array_new(false, false, sizeof(struct pl_source_member));
	struct pl_source_member member;
	Dwarf_Die inner;

	pl_for_each_child(child, part) {
		if (dwarf_tag(&child) == DW_TAG_member && read_member(type->owner, &child, &member)) {
			type->tag_offset = member.bit_offset / 8;
			type->tag_size = MIN(member.type->size, sizeof(u64));
		} else if (dwarf_child(&child, &inner) == 0 && read_member(type->owner, &inner, &member)) {
			member.has_tag = dwarf_hasattr(&child, DW_AT_discr_value);
			member.tag = pl_die_number(&child, DW_AT_discr_value, 0);
			g_array_append_val(variants, member);
		}
	}
	pl_source_set_members(type, variants);
	type->kind = PL_SOURCE_VARIANTS;
}

static void fill_compound(struct pl_source_type *type)
{
	g_autoptr(GArray) own = g_array_new(false, false, sizeof(struct pl_source_member));
	g_autoptr(GArray) bases = g_array_new(false, false, sizeof(struct pl_source_member));
	bool is_union = dwarf_tag(&type->die) == DW_TAG_union_type;
	struct pl_source_type *argument = NULL;
	struct pl_source_member member;

	pl_for_each_child(child, &type->die) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_variant_part)
			return fill_variants(type, &child);
		if (tag == DW_TAG_template_type_parameter && !argument && g_str_has_prefix(type->name, "Vec<"))
			argument = pl_source_type_of(type->owner, &child);
		if (tag == DW_TAG_subprogram)
			type->has_identity |= gives_identity(&child, type);
		if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) || dwarf_hasattr(&child, DW_AT_declaration))
			continue;
		/* The pointer to the virtual functions, and a virtual base class, which has no fixed place. */
		if (dwarf_hasattr(&child, DW_AT_artificial) || pl_die_number(&child, DW_AT_virtuality, 0)) {
			type->has_identity = true;
		} else if (read_member(type->owner, &child, &member)) {
			type->has_identity |= holds_identity(member.type);
			g_array_append_val(!member.name[0] && member.type->kind == PL_SOURCE_STRUCT && !is_union ? bases
														 : own,
					   member);
		}
	}

	GArray *members = g_array_new(false, false, sizeof(struct pl_source_member));

	for (guint i = 0; i < bases->len; i++)
		add_inherited(members, &g_array_index(bases, struct pl_source_member, i), own);
	pl_source_set_members(type, g_array_append_vals(members, own->data, own->len));
	type->kind = is_union ? PL_SOURCE_UNION : PL_SOURCE_STRUCT;
	/* Clang says so itself. */
	if (dwarf_hasattr(&type->die, DW_AT_calling_convention))
		type->has_identity = pl_die_number(&type->die, DW_AT_calling_convention, 0) == DW_CC_pass_by_reference;
	pl_view_recognise(type, argument);
}

/* Go's maps, channels and interfaces lead to the runtime's bookkeeping, which says nothing about their contents. */
static bool is_go_bookkeeping(const char *pointer_name)
{
	return g_regex_match_simple("^\\*(hash<|map<|hchan<|runtime\\.(itab|_type)$|internal/abi\\.)", pointer_name,
				    G_REGEX_RAW, 0);
}

static void fill_pointer(struct pl_source_type *type)
{
	int tag = dwarf_tag(&type->die);

	type->kind = PL_SOURCE_POINTER;
	type->size = sizeof(u64);
	type->is_reference =
		tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type || type->name[0] == '&';
	if (tag == DW_TAG_subroutine_type || (type->name[0] == '*' && is_go_bookkeeping(type->name)))
		type->target = &type->owner->nothing;
}

static struct pl_source_type *convert_declared(struct pl_source_type *type)
{
	Dwarf_Die definition;

	if (!pl_view_recognise_by_name(type) && pl_find_definition(type->owner, &type->die, &definition))
		return pl_source_type_from_die(type->owner, &definition);
	return type;
}

static struct pl_source_type *fill(struct pl_source_type *type)
{
	switch (dwarf_tag(&type->die)) {
	case DW_TAG_base_type:
		fill_base(type);
		break;
	case DW_TAG_enumeration_type:
		fill_enum(type);
		break;
	case DW_TAG_subroutine_type:
		/* In Go, a function is a value with a size. */
		if (type->size)
			fill_pointer(type);
		break;
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		fill_pointer(type);
		break;
	case DW_TAG_array_type:
		return convert_array(type->owner, &type->die);
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		if (dwarf_hasattr(&type->die, DW_AT_declaration))
			return convert_declared(type);
		fill_compound(type);
		break;
	default:
		break;
	}
	return type;
}

struct pl_source_type *pl_source_type_from_die(struct pl_source_types *types, Dwarf_Die *die)
{
	struct pl_source_type *type = g_hash_table_lookup(types->known, die->addr);

	if (type || types->depth == MAX_DEPTH)
		return type ?: &types->nothing;
	type = pl_source_type_new(types, dwarf_diename(die), MAX(dwarf_bytesize(die), 0));
	type->die = *die;
	/* A type that holds itself gets void there. */
	g_hash_table_insert(types->known, die->addr, &types->nothing);
	types->depth++;
	type = fill(type);
	types->depth--;
	g_hash_table_insert(types->known, die->addr, type);
	return type;
}
