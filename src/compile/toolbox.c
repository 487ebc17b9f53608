#include "compile/toolbox.h"

#include "base/embedded.h"
#include "base/nearest.h"

#define DIRECTORY "examples/"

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
	pl_fail(error, PL_ERROR_USAGE,
		"there is no built-in script '%s'%s\n'probelet list --scripts' lists them; a file's name ends in .c or .o",
		name, pl_nearest_hint(&nearest));
	return NULL;
}
