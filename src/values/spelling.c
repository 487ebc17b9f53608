#include "values/spelling.h"

/* For one variable or prototype. It also ends the cycles of a damaged file. */
#define MAX_STEPS 1000

static char *declare(struct pl_speller *speller, Dwarf_Die *owner, const char *declarator);

void pl_speller_clear(struct pl_speller *speller)
{
	g_clear_pointer(&speller->indexed_units, g_hash_table_unref);
	g_clear_pointer(&speller->scopes, g_hash_table_unref);
	g_clear_pointer(&speller->texts, g_string_chunk_free);
}

void pl_speller_follow(struct pl_speller *speller, Dwarf_Die *die)
{
	Dwarf_Die unit;

	speller->language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
}

static bool is_cxx(const struct pl_speller *speller)
{
	return speller->language == DW_LANG_C_plus_plus || speller->language == DW_LANG_C_plus_plus_03 ||
	       speller->language == DW_LANG_C_plus_plus_11 || speller->language == DW_LANG_C_plus_plus_14;
}

/* These give nearly every type a name that spells it. */
static bool names_its_types(const struct pl_speller *speller)
{
	return speller->language == DW_LANG_Go || speller->language == DW_LANG_Rust;
}

/* The tag of the type that @owner has, with its typedefs and qualifiers. 0 for void. */
static int type_of(Dwarf_Die *owner, Dwarf_Die *type)
{
	Dwarf_Attribute link;

	if (!dwarf_formref_die(dwarf_attr_integrate(owner, DW_AT_type, &link), type))
		return 0;
	/* What a type unit defines is only declared elsewhere. */
	if (dwarf_attr(type, DW_AT_signature, &link) && !dwarf_formref_die(&link, type))
		return 0;
	return dwarf_tag(type);
}

static const char *keyword_of(int tag)
{
	switch (tag) {
	case DW_TAG_structure_type:
		return "struct";
	case DW_TAG_class_type:
		return "class";
	case DW_TAG_union_type:
		return "union";
	case DW_TAG_enumeration_type:
		return "enum";
	default:
		return NULL;
	}
}

static void index_scope(struct pl_speller *speller, Dwarf_Die *parent, const char *prefix, u32 depth)
{
	pl_for_each_child(child, parent) {
		int tag = dwarf_tag(&child);

		if (*prefix && (keyword_of(tag) || tag == DW_TAG_typedef))
			g_hash_table_insert(speller->scopes, child.addr, (char *)prefix);
		if ((!keyword_of(tag) && tag != DW_TAG_namespace) || !dwarf_haschildren(&child) ||
		    depth == PL_MAX_SCOPE_DEPTH)
			continue;

		/* Nobody writes an unnamed namespace or an inline one, such as std::__cxx11. */
		bool is_written = dwarf_diename(&child) && !dwarf_hasattr(&child, DW_AT_export_symbols);
		g_autofree char *inner = is_written ? g_strconcat(prefix, dwarf_diename(&child), "::", NULL) : NULL;

		index_scope(speller, &child, inner ? g_string_chunk_insert_const(speller->texts, inner) : prefix,
			    depth + 1);
	}
}

/* A DIE does not lead to its parent, and a search for each would take minutes in a large program. */
static const char *scope_of(struct pl_speller *speller, Dwarf_Die *type)
{
	Dwarf_Die origin = pl_die_origin(type), unit;

	if (!speller->scopes) {
		speller->indexed_units = g_hash_table_new(NULL, NULL);
		speller->scopes = g_hash_table_new(NULL, NULL);
		speller->texts = g_string_chunk_new(4096);
	}
	if (dwarf_diecu(&origin, &unit, NULL, NULL) && g_hash_table_add(speller->indexed_units, unit.addr))
		index_scope(speller, &unit, "", 0);
	return g_hash_table_lookup(speller->scopes, origin.addr) ?: "";
}

