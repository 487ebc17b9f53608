#include "probe/kernel/kprobe_places.h"

#include "symbols/names.h"

struct search {
	const struct pl_kprobe_request *request;
	struct pl_kernel_functions *functions;
	struct pl_notes *notes;
	GArray *places;
};

static struct pl_kernel_place *add_place(struct search *search, const struct pl_symbol *symbol, u64 offset)
{
	size_t stem;
	struct pl_kernel_place place = { .point = { symbol, offset },
					 .is_entry = !offset,
					 .is_clone = pl_name_classify(symbol->name, &stem) >= PL_NAME_CLONE };

	g_array_append_val(search->places, place);
	return &g_array_index(search->places, struct pl_kernel_place, search->places->len - 1);
}

static void add_from_dwarf(struct search *search, const struct pl_place *found)
{
	const struct pl_symbol *symbol =
		found->symbol ? pl_kernel_functions_running(search->functions, found->symbol) : NULL;

	if (!symbol)
		return;

	struct pl_kernel_place *place = add_place(search, symbol, found->address - found->symbol->address);

	place->is_entry = found->is_entry;
	place->is_clone = found->is_clone;
	place->debug = *found;
}

static bool find_by_source(struct search *search, GError **error)
{
	const struct pl_section *section = search->request->section;

	if (section->module)
		return pl_fail(
			error, PL_ERROR_UNSUPPORTED,
			"'%s': source lines are found only in the kernel itself; in a module, use FUNCTION+OFFSET",
			section->text);

	struct pl_binary *vmlinux = pl_kernel_functions_vmlinux(search->functions, error);

	if (!vmlinux) {
		g_prefix_error(error, "'%s' names a place in the kernel's source: ", section->text);
		return false;
	}

	g_autoptr(GArray) all_found =
		section->has_line ? pl_places_of_line(vmlinux, section->function, section->source, section->line, error)
				  : pl_places_of_function(vmlinux, section->function, section->source, error);

	for (guint i = 0; all_found && i < all_found->len; i++) {
		struct pl_place found = g_array_index(all_found, struct pl_place, i);

		if (found.is_inlined && (!section->inlines || section->is_return || section->offset))
			continue;
		if (!section->offset || pl_place_at(vmlinux, found.address + section->offset, &found, NULL))
			add_from_dwarf(search, &found);
	}
	if (!all_found)
		return false;
	if (!search->places->len)
		return pl_fail(error, PL_ERROR_SCRIPT, "'%s': that code is inlined, or was discarded after boot",
			       section->text);
	return true;
}

static bool find_by_address(struct search *search, u64 address, GError **error)
{
	const struct pl_symbol *symbol = pl_symbol_table_at(search->functions->symbols, address);

	if (!symbol || !symbol->is_function)
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "/proc/kallsyms shows no function at %#" PRIx64 "; the kernel moves at each boot",
			       address);
	add_place(search, symbol, address - symbol->address);
	return true;
}

static bool wants_inlined_copies(const struct pl_kprobe_request *request)
{
	if (request->offset || request->module || pl_name_is_glob(request->function))
		return false;
	return request->section ? request->section->inlines : request->style == PL_KPROBE_MACRO;
}

/* The compiler splits a function so that it can inline the first part. */
static void warn_if_split(const struct search *search)
{
	g_autofree char *prefix = g_strconcat(search->request->function, ".part.", NULL);
	size_t count;
	const struct pl_symbol *symbols = pl_symbol_table_all(search->functions->symbols, &count);

	for (size_t i = 0; i < count; i++)
		if (g_str_has_prefix(symbols[i].name, prefix) && !strstr(symbols[i].name, ".cold"))
			pl_note(search->notes,
				"%s is partly inlined, and those calls are not seen without the kernel's debug package; the rest of it is %s",
				search->request->function, symbols[i].name);
}

