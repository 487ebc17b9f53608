/* probelet list: what can be probed, one line each. */
#include <bpf/btf.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/glob.h"
#include "cli/options.h"
#include "compile/kernel_types.h"
#include "compile/toolbox.h"
#include "kernel/tracefs.h"
#include "probe/kernel/declaration.h"
#include "symbols/names.h"
#include "symbols/usdt.h"
#include "syscall/table.h"
#include "values/outline.h"
#include "values/prototypes.h"

enum kind {
	FUNCTIONS,
	TRACEPOINTS,
	SYSCALLS,
	SCRIPTS,
	KIND_COUNT,
};

struct settings {
	bool kinds[KIND_COUNT];
	const char *binary;
};

static const struct pl_option options[] = {
	{ "scripts", 0, NULL, "the built-in scripts", pl_set_flag, offsetof(struct settings, kinds[SCRIPTS]) },
	{ "syscalls", 0, NULL, "system calls, with their arguments", pl_set_flag,
	  offsetof(struct settings, kinds[SYSCALLS]) },
	{ "tracepoints", 0, NULL, "tracepoints, with their fields", pl_set_flag,
	  offsetof(struct settings, kinds[TRACEPOINTS]) },
	{ "functions", 0, NULL, "kernel functions, with their prototypes", pl_set_flag,
	  offsetof(struct settings, kinds[FUNCTIONS]) },
	{ "binary", 'x', "FILE", "the functions, with their prototypes, and USDT probes of a program or a library",
	  pl_set_text, offsetof(struct settings, binary) },
	{ 0 },
};

struct listing {
	const char *pattern;
	struct pl_buffer out;
	size_t count;
	struct pl_tracefs *tracefs;
	struct btf *btf;
	struct pl_kernel_functions *functions;
};

static void listing_clear(struct listing *listing)
{
	g_clear_pointer(&listing->functions, pl_kernel_functions_free);
	btf__free(listing->btf);
	pl_tracefs_free(listing->tracefs);
	pl_buffer_clear(&listing->out);
}

static void G_GNUC_PRINTF(3, 4) put_line(struct listing *listing, const char *kind, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	pl_put_format(&listing->out, "%-11s", kind);
	pl_put_escaped(&listing->out, text, strlen(text));
	pl_put_char(&listing->out, '\n');
	listing->count++;
}

/* "GROUP:NAME" also goes by either of its halves. */
static bool matches_pair(const struct listing *listing, const char *group, const char *name)
{
	g_autofree char *whole = g_strconcat(group, ":", name, NULL);

	return pl_glob_match_string(listing->pattern, whole) || pl_glob_match_string(listing->pattern, name) ||
	       !strcmp(listing->pattern, group);
}

static bool list_scripts(struct listing *listing, GError **error)
{
	g_autoptr(GArray) scripts = pl_builtin_list();

	for (guint i = 0; i < scripts->len; i++) {
		const struct pl_builtin *script = &g_array_index(scripts, struct pl_builtin, i);

		if (pl_glob_match_string(listing->pattern, script->name))
			put_line(listing, "script", "%-15s %s", script->name, script->summary);
	}
	return true;
}

static bool list_syscalls(struct listing *listing, GError **error)
{
	pl_syscall_for_each(call, PL_ABI_NATIVE) {
		g_autofree char *as_function = g_strconcat("sys_", call->name, NULL);
		const char *names[PL_SYSCALL_ARGS + 1] = { NULL };

		for (unsigned int i = 0; i < pl_syscall_arg_count(call); i++)
			names[i] = call->args[i].name;

		g_autofree char *arguments = g_strjoinv(", ", (char **)names);

		if (pl_glob_match_string(listing->pattern, call->name) ||
		    pl_glob_match_string(listing->pattern, as_function))
			put_line(listing, "syscall", "%s(%s)", call->name, arguments);
	}
	return true;
}

