#include "symbols/places.h"

#include "symbols/flow.h"
#include "symbols/names.h"
#include "symbols/scopes.h"
#include "symbols/variants.h"

#define LOOP_ALIGNMENT 16
#define SITE(sites, i) (&g_array_index(sites, struct pl_place, i))

struct function_search {
	struct pl_binary *binary;
	const char *pattern;
	GArray *sites;
	GHashTable *entries; /* an address to its index in @sites, plus 1 */
	GHashTable *matches; /* an origin to whether @pattern names it */
};

struct line_search {
	const char *source;
	u32 line;
	GArray *sites;
};

static struct pl_place site_at(struct pl_binary *binary, const struct pl_symbol *symbol, u64 address)
{
	struct pl_place site = { .address = address };
	size_t stem;

	site.symbol = symbol ?: pl_symbol_table_at(pl_binary_symbols(binary), address);
	if (site.symbol && site.symbol->address == address) {
		enum pl_name_kind kind = pl_name_classify(site.symbol->name, &stem);

		site.is_entry = kind != PL_NAME_PIECE;
		site.is_clone = kind == PL_NAME_CLONE;
	}
	return site;
}

/* The address of the first row of the line table that is in the site's function, at or after the site. */
static u64 next_row(const struct pl_place *site)
{
	Dwarf_Die host = site->host, unit;
	Dwarf_Lines *rows;
	size_t count = 0;

	if (site->has_scope)
		dwarf_getsrclines(dwarf_diecu(&host, &unit, NULL, NULL), &rows, &count);
	for (size_t i = 0; i < count; i++) {
		Dwarf_Line *row = dwarf_onesrcline(rows, i);
		Dwarf_Addr address = 0;

		dwarf_lineaddr(row, &address);
		if (address >= site->address)
			return dwarf_haspc(&host, address) == 1 ? address : 0;
	}
	return 0;
}

/* Clang drops a local function's constant and unused arguments without renaming it. */
static bool has_dropped_arguments(const struct pl_place *site, Dwarf_Die *function)
{
	if (site->symbol->binding != STB_LOCAL)
		return false;
	pl_for_each_child(child, function)
		if (dwarf_tag(&child) == DW_TAG_formal_parameter && !dwarf_hasattr(&child, DW_AT_location))
			return true;
	return pl_die_number(function, DW_AT_calling_convention, 0) == DW_CC_nocall;
}

static void set_scope(struct pl_place *site, struct pl_scope *scope)
{
	site->has_scope = true;
	site->scope = scope->die;
	site->host = pl_scope_host(scope);
	site->is_entry &= !scope->caller;
	site->is_inlined = scope->caller && pl_scope_entry(&scope->die) == site->address;
	site->is_clone = site->is_entry && (site->is_clone || has_dropped_arguments(site, &scope->die));
}

/* GCC says where a copy is entered. Clang gives only its code, which may begin with the padding before a loop. */
static void find_start_of_copy(struct pl_place *site)
{
	Dwarf_Addr base, start, end;

	if (dwarf_hasattr(&site->scope, DW_AT_entry_pc))
		return;

	u64 aligned = PL_ROUND_UP(site->address, LOOP_ALIGNMENT);
	ptrdiff_t second = dwarf_ranges(&site->scope, 0, &base, &start, &end);

	site->is_scattered = second > 0 && dwarf_ranges(&site->scope, second, &base, &start, &end) > 0;
	if (dwarf_haspc(&site->scope, aligned) == 1 && next_row(site) == aligned)
		site->address = aligned;
}

/* GCC splits a function in two, and may inline the second half again: it shows as a call from the function's name. */
static bool is_second_half(struct pl_scope *scope)
{
	Dwarf_Die *copy = &scope->die, caller = scope->caller->die;

	return pl_die_origin(copy).addr == pl_die_origin(&caller).addr &&
	       pl_die_number(copy, DW_AT_call_line, 0) == pl_die_number(copy, DW_AT_decl_line, 0) &&
	       pl_die_number(copy, DW_AT_call_column, 0) == pl_die_number(copy, DW_AT_decl_column, 0);
}

/* A deleting destructor runs the plain one's body, which is no second call. */
static bool is_destructor_body(struct pl_scope *scope)
{
	Dwarf_Die caller = scope->caller->die;

	return pl_die_origin(&scope->die).addr == pl_die_origin(&caller).addr &&
	       pl_is_deleting_destructor(pl_die_linkage_name(&caller));
}

static struct pl_place *find_entry(const struct function_search *search, u64 address)
{
	u32 found = GPOINTER_TO_UINT(g_hash_table_lookup(search->entries, GSIZE_TO_POINTER(address)));

	return found ? SITE(search->sites, found - 1) : NULL;
}