char *pl_spell_type_name(struct pl_speller *speller, Dwarf_Die *type)
{
	const char *name = dwarf_diename(type), *keyword = keyword_of(dwarf_tag(type));

	if (!name)
		return keyword ? g_strconcat(keyword, " {...}", NULL) : g_strdup("?");
	if (is_cxx(speller) || speller->language == DW_LANG_Rust)
		return g_strconcat(scope_of(speller, type), name, NULL);
	return keyword && !names_its_types(speller) ? g_strconcat(keyword, " ", name, NULL) : g_strdup(name);
}

static u64 length_of(Dwarf_Die *range)
{
	/* Without a constant bound, this gives 0. */
	return pl_die_number(range, DW_AT_count, pl_die_number(range, DW_AT_upper_bound, -1) + 1);
}

/* In Rust or Go. Only Rust's arrays and some of its pointers have no name. */
static char *named_type_of(struct pl_speller *speller, Dwarf_Die *owner)
{
	Dwarf_Die type, range;
	int tag = type_of(owner, &type);

	if (!tag || ++speller->steps > MAX_STEPS)
		return g_strdup("?");
	if (dwarf_diename(&type))
		return g_strdup(dwarf_diename(&type));

	g_autofree char *inner = named_type_of(speller, &type);

	if (tag == DW_TAG_array_type && dwarf_child(&type, &range) == 0)
		return g_strdup_printf("[%s; %" PRIu64 "]", inner, length_of(&range));
	return g_strconcat(tag == DW_TAG_pointer_type ? "*const " : "", inner, NULL);
}

static char *spell_variable(struct pl_speller *speller, Dwarf_Die *variable, const char *name)
{
	if (!names_its_types(speller))
		return declare(speller, variable, name);

	g_autofree char *type = named_type_of(speller, variable);

	/* Go calls what has no name "~r0" or "~p0". */
	if (!*name || *name == '~')
		return g_steal_pointer(&type);
	return g_strconcat(name, speller->language == DW_LANG_Rust ? ": " : " ", type, NULL);
}

char *pl_spell_variable(struct pl_speller *speller, Dwarf_Die *variable, const char *name)
{
	speller->steps = 0;
	return spell_variable(speller, variable, name);
}

static void add_parameters(struct pl_speller *speller, Dwarf_Die *parent, bool wants_results, GString *list)
{
	pl_for_each_child(child, parent) {
		int tag = dwarf_tag(&child);
		g_autofree char *text = NULL;

		if (tag == DW_TAG_GNU_formal_parameter_pack && ++speller->steps <= MAX_STEPS)
			add_parameters(speller, &child, wants_results, list);
		if (tag == DW_TAG_unspecified_parameters)
			text = g_strdup("...");
		if (tag == DW_TAG_formal_parameter && pl_parameter_is_result(&child) == wants_results &&
		    !pl_parameter_is_hidden(&child))
			text = spell_variable(speller, &child, dwarf_diename(&child) ?: "");
		if (text)
			g_string_append_printf(list, "%s%s", list->len ? ", " : "", text);
	}
}

/* With their parentheses. */
static char *parameters_of(struct pl_speller *speller, Dwarf_Die *function, bool wants_results)
{
	g_autoptr(GString) list = g_string_new(NULL);
	bool is_c = !is_cxx(speller) && !names_its_types(speller);

	add_parameters(speller, function, wants_results, list);
	return g_strdup_printf("(%s)", is_c && !list->len ? "void" : list->str);
}

static char *declare_pointer(struct pl_speller *speller, Dwarf_Die *pointer, const char *sign, const char *declarator)
{
	Dwarf_Die target;
	int tag = type_of(pointer, &target);
	bool needs_parentheses = tag == DW_TAG_array_type || tag == DW_TAG_subroutine_type;
	g_autofree char *outer = g_strdup_printf(needs_parentheses ? "(%s%s)" : "%s%s", sign, declarator);

	return declare(speller, pointer, outer);
}

static char *declare_member_pointer(struct pl_speller *speller, Dwarf_Die *pointer, const char *declarator)
{
	Dwarf_Attribute link;
	Dwarf_Die class;
	bool has_class = dwarf_formref_die(dwarf_attr(pointer, DW_AT_containing_type, &link), &class);
	g_autofree char *name = has_class ? pl_spell_type_name(speller, &class) : g_strdup("?");
	g_autofree char *sign = g_strconcat(name, "::*", NULL);

	return declare_pointer(speller, pointer, sign, declarator);
}

