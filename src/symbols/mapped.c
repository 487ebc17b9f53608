#include "symbols/mapped.h"

#define DELETED " (deleted)"

/* The columns of /proc/PID/maps. */
enum column {
	RANGE,
	RIGHTS,
	OFFSET,
	DEVICE,
	INODE,
	PATH,
	COLUMN_COUNT
};

static void clear_file(void *data)
{
	struct pl_process_mapping *file = data;

	g_free(file->path);
	g_free(file->identity);
}

static void add_line(GArray *files, const char *line)
{
	g_auto(GStrv) columns = g_strsplit(line, " ", COLUMN_COUNT);

	if (g_strv_length(columns) < COLUMN_COUNT || g_strchug(columns[PATH])[0] != '/')
		return;

	char *dash;
	struct pl_process_mapping file = {
		.path = g_strdup(columns[PATH]),
		.identity = g_strconcat(columns[DEVICE], " ", columns[INODE], NULL),
		.start = g_ascii_strtoull(columns[RANGE], &dash, 16),
		.is_code = strchr(columns[RIGHTS], 'x') && strchr(columns[RIGHTS], 'p'),
	};

	file.end = g_ascii_strtoull(dash + 1, NULL, 16);
	if (g_str_has_suffix(file.path, DELETED))
		file.path[strlen(file.path) - strlen(DELETED)] = '\0';
	g_array_append_val(files, file);
}

GArray *pl_process_mappings(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/maps", pid);
	g_autofree char *text = NULL;
	GArray *files = g_array_new(false, false, sizeof(struct pl_process_mapping));

	g_array_set_clear_func(files, clear_file);
	g_file_get_contents(path, &text, NULL, NULL);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		add_line(files, line);
	return files;
}

struct pl_binary *pl_process_mapping_open(const struct pl_process_mapping *file, pid_t pid)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, file->start, file->end);

	return pl_binary_open_through(link, file->path, pid, NULL) ?: pl_binary_open(file->path, pid, NULL);
}