static bool is_wanted(struct function_search *search, Dwarf_Die *die)
{
	void *origin = pl_die_origin(die).addr, *verdict;

	if (!g_hash_table_lookup_extended(search->matches, origin, NULL, &verdict)) {
		verdict = GINT_TO_POINTER(pl_die_matches(die, search->pattern));
		g_hash_table_insert(search->matches, origin, verdict);
	}
	return verdict;
}

static void add_site(struct function_search *search, struct pl_place site)
{
	g_array_append_val(search->sites, site);
	g_hash_table_insert(search->entries, GSIZE_TO_POINTER(site.address), GUINT_TO_POINTER(search->sites->len));
}

static void visit_function(void *data, struct pl_scope *scope)
{
	struct function_search *search = data;
	Dwarf_Addr base, start, end;

	if (!scope->caller) {
		for (ptrdiff_t at = 0; (at = dwarf_ranges(&scope->die, at, &base, &start, &end)) > 0;) {
			struct pl_place *entry = find_entry(search, start);

			if (entry && !entry->has_scope)
				set_scope(entry, scope);
		}
	} else if (!is_wanted(search, &scope->die) || is_second_half(scope)) {
		return;
	} else if (is_destructor_body(scope)) {
		Dwarf_Die caller = scope->caller->die;
		struct pl_place *entry = find_entry(search, pl_scope_entry(&caller));

		if (entry)
			entry->has_own_body = true;
	} else {
		struct pl_place site = site_at(search->binary, NULL, pl_scope_entry(&scope->die));

		set_scope(&site, scope);
		find_start_of_copy(&site);
		/* Code that the linker dropped is still described, at an address where there is no function. */
		if (site.symbol && site.symbol->is_function &&
		    !g_hash_table_contains(search->entries, GSIZE_TO_POINTER(site.address)))
			add_site(search, site);
	}
}