static bool list_tracepoints(struct listing *listing, GError **error)
{
	const GPtrArray *all = pl_tracefs_list(listing->tracefs, error);

	for (guint i = 0; all && i < all->len; i++) {
		g_auto(GStrv) names = g_strsplit(all->pdata[i], ":", 2);

		if (!matches_pair(listing, names[0], names[1]))
			continue;

		g_autofree char *fields = pl_tracepoint_fields(listing->tracefs, names[0], names[1], NULL);

		put_line(listing, "tracepoint", "%s:%s %s", names[0], names[1],
			 fields ?: "(its format cannot be read)");
	}
	return all;
}

static int compare_symbols(const void *left, const void *right)
{
	const struct pl_symbol *a = *(void *const *)left, *b = *(void *const *)right;

	return g_strcmp0(a->module, b->module) ?: strcmp(a->name, b->name);
}

static bool repeats_previous(const GPtrArray *symbols, guint index)
{
	return index && !compare_symbols(&symbols->pdata[index - 1], &symbols->pdata[index]);
}

/* The kernel's symbols include the type check before each function, and the trampolines of static calls. */
static bool is_real_function(const struct pl_symbol *symbol)
{
	return !g_str_has_prefix(symbol->name, "__cfi_") && !g_str_has_prefix(symbol->name, "__SCT__");
}

static bool list_functions(struct listing *listing, GError **error)
{
	if (!listing->functions) {
		listing->btf = listing->btf ?: pl_kernel_types_read(NULL);
		listing->functions = pl_kernel_functions_new(listing->btf, listing->tracefs, error);
	}
	if (!listing->functions)
		return false;

	const char *colon = strchr(listing->pattern, ':');
	g_autofree char *module = colon ? g_strndup(listing->pattern, colon - listing->pattern) : NULL;
	g_autoptr(GPtrArray) symbols =
		pl_kernel_functions_match(listing->functions, colon ? colon + 1 : listing->pattern, module, NULL);
	g_auto(pl_declarer) declarer = { 0 };

	if (symbols)
		g_ptr_array_sort(symbols, compare_symbols);
	for (guint i = 0; symbols && i < symbols->len; i++) {
		const struct pl_symbol *symbol = symbols->pdata[i];

		if (!is_real_function(symbol) || repeats_previous(symbols, i))
			continue;

		const struct pl_kernel_function *function = pl_kernel_functions_describe(listing->functions, symbol);
		const char *text = function ? pl_declare_function(&declarer, function, symbol->name) : symbol->name;

		put_line(listing, "kernel", symbol->module ? "%s [%s]" : "%s%s", text, symbol->module ?: "");
	}
	return true;
}

static void list_user_functions(struct listing *listing, struct pl_binary *binary)
{
	struct pl_symbol_table *table = pl_binary_symbols(binary);
	g_autoptr(GPtrArray) symbols = g_ptr_array_new();
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	size_t count;
	const struct pl_symbol *all = pl_symbol_table_all(table, &count);

	/* Every alias, since a probe may use any. */
	for (size_t i = 0; i < count; i++)
		if (all[i].is_function && pl_name_matches(listing->pattern, all[i].name))
			g_ptr_array_add(symbols, (void *)&all[i]);
	g_ptr_array_sort(symbols, compare_symbols);

	g_autoptr(GHashTable) prototypes = pl_prototypes_of(binary, symbols);

	/* Static functions of one name get a line each only if their prototypes differ. */
	for (guint i = 0; i < symbols->len; i++) {
		const struct pl_symbol *symbol = symbols->pdata[i];
		const char *prototype = g_hash_table_lookup(prototypes, symbol) ?: "";

		if (g_hash_table_add(seen, g_strconcat(symbol->name, " ", prototype, NULL)))
			put_line(listing, "function", "%s%s%s", pl_symbol_readable(table, symbol),
				 *prototype ? " " : "", prototype);
	}
}

