#include "values/prototypes.h"

#include "values/spelling.h"

struct search {
	GTree *wanted; /* addresses */
	GHashTable *found;
	struct pl_speller speller;
};

static int compare_addresses(const void *left, const void *right)
{
	return (left > right) - (left < right);
}

/* An IFUNC's address is that of its chooser, and Go does not describe the parameters of its assembly code. */
static bool is_described_at_its_address(const struct pl_symbol *symbol)
{
	return !symbol->is_indirect && !g_str_has_suffix(symbol->name, ".abi0");
}

static bool holds_wanted(const struct search *search, Dwarf_Die *unit)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;

	while ((next = dwarf_ranges(unit, next, &base, &start, &end)) > 0) {
		GTreeNode *first = g_tree_lower_bound(search->wanted, GSIZE_TO_POINTER(start));

		if (first && GPOINTER_TO_SIZE(g_tree_node_key(first)) < end)
			return true;
	}
	return false;
}

/* The assembler and "-g1" describe each function as if it took nothing and gave nothing. */
static bool describes_types(Dwarf_Die *function)
{
	Dwarf_Die unit, child;

	if (dwarf_hasattr_integrate(function, DW_AT_prototyped))
		return true;
	if (!dwarf_diecu(function, &unit, NULL, NULL) || dwarf_srclang(&unit) == DW_LANG_Mips_Assembler)
		return false;
	if (dwarf_srclang(&unit) == DW_LANG_Go || dwarf_hasattr_integrate(function, DW_AT_type))
		return true;
	if (dwarf_child(function, &child) == 0 && dwarf_tag(&child) == DW_TAG_formal_parameter)
		return true;
	pl_for_each_child(other, &unit)
		if (dwarf_tag(&other) == DW_TAG_base_type || dwarf_tag(&other) == DW_TAG_pointer_type)
			return true;
	return false;
}

/* A copy that the compiler made may lack some parameters, and has them in any order. In Go it is the other way round.
 */
static Dwarf_Die as_written(struct pl_speller *speller, Dwarf_Die function)
{
	Dwarf_Attribute link;
	Dwarf_Die origin;

	pl_speller_follow(speller, &function);
	for (u32 i = 0; speller->language != DW_LANG_Go && i < PL_MAX_SCOPE_DEPTH; i++) {
		if (!dwarf_formref_die(dwarf_attr(&function, DW_AT_abstract_origin, &link), &origin))
			break;
		function = origin;
	}
	return function;
}

static void visit(void *data, struct pl_scope *scope)
{
	struct search *search = data;
	void *address = scope->caller ? NULL : GSIZE_TO_POINTER(pl_scope_entry(&scope->die));

	if (!address || !g_tree_lookup_node(search->wanted, address) || g_hash_table_contains(search->found, address))
		return;

	Dwarf_Die function = as_written(&search->speller, scope->die), unit;

	/* With link-time optimisation, the code is in a unit of its own. What dwz has shared has no language. */
	if (dwarf_diecu(&function, &unit, NULL, NULL) && dwarf_srclang(&unit) > 0)
		pl_speller_follow(&search->speller, &function);
	if (describes_types(&function))
		g_hash_table_insert(search->found, address, pl_spell_prototype(&search->speller, &function));
}

GHashTable *pl_prototypes_of(struct pl_binary *binary, const GPtrArray *symbols)
{
	g_autoptr(GTree) wanted = g_tree_new(compare_addresses);
	g_autoptr(GHashTable) by_address = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	struct search search = { .wanted = wanted, .found = by_address };
	GHashTable *by_symbol = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	Dwarf *dwarf = symbols->len ? pl_binary_dwarf(binary) : NULL;
	Dwarf_Die unit;

	for (guint i = 0; i < symbols->len; i++)
		g_tree_insert(wanted, GSIZE_TO_POINTER(((struct pl_symbol *)symbols->pdata[i])->address), NULL);
	for (Dwarf_CU *cursor = NULL; pl_next_unit(dwarf, &cursor, &unit);)
		if (holds_wanted(&search, &unit))
			pl_walk_scopes(&unit, visit, &search);
	pl_speller_clear(&search.speller);
	for (guint i = 0; i < symbols->len; i++) {
		const struct pl_symbol *symbol = symbols->pdata[i];
		const char *prototype = g_hash_table_lookup(by_address, GSIZE_TO_POINTER(symbol->address));

		if (prototype && is_described_at_its_address(symbol))
			g_hash_table_insert(by_symbol, symbols->pdata[i], g_strdup(prototype));
	}
	return by_symbol;
}