static int compare_sites(const void *left, const void *right)
{
	const struct pl_place *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

static bool is_declared_in(struct pl_place *site, const char *source)
{
	return site->has_scope && pl_source_matches(&site->scope, pl_die_file(&site->scope), source);
}

static bool needs_dwarf(struct pl_binary *binary, GError **error)
{
	if (!pl_binary_dwarf(binary))
		return pl_fail(
			error, PL_ERROR_SCRIPT,
			"%s has no debug information, which source files and lines need; build it with -g, or install its debug package",
			pl_binary_path(binary));
	return true;
}

static void fail_no_function(struct pl_binary *binary, const char *pattern, const char *source, GError **error)
{
	g_autofree char *hint = pl_symbol_table_hint(pl_binary_symbols(binary), pattern);

	if (source)
		pl_fail(error, PL_ERROR_SCRIPT, "%s has no function '%s' from %s", pl_binary_path(binary), pattern,
			source);
	else
		pl_fail(error, PL_ERROR_SCRIPT, "%s has no function '%s'%s", pl_binary_path(binary), pattern,
			hint[0] || pl_binary_dwarf(binary)
				? hint
				: "; if it was stripped or the function inlined, install its debug package or build it with -g");
}

/* "memcpy@GLIBC_2.2.5", with one @ or two. */
static GArray *places_of_version(struct pl_binary *binary, const char *pattern, GError **error)
{
	g_autofree char *name = g_strndup(pattern, strcspn(pattern, "@"));
	u64 address = pl_dynamic_find_version(binary, name, strrchr(pattern, '@') + 1);
	g_autoptr(GArray) sites = pl_places_of_function(binary, name, NULL, error);
	struct pl_place site;

	if (!sites)
		return NULL;
	if (!address) {
		pl_fail(error, PL_ERROR_SCRIPT, "%s has no '%s'; nm -D lists the versions, and '%s' stands for all",
			pl_binary_path(binary), pattern, name);
		return NULL;
	}
	if (!pl_place_at(binary, address, &site, error))
		return NULL;
	g_array_set_size(sites, 0);
	g_array_append_val(sites, site);
	return g_steal_pointer(&sites);
}

GArray *pl_places_of_function(struct pl_binary *binary, const char *pattern, const char *source, GError **error)
{
	if (strchr(pattern, '@'))
		return places_of_version(binary, pattern, error);

	g_autoptr(GPtrArray) symbols = pl_symbol_table_match(pl_binary_symbols(binary), pattern);
	g_autoptr(GArray) sites = g_array_new(false, false, sizeof(struct pl_place));
	g_autoptr(GHashTable) entries = g_hash_table_new(NULL, NULL), matches = g_hash_table_new(NULL, NULL);
	struct function_search search = { binary, pattern, sites, entries, matches };
	Dwarf_Die unit;

	if (source && !needs_dwarf(binary, error))
		return NULL;
	for (u32 i = 0; i < symbols->len; i++) {
		const struct pl_symbol *symbol = symbols->pdata[i];

		add_site(&search, site_at(binary, symbol, symbol->address));
	}
	for (Dwarf_CU *cursor = NULL; pl_next_unit(pl_binary_dwarf(binary), &cursor, &unit);)
		pl_walk_scopes(&unit, visit_function, &search);
	for (u32 i = sites->len; source && i-- > 0;)
		if (!is_declared_in(SITE(sites, i), source))
			g_array_remove_index_fast(sites, i);
	if (sites->len == 0) {
		fail_no_function(binary, pattern, source, error);
		return NULL;
	}
	pl_places_drop_wrappers(binary, sites);
	g_array_sort(sites, compare_sites);
	return g_steal_pointer(&sites);
}

static u64 declared_line(Dwarf_Die *die)
{
	return pl_die_number(die, DW_AT_decl_line, 0);
}

/* Several scopes may hold an address. The line's own is the one that is declared last before it. */
static void visit_line_owner(void *data, struct pl_scope *scope)
{
	struct line_search *search = data;
	Dwarf_Die *die = &scope->die;

	for (u32 i = 0; i < search->sites->len; i++) {
		struct pl_place *site = SITE(search->sites, i);

		if ((dwarf_haspc(die, site->address) == 1 || pl_scope_entry(die) == site->address) &&
		    declared_line(die) <= search->line &&
		    (!site->has_scope || declared_line(die) >= declared_line(&site->scope)) &&
		    pl_source_matches(die, pl_die_file(die), search->source))
			set_scope(site, scope);
	}
}

/* Adds the statements of the line. Returns the first later line that has any, or UINT32_MAX. */
static u32 find_statements(struct pl_binary *binary, Dwarf_Die *unit, struct line_search *search)
{
	u32 next = UINT32_MAX;
	Dwarf_Lines *rows;
	size_t count = 0;

	dwarf_getsrclines(unit, &rows, &count);
	for (size_t i = 0; i < count; i++) {
		Dwarf_Line *row = dwarf_onesrcline(rows, i);
		bool is_statement = false, is_end = false;
		Dwarf_Addr address = 0;
		int line = 0;

		dwarf_lineno(row, &line);
		dwarf_linebeginstatement(row, &is_statement);
		dwarf_lineendsequence(row, &is_end);
		dwarf_lineaddr(row, &address);
		if (!is_statement || is_end || (u32)line < search->line || (u32)line >= next ||
		    !pl_source_matches(unit, dwarf_linesrc(row, NULL, NULL), search->source))
			continue;

		struct pl_place site = site_at(binary, NULL, address);

		site.line = line;
		if ((u32)line > search->line)
			next = line;
		else if (site.symbol && site.symbol->is_function)
			g_array_append_val(search->sites, site);
	}
	return next;
}

static GArray *sites_of_source_line(struct pl_binary *binary, const char *source, u32 line, GError **error)
{
	g_autoptr(GArray) sites = g_array_new(false, false, sizeof(struct pl_place));
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	u32 next = UINT32_MAX;
	Dwarf_Die unit;

	for (Dwarf_CU *cursor = NULL; pl_next_unit(pl_binary_dwarf(binary), &cursor, &unit);) {
		g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct pl_place));
		struct line_search search = { source, line, found };
		u32 later = find_statements(binary, &unit, &search);

		next = MIN(next, later);
		if (found->len)
			pl_walk_scopes(&unit, visit_line_owner, &search);
		/* Rows come in address order, so this keeps each scope's first. */
		for (u32 i = 0; i < found->len; i++)
			if (SITE(found, i)->has_scope && g_hash_table_add(seen, SITE(found, i)->scope.addr))
				g_array_append_vals(sites, SITE(found, i), 1);
	}
	g_array_sort(sites, compare_sites);
	if (sites->len)
		return g_steal_pointer(&sites);
	if (next == UINT32_MAX)
		pl_fail(error, PL_ERROR_SCRIPT, "%s has no code from %s at or after line %u", pl_binary_path(binary),
			source, line);
	else
		pl_fail(error, PL_ERROR_SCRIPT, "%s:%u has no code in %s; the next line that has is %u", source, line,
			pl_binary_path(binary), next);
	return NULL;
}

GArray *pl_places_of_line(struct pl_binary *binary, const char *function, const char *source, u32 line, GError **error)
{
	if (!needs_dwarf(binary, error))
		return NULL;
	if (!function)
		return sites_of_source_line(binary, source, line, error);

	g_autoptr(GArray) starts = pl_places_of_function(binary, function, source, error);

	if (!starts || line == 0)
		return g_steal_pointer(&starts);

	Dwarf_Die *first = &SITE(starts, 0)->scope;

	for (u32 i = 0; i < starts->len; i++) {
		struct pl_place *start = SITE(starts, i);

		if (!start->has_scope || !pl_die_file(&start->scope) ||
		    declared_line(&start->scope) != declared_line(first)) {
			pl_fail(error, PL_ERROR_SCRIPT,
				"'%s' is not one function with debug information in %s; give the place as FILE:LINE",
				function, pl_binary_path(binary));
			return NULL;
		}
	}
	return sites_of_source_line(binary, pl_die_file(first), declared_line(first) + line, error);
}