static void list_usdt(struct listing *listing, struct pl_binary *binary)
{
	g_autoptr(GArray) probes = pl_usdt_list(binary);
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < probes->len; i++) {
		const struct pl_usdt *probe = &g_array_index(probes, struct pl_usdt, i);
		g_auto(GStrv) operands = pl_usdt_operands(probe);
		guint count = g_strv_length(operands);

		if (matches_pair(listing, probe->provider, probe->name) &&
		    g_hash_table_add(seen, g_strconcat(probe->provider, ":", probe->name, NULL)))
			put_line(listing, "usdt", "%s:%s (%u argument%s)", probe->provider, probe->name, count,
				 count == 1 ? "" : "s");
	}
}

static bool list_binary(struct listing *listing, const char *name, GError **error)
{
	g_autoptr(pl_binary) binary = pl_binary_find(name, 0, error);

	if (binary) {
		list_user_functions(listing, binary);
		list_usdt(listing, binary);
	}
	return binary;
}

static bool lists_everything(const struct settings *settings)
{
	return !settings->binary && !memchr(settings->kinds, true, sizeof(settings->kinds));
}

/* Scripts come last, so that they stay on the screen. A kind that nobody asked for may be out of reach. */
static bool list_chosen(struct listing *listing, const struct settings *settings, struct pl_notes *notes,
			GError **error)
{
	static bool (*const listers[KIND_COUNT])(struct listing *, GError **) = {
		[FUNCTIONS] = list_functions,
		[TRACEPOINTS] = list_tracepoints,
		[SYSCALLS] = list_syscalls,
		[SCRIPTS] = list_scripts,
	};
	bool lists_all = lists_everything(settings);

	for (int kind = 0; kind < KIND_COUNT; kind++) {
		g_autoptr(GError) skipped = NULL;

		if (settings->kinds[kind] && !listers[kind](listing, error))
			return false;
		if (lists_all && !listers[kind](listing, &skipped))
			pl_note(notes, "%s", skipped->message);
	}
	if (!settings->binary)
		return true;
	return list_binary(listing, settings->binary, error);
}

/* "GROUP:NAME" is a tracepoint if there is one. Otherwise its first half may be a program. */
static bool list_program(struct listing *listing, const char *pattern, GError **error)
{
	g_auto(GStrv) halves = g_strsplit(pattern, ":", 2);
	g_autoptr(pl_binary) binary = halves[0] && halves[1] ? pl_binary_find(halves[0], 0, NULL) : NULL;

	if (!binary)
		return true;
	listing->pattern = halves[1];
	return list_binary(listing, halves[0], error);
}

/* The glob in "struct GLOB", or NULL. The keyword need not be the right one, since each language has its own. */
static const char *type_pattern(const char *pattern)
{
	static const char *const keywords[] = { "struct ", "union ", "class " };

	for (size_t i = 0; i < G_N_ELEMENTS(keywords); i++)
		if (g_str_has_prefix(pattern, keywords[i]))
			return pattern + strlen(keywords[i]) + strspn(pattern + strlen(keywords[i]), " ");
	return NULL;
}

static GPtrArray *outlines_in_kernel(struct listing *listing, const char *pattern, GError **error)
{
	g_auto(pl_declarer) declarer = { 0 };

	listing->btf = pl_kernel_types_read(error);
	return listing->btf ? pl_declare_structs(&declarer, listing->btf, pattern) : NULL;
}

static GPtrArray *outlines_in_binary(const char *name, const char *pattern, GError **error)
{
	g_autoptr(pl_binary) binary = pl_binary_find(name, 0, error);

	if (!binary)
		return NULL;
	if (!pl_binary_dwarf(binary)) {
		pl_fail(error, PL_ERROR_DATA,
			"%s has no debug information, and so no types; build it with -g, or install its debug package",
			pl_binary_path(binary));
		return NULL;
	}
	return pl_outlines_of_dwarf(pl_binary_dwarf(binary), pattern);
}

