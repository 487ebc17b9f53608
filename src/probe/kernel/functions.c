#include "probe/kernel/functions.h"

#include <bpf/btf.h>

#include "kernel/tracefs.h"
#include "symbols/kallsyms.h"
#include "symbols/names.h"

/* The kernel is moved by a multiple of this at boot. */
#define LOAD_ALIGNMENT 0x10000

struct pl_kernel_functions *pl_kernel_functions_new(const struct btf *btf, struct pl_tracefs *tracefs, GError **error)
{
	struct pl_symbol_table *symbols = pl_kallsyms_load(error);

	if (!symbols)
		return NULL;

	struct pl_kernel_functions *functions = g_new0(struct pl_kernel_functions, 1);

	functions->symbols = symbols;
	functions->btf = btf;
	functions->tracefs = tracefs;
	functions->modules = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)btf__free);
	functions->described = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	return functions;
}

void pl_kernel_functions_free(struct pl_kernel_functions *functions)
{
	g_hash_table_unref(functions->described);
	g_hash_table_unref(functions->modules);
	g_clear_pointer(&functions->traceable, g_hash_table_unref);
	g_clear_pointer(&functions->vmlinux, pl_binary_free);
	g_clear_error(&functions->no_vmlinux);
	pl_symbol_table_free(functions->symbols);
	g_free(functions);
}

/* Each line is "NAME", or "NAME [MODULE]". A name counts once for each function that has it. */
static void read_traceable(struct pl_kernel_functions *functions)
{
	g_autofree char *text = pl_tracefs_read(functions->tracefs, "available_filter_functions", NULL);

	functions->traceable = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (char *rest = text; rest && *rest;) {
		const char *line = strsep(&rest, "\n");
		guint count = GPOINTER_TO_UINT(g_hash_table_lookup(functions->traceable, line));

		g_hash_table_insert(functions->traceable, g_strdup(line), GUINT_TO_POINTER(count + 1));
	}
}

bool pl_kernel_functions_know_traceable(struct pl_kernel_functions *functions)
{
	if (!functions->traceable)
		read_traceable(functions);
	return g_hash_table_size(functions->traceable);
}

static char *listed_name(const struct pl_symbol *symbol)
{
	return symbol->module ? g_strdup_printf("%s [%s]", symbol->name, symbol->module) : g_strdup(symbol->name);
}

/* Where only some functions of a name can be traced, the list does not say which, and all are left out. */
static GPtrArray *traceable_of(struct pl_kernel_functions *functions, const GPtrArray *matches)
{
	g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GPtrArray *kept = g_ptr_array_new();

	for (guint i = 0; i < matches->len; i++) {
		char *name = listed_name(matches->pdata[i]);

		g_hash_table_insert(counts, name,
				    GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(counts, name)) + 1));
	}
	for (guint i = 0; i < matches->len; i++) {
		g_autofree char *name = listed_name(matches->pdata[i]);

		if (GPOINTER_TO_UINT(g_hash_table_lookup(counts, name)) <=
		    GPOINTER_TO_UINT(g_hash_table_lookup(functions->traceable, name)))
			g_ptr_array_add(kept, matches->pdata[i]);
	}
	return kept;
}

static bool has_module(const struct pl_kernel_functions *functions, const char *module)
{
	size_t count;
	const struct pl_symbol *symbols = pl_symbol_table_all(functions->symbols, &count);

	for (size_t i = 0; i < count; i++)
		if (!g_strcmp0(symbols[i].module, module))
			return true;
	return false;
}