static void visit_holder(void *data, struct pl_scope *scope)
{
	struct pl_place *site = data;

	if (dwarf_haspc(&scope->die, site->address) == 1 && !(site->is_entry && scope->caller))
		set_scope(site, scope);
}

bool pl_place_at(struct pl_binary *binary, u64 address, struct pl_place *site, GError **error)
{
	Dwarf_Die unit;

	if (!pl_binary_has_code_at(binary, address))
		return pl_fail(error, PL_ERROR_SCRIPT, "%s has no code at the address 0x%" PRIx64,
			       pl_binary_path(binary), address);
	*site = site_at(binary, NULL, address);
	for (Dwarf_CU *cursor = NULL; pl_next_unit(pl_binary_dwarf(binary), &cursor, &unit);)
		if (dwarf_haspc(&unit, address) == 1)
			pl_walk_scopes(&unit, visit_holder, site);
	return true;
}

bool pl_place_starts_instruction(struct pl_binary *binary, const struct pl_place *site)
{
	return site->is_entry || next_row(site) == site->address || pl_flow_starts_instruction(binary, site->address);
}

const char *pl_place_function(const struct pl_place *site)
{
	Dwarf_Die scope = site->scope;

	return (site->has_scope ? dwarf_diename(&scope) : NULL) ?: site->symbol ? site->symbol->name : "?";
}

Dwarf_Die pl_place_pattern(const struct pl_place *site)
{
	Dwarf_Die pattern = site->scope, next;
	Dwarf_Attribute link;

	for (u32 i = 0;
	     i < PL_MAX_SCOPE_DEPTH && dwarf_formref_die(dwarf_attr(&pattern, DW_AT_abstract_origin, &link), &next);
	     i++)
		pattern = next;
	return pattern;
}

u64 pl_place_prologue_end(struct pl_binary *binary, const struct pl_place *site)
{
	Dwarf_Die host = site->host, unit;
	Dwarf_Lines *rows;
	size_t count = 0;

	dwarf_getsrclines(dwarf_diecu(&host, &unit, NULL, NULL), &rows, &count);
	for (size_t i = 0; i < count; i++) {
		Dwarf_Line *row = dwarf_onesrcline(rows, i);
		Dwarf_Addr address = 0;
		bool is_end = false;

		dwarf_lineaddr(row, &address);
		dwarf_lineprologueend(row, &is_end);
		if (is_end && address >= site->address)
			return pl_flow_passes_once(binary, site->address, address) ? address : 0;
	}
	return 0;
}

bool pl_place_has_types(const struct pl_place *site)
{
	if (!site->has_scope)
		return false;

	Dwarf_Die pattern = pl_place_pattern(site), unit;

	if (!dwarf_diecu(&pattern, &unit, NULL, NULL) || dwarf_srclang(&unit) == DW_LANG_Mips_Assembler)
		return false;
	if (dwarf_hasattr_integrate(&pattern, DW_AT_type) || dwarf_hasattr_integrate(&pattern, DW_AT_prototyped) ||
	    dwarf_srclang(&unit) == DW_LANG_Go)
		return true;
	pl_for_each_child(child, &pattern)
		if (dwarf_tag(&child) == DW_TAG_formal_parameter || dwarf_tag(&child) == DW_TAG_variable)
			return true;
	/* It may be a function without parameters or a result. Then its neighbours have types. */
	pl_for_each_child(child, &unit)
		if (dwarf_tag(&child) == DW_TAG_base_type || dwarf_tag(&child) == DW_TAG_imported_unit)
			return true;
	return false;
}

char *pl_place_name(const struct pl_place *site)
{
	Dwarf_Die scope = site->scope;
	const char *symbol = site->symbol ? site->symbol->name : "?";
	const char *mangled = site->has_scope ? pl_die_linkage_name(&scope) : symbol;
	char *name = mangled ? pl_demangle(mangled) : NULL;
	size_t stem;

	if (name)
		return name;
	if (!site->has_scope || !dwarf_diename(&scope))
		return g_strdup(symbol);
	/* Among a C function's aliases, the symbol is the one that was asked for. */
	if (site->is_entry && pl_name_classify(symbol, &stem) == PL_NAME_PLAIN && !g_str_has_prefix(symbol, "_Z"))
		return g_strdup(symbol);
	return pl_die_qualified_name(&scope);
}
