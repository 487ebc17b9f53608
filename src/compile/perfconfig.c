#include "compile/perfconfig.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/home.h"

/* Takes out quotes, backslashes and a trailing comment. */
static char *parse_value(const char *text)
{
	GString *value = g_string_new(NULL);
	bool quoted = false;

	for (; *text && (quoted || !strchr("#;", *text)); text++) {
		if (*text == '"') {
			quoted = !quoted;
			continue;
		}
		text += *text == '\\' && text[1];
		g_string_append_c(value, *text);
	}
	return g_strstrip(g_string_free(value, false));
}

static void parse(const char *text, const char *section, GHashTable *values)
{
	g_auto(GStrv) lines = g_strsplit(text + (g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0), "\n", -1);
	g_autofree char *heading = g_strdup_printf("[%s]", section);
	bool inside = false;

	for (char **each = lines; *each; each++) {
		char *line = g_strstrip(*each);
		char *equals = strchr(line, '=');

		if (*line == '[')
			inside = !g_ascii_strncasecmp(line, heading, strlen(heading));
		else if (inside && equals && g_ascii_isalpha(*line))
			g_hash_table_insert(values, g_strchomp(g_ascii_strdown(line, equals - line)),
					    parse_value(equals + 1));
	}
}

GHashTable *pl_perfconfig_read(const char *section, struct pl_notes *notes)
{
	GHashTable *values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	const char *chosen = g_getenv("PERF_CONFIG");
	g_autofree char *path = chosen ? g_strdup(chosen) : g_build_filename(pl_home_directory(), ".perfconfig", NULL);
	pl_autofd int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode))
		return values;
	/* It names a program to run. */
	if ((status.st_uid && status.st_uid != geteuid()) || status.st_mode & S_IWOTH) {
		pl_note(notes, "%s is ignored, because another user can write it", path);
		return values;
	}

	g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, false, NULL);
	g_autofree char *text =
		file ? g_strndup(g_mapped_file_get_contents(file), g_mapped_file_get_length(file)) : NULL;

	if (text)
		parse(text, section, values);
	return values;
}