static void fail_unmatched(struct pl_kernel_functions *functions, const char *pattern, const char *module,
			   GError **error)
{
	g_autofree char *owner = module ? g_strdup_printf("the module %s", module) : g_strdup("the kernel");
	g_autofree char *hint = pl_name_is_glob(pattern) ? NULL : pl_symbol_table_hint(functions->symbols, pattern);

	if (module && !has_module(functions, module))
		pl_fail(error, PL_ERROR_SCRIPT, "%s is not loaded; 'modprobe %s' loads it", owner, module);
	else if (!hint)
		pl_fail(error, PL_ERROR_SCRIPT, "%s has no function that matches '%s' and can be probed", owner,
			pattern);
	else
		pl_fail(error, PL_ERROR_SCRIPT,
			"%s has no function '%s'%s\nit may be inlined everywhere, or in a module that is not loaded; "
			"'probelet list --functions' lists them",
			owner, pattern, hint);
}

GPtrArray *pl_kernel_functions_match(struct pl_kernel_functions *functions, const char *pattern, const char *module,
				     GError **error)
{
	g_autoptr(GPtrArray) named = pl_symbol_table_match(functions->symbols, pattern);
	g_autoptr(GPtrArray) matches = pl_name_is_glob(pattern) && pl_kernel_functions_know_traceable(functions)
					       ? traceable_of(functions, named)
					       : g_ptr_array_ref(named);
	GPtrArray *found = g_ptr_array_new();

	for (guint i = 0; i < matches->len; i++) {
		const struct pl_symbol *symbol = matches->pdata[i];

		/* Kallsyms puts BPF programs in a module of that name. */
		if (module ? !g_strcmp0(symbol->module, module) : g_strcmp0(symbol->module, "bpf"))
			g_ptr_array_add(found, (void *)symbol);
	}
	if (found->len)
		return found;
	g_ptr_array_unref(found);
	fail_unmatched(functions, pattern, module, error);
	return NULL;
}

static void index_functions(struct pl_kernel_functions *functions, const char *module)
{
	struct btf *own = *module ? btf__load_module_btf(module, (struct btf *)functions->btf) : NULL;
	const struct btf *btf = *module ? own : functions->btf;

	g_hash_table_insert(functions->modules, (char *)module, own);
	for (u32 id = own ? btf__type_cnt(functions->btf) : 1; btf && id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		struct pl_kernel_function function = { btf, id };

		if (btf_is_func(type))
			g_hash_table_insert(functions->described,
					    g_strconcat(module, ":", btf__name_by_offset(btf, type->name_off), NULL),
					    g_memdup2(&function, sizeof(function)));
	}
}

const struct pl_kernel_function *pl_kernel_functions_describe(struct pl_kernel_functions *functions,
							      const struct pl_symbol *symbol)
{
	const char *module = symbol->module ?: "";
	size_t stem;

	if (functions->btf && !g_hash_table_contains(functions->modules, module))
		index_functions(functions, module);
	pl_name_classify(symbol->name, &stem);

	g_autofree char *key = g_strdup_printf("%s:%.*s", module, (int)stem, symbol->name);

	return g_hash_table_lookup(functions->described, key);
}

struct pl_binary *pl_kernel_functions_vmlinux(struct pl_kernel_functions *functions, GError **error)
{
	if (!functions->vmlinux && !functions->no_vmlinux)
		functions->vmlinux = pl_binary_open_vmlinux(&functions->no_vmlinux);
	if (!functions->vmlinux)
		g_propagate_error(error, g_error_copy(functions->no_vmlinux));
	return functions->vmlinux;
}

const struct pl_symbol *pl_kernel_functions_running(struct pl_kernel_functions *functions,
						    const struct pl_symbol *linked)
{
	size_t count;
	const struct pl_symbol *symbols = pl_symbol_table_all(functions->symbols, &count), *found = NULL;
	bool is_init = false;

	for (const struct pl_symbol *symbol = symbols; symbol < symbols + count; symbol++) {
		if (symbol->address && !strcmp(symbol->name, is_init ? "_einittext" : "_sinittext"))
			is_init = !is_init;
		if (!is_init && !symbol->module && !strcmp(symbol->name, linked->name) &&
		    (!found || (symbol->address - linked->address) % LOAD_ALIGNMENT == 0))
			found = symbol;
	}
	return found;
}