/* @binary is NULL for the kernel. */
static bool list_types(struct listing *listing, const char *binary, const char *pattern, GError **error)
{
	g_autoptr(GPtrArray) outlines =
		binary ? outlines_in_binary(binary, pattern, error) : outlines_in_kernel(listing, pattern, error);

	if (!outlines)
		return false;
	if (!outlines->len)
		return pl_fail(error, PL_ERROR_DATA, "%s defines no struct '%s'; %s", binary ?: "the kernel", pattern,
			       binary ? "a glob finds a part of a name" : "for a program's, add -x FILE");
	for (guint i = 0; i < outlines->len; i++) {
		const struct pl_outline *outline = outlines->pdata[i];

		put_line(listing, "type", "%s (%" PRIu64 " byte%s)", outline->name, outline->size,
			 outline->size == 1 ? "" : "s");
		for (guint j = 0; j < outline->members->len; j++) {
			const struct pl_outline_member *member =
				&g_array_index(outline->members, struct pl_outline_member, j);

			put_line(listing, "member", "%5" PRIu64 "  %s", member->offset, member->text);
		}
	}
	return pl_buffer_flush(&listing->out, error);
}

static bool list(const struct settings *settings, const char *pattern, struct pl_notes *notes, GError **error)
{
	__attribute__((cleanup(listing_clear))) struct listing listing = { pattern, .tracefs = pl_tracefs_new() };
	g_autofree char *anywhere = g_strconcat("*", pattern, "*", NULL);

	pl_buffer_init_fd(&listing.out, STDOUT_FILENO, "standard output");
	if (type_pattern(pattern))
		return list_types(&listing, settings->binary, type_pattern(pattern), error);
	if (!list_chosen(&listing, settings, notes, error))
		return false;
	if (!listing.count && lists_everything(settings) && !list_program(&listing, pattern, error))
		return false;
	listing.pattern = anywhere;
	if (!listing.count && !pl_name_is_glob(pattern) && !list_chosen(&listing, settings, notes, error))
		return false;
	if (!listing.count)
		return pl_fail(error, PL_ERROR_DATA, "nothing matches '%s'%s", pattern,
			       settings->binary ? "; a stripped file shows only what it exports" : "");
	return pl_buffer_flush(&listing.out, error);
}

/* Takes the file out of PATH, PATH:GLOB or libNAME:GLOB. Returns the glob. */
static const char *split_binary(char *operand, struct settings *settings)
{
	char *slash = strrchr(operand, '/');
	char *colon = strchr(slash ?: operand, ':');
	g_autofree char *library =
		colon && g_str_has_prefix(operand, "lib") ? g_strndup(operand, colon - operand) : NULL;
	g_autoptr(pl_binary) found = library && !slash ? pl_binary_find(library, 0, NULL) : NULL;

	if (!slash && !found)
		return operand;
	settings->binary = operand;
	if (colon)
		*colon = 0;
	return colon ? colon + 1 : "*";
}

static bool run(int argc, char **argv, struct pl_notes *notes, int *status, GError **error)
{
	struct settings settings = { 0 };
	const struct pl_option_group groups[] = {
		{ "What to list; without these, all but a binary", options, &settings }, { 0 }
	};
	struct pl_arguments arguments;

	if (!pl_options_parse(argc, argv, groups, true, &arguments, error))
		return false;
	if (arguments.help) {
		pl_options_print_help(&pl_command_list, groups);
		return true;
	}

	g_autofree char *operand = g_strdup(arguments.operand ?: "*");
	const char *pattern = settings.binary ? operand : split_binary(operand, &settings);

	if (*arguments.rest)
		return pl_fail(error, PL_ERROR_USAGE,
			       "list takes one pattern; quote it, so that the shell leaves it alone");
	return list(&settings, pattern, notes, error);
}

const struct pl_command pl_command_list = {
	.name = "list",
	.usage = "[GLOB | 'struct GLOB' | PATH[:GLOB]]",
	.summary = "Show what can be probed, and the built-in scripts",
	.run = run,
};