static void add_inlined_copies(struct search *search)
{
	const struct pl_kprobe_request *request = search->request;
	struct pl_binary *vmlinux = pl_kernel_functions_vmlinux(search->functions, NULL);
	g_autoptr(GArray) all_found = vmlinux ? pl_places_of_function(vmlinux, request->function, NULL, NULL) : NULL;

	if (!vmlinux)
		warn_if_split(search);
	for (guint i = 0; all_found && i < all_found->len; i++) {
		const struct pl_place *found = &g_array_index(all_found, struct pl_place, i);

		if (found->is_inlined && (request->is_return || request->probe->reads_context))
			pl_note(search->notes, "%s is inlined in places, and those calls are not seen: %s",
				request->function,
				request->is_return ? "they have no return"
						   : "their arguments are not in the usual registers");
		else if (found->is_inlined)
			add_from_dwarf(search, found);
	}
}

/* Past a function's first instruction, only DWARF knows where its variables are. */
static void add_debug_information(struct search *search, struct pl_kernel_place *place)
{
	const struct pl_section *section = search->request->section;

	if (place->is_entry || place->point.symbol->module || !section || !section->argument_count)
		return;

	struct pl_binary *vmlinux = pl_kernel_functions_vmlinux(search->functions, NULL);
	g_autoptr(GPtrArray) linked =
		vmlinux ? pl_symbol_table_match(pl_binary_symbols(vmlinux), place->point.symbol->name) : NULL;

	for (guint i = 0; linked && i < linked->len; i++) {
		const struct pl_symbol *symbol = linked->pdata[i];

		if (pl_kernel_functions_running(search->functions, symbol) == place->point.symbol)
			pl_place_at(vmlinux, symbol->address + place->point.offset, &place->debug, NULL);
	}
}

static bool find_by_name(struct search *search, GError **error)
{
	const struct pl_kprobe_request *request = search->request;
	g_autoptr(GError) unmatched = NULL;
	g_autoptr(GPtrArray) symbols =
		pl_kernel_functions_match(search->functions, request->function, request->module, &unmatched);

	for (guint i = 0; symbols && i < symbols->len; i++) {
		const struct pl_symbol *symbol = symbols->pdata[i];

		if (request->offset && symbol->size && request->offset >= symbol->size)
			return pl_fail(error, PL_ERROR_SCRIPT,
				       "%s+%" PRIu64 " is past the end of the function, which has %" PRIu64 " bytes",
				       symbol->name, request->offset, symbol->size);
		add_debug_information(search, add_place(search, symbol, request->offset));
	}
	if (wants_inlined_copies(request))
		add_inlined_copies(search);
	if (!search->places->len)
		g_propagate_error(error, g_steal_pointer(&unmatched));
	return search->places->len;
}

static void mark_ambiguous(GArray *places)
{
	g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);

	for (guint i = 0; i < places->len; i++) {
		struct pl_kernel_place *place = &g_array_index(places, struct pl_kernel_place, i);
		struct pl_kernel_place *other = g_hash_table_lookup(by_name, place->point.symbol->name);

		if (other && other->point.symbol != place->point.symbol)
			other->is_ambiguous = place->is_ambiguous = true;
		g_hash_table_insert(by_name, (char *)place->point.symbol->name, place);
	}
}

static bool find(struct search *search, GError **error)
{
	const struct pl_section *section = search->request->section;

	if (section && (section->has_line || section->source))
		return find_by_source(search, error);
	return search->request->function ? find_by_name(search, error)
					 : find_by_address(search, search->request->offset, error);
}

GArray *pl_kprobe_places(const struct pl_kprobe_request *request, struct pl_kernel_functions *functions,
			 struct pl_notes *notes, GError **error)
{
	g_autoptr(GArray) places = g_array_new(false, false, sizeof(struct pl_kernel_place));
	struct search search = { request, functions, notes, places };

	if (!find(&search, error))
		return NULL;
	if (places->len > PL_MAX_KERNEL_PLACES) {
		pl_fail(error, PL_ERROR_SCRIPT,
			"'%s' stands for %u places in the kernel, and the limit is %d; narrow it",
			request->function ?: request->section->text, places->len, PL_MAX_KERNEL_PLACES);
		return NULL;
	}
	mark_ambiguous(places);
	return g_steal_pointer(&places);
}