static char *declare_qualified(struct pl_speller *speller, Dwarf_Die *qualifier, const char *word,
			       const char *declarator)
{
	Dwarf_Die target;
	int tag = type_of(qualifier, &target);

	/* GCC marks a reference as constant, and an array as well as its elements. */
	if (tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type)
		return declare(speller, qualifier, declarator);
	if (tag == DW_TAG_pointer_type) {
		g_autofree char *outer = g_strconcat(word, *declarator ? " " : "", declarator, NULL);

		return declare(speller, qualifier, outer);
	}

	g_autofree char *rest = declare(speller, qualifier, declarator);

	if (tag == DW_TAG_array_type && g_str_has_prefix(rest, word))
		return g_steal_pointer(&rest);
	return g_strconcat(word, " ", rest, NULL);
}

static char *declare_array(struct pl_speller *speller, Dwarf_Die *array, const char *declarator)
{
	g_autoptr(GString) outer = g_string_new(declarator);

	pl_for_each_child(range, array) {
		if (length_of(&range))
			g_string_append_printf(outer, "[%" PRIu64 "]", length_of(&range));
		else
			g_string_append(outer, "[]");
	}
	return declare(speller, array, outer->str);
}

static char *declare_function(struct pl_speller *speller, Dwarf_Die *function, const char *declarator)
{
	g_autofree char *parameters = parameters_of(speller, function, false);
	g_autofree char *outer = g_strconcat(declarator, parameters, NULL);

	return declare(speller, function, outer);
}

/* In C or C++, with the type that @owner has. A declaration grows from the name outwards: "name", "*name",
 * "(*name)[3]". */
static char *declare(struct pl_speller *speller, Dwarf_Die *owner, const char *declarator)
{
	Dwarf_Die type;
	int tag = type_of(owner, &type);

	if (++speller->steps > MAX_STEPS)
		return g_strdup("?");
	switch (tag) {
	case DW_TAG_pointer_type:
		return declare_pointer(speller, &type, "*", declarator);
	case DW_TAG_reference_type:
		return declare_pointer(speller, &type, "&", declarator);
	case DW_TAG_rvalue_reference_type:
		return declare_pointer(speller, &type, "&&", declarator);
	case DW_TAG_ptr_to_member_type:
		return declare_member_pointer(speller, &type, declarator);
	case DW_TAG_const_type:
		return declare_qualified(speller, &type, "const", declarator);
	case DW_TAG_volatile_type:
		return declare_qualified(speller, &type, "volatile", declarator);
	case DW_TAG_atomic_type:
		return declare_qualified(speller, &type, "_Atomic", declarator);
	case DW_TAG_restrict_type:
		return declare(speller, &type, declarator);
	case DW_TAG_array_type:
		return declare_array(speller, &type, declarator);
	case DW_TAG_subroutine_type:
		return declare_function(speller, &type, declarator);
	default:
		break;
	}

	g_autofree char *name = tag ? pl_spell_type_name(speller, &type) : g_strdup("void");

	/* <stdbool.h> makes "bool" a macro. */
	return g_strconcat(strcmp(name, "_Bool") ? name : "bool", *declarator ? " " : "", declarator, NULL);
}

char *pl_spell_prototype(struct pl_speller *speller, Dwarf_Die *function)
{
	Dwarf_Die type;

	speller->steps = 0;

	g_autofree char *parameters = parameters_of(speller, function, false);
	g_autofree char *result = NULL;

	if (speller->language == DW_LANG_Go) {
		result = parameters_of(speller, function, true);
		return strcmp(result, "()") ? g_strconcat(parameters, " ", result, NULL) : g_steal_pointer(&parameters);
	}
	if (!type_of(function, &type))
		return g_steal_pointer(&parameters);
	result = spell_variable(speller, function, "");
	return g_strconcat(parameters, " -> ", result, NULL);
}
