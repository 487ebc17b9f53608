#include "compile/toolbox.h"

#include "base/embedded.h"
#include "base/nearest.h"

#define DIRECTORY "examples/"
/* In a script's opening comment, each such line names tools of BCC and bpftrace whose question it answers. */
#define TOOLS_LINE "\n * Instead of: "

static void builtin_clear(void *data)
{
	struct pl_builtin *builtin = data;

	g_free(builtin->name);
	g_free(builtin->summary);
}

static char *summary_of(const char *source)
{
	const char *start = source + strspn(source, "/* \t\n");
	char *line = g_strndup(start, strcspn(start, "\n"));

	if (g_str_has_suffix(line, "*/"))
		line[strlen(line) - 2] = 0;
	return g_strchomp(line);
}

GArray *pl_builtin_list(void)
{
	GArray *list = g_array_new(false, false, sizeof(struct pl_builtin));

	g_array_set_clear_func(list, builtin_clear);
	for (const struct pl_embedded *file = pl_embedded_files; file->name; file++) {
		if (!g_str_has_prefix(file->name, DIRECTORY) || !g_str_has_suffix(file->name, ".c"))
			continue;

		const char *name = file->name + strlen(DIRECTORY);
		struct pl_builtin builtin = { g_strndup(name, strcspn(name, ".")), summary_of(file->data), file->data };

		g_array_append_val(list, builtin);
	}
	return list;
}

static bool answers(const char *source, const char *tool)
{
	for (const char *line = strstr(source, TOOLS_LINE); line; line = strstr(line, TOOLS_LINE)) {
		line += strlen(TOOLS_LINE);

		g_autofree char *names = g_strndup(line, strcspn(line, "\n"));
		g_auto(GStrv) tools = g_strsplit(names, " ", -1);

		if (g_strv_contains((const char *const *)tools, tool))
			return true;
	}
	return false;
}

/* Without the ending that bpftrace, BCC or Debian's package of BCC gives to its file. */
static char *bare_tool_name(const char *name)
{
	static const char *const endings[] = { ".bt", ".py", "-bpfcc" };

	for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
		if (g_str_has_suffix(name, endings[i]))
			return g_strndup(name, strlen(name) - strlen(endings[i]));
	return g_strdup(name);
}

bool pl_builtin_check_not_a_tool(const char *name, GError **error)
{
	g_autoptr(GArray) list = pl_builtin_list();
	g_autofree char *tool = bare_tool_name(name);
	g_autoptr(GString) offers = g_string_new(NULL);

	for (guint i = 0; i < list->len; i++) {
		const struct pl_builtin *builtin = &g_array_index(list, struct pl_builtin, i);

		if (answers(builtin->source, tool))
			g_string_append_printf(offers, "\ntry '%s': %s", builtin->name, builtin->summary);
	}
	if (!offers->len)
		return true;
	return pl_fail(error, PL_ERROR_USAGE, "'%s' is a tool of BCC or bpftrace, and has another name here%s", name,
		       offers->str);
}

const char *pl_builtin_source(const char *name, GError **error)
{
	g_autoptr(GArray) list = pl_builtin_list();
	g_auto(pl_nearest) nearest = { .wanted = name };

	for (guint i = 0; i < list->len; i++) {
		const struct pl_builtin *builtin = &g_array_index(list, struct pl_builtin, i);

		if (!strcmp(builtin->name, name))
			return builtin->source;
		pl_nearest_offer(&nearest, builtin->name);
	}
	if (!pl_builtin_check_not_a_tool(name, error))
		return NULL;
	pl_fail(error, PL_ERROR_USAGE,
		"there is no built-in script '%s'%s\n'probelet list --scripts' lists them; a file's name ends in .c or .o",
		name, pl_nearest_hint(&nearest));
	return NULL;
}
