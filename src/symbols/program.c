#include "symbols/program.h"

#include <elf.h>
#include <stdlib.h>

#include "symbols/dynamic.h"
#include "symbols/mapped.h"
#include "symbols/traits.h"

struct pl_program_files *pl_program_files_new(void)
{
	struct pl_program_files *files = g_new0(struct pl_program_files, 1);

	files->binaries = g_ptr_array_new_with_free_func((GDestroyNotify)pl_binary_free);
	files->seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return files;
}

void pl_program_files_free(struct pl_program_files *files)
{
	g_ptr_array_unref(files->binaries);
	g_hash_table_unref(files->seen);
	g_free(files->missing);
	g_free(files);
}

void pl_program_files_add_missing(struct pl_program_files *files, const char *name)
{
	if (!files->missing)
		files->missing = g_strdup(name);
	files->traits = PL_TRAIT_ALL;
}

/* Takes @binary, which is NULL if the file called @name could not be read. */
static void add(struct pl_program_files *files, const char *name, struct pl_binary *binary)
{
	if (!binary) {
		pl_program_files_add_missing(files, name);
		return;
	}
	files->traits |= pl_binary_traits(binary);
	g_ptr_array_add(files->binaries, binary);
}

void pl_program_files_add_process(struct pl_program_files *files, pid_t pid)
{
	g_autoptr(GArray) mapped = pl_process_mappings(pid);

	/* As when its first thread has ended. */
	if (!mapped->len)
		pl_program_files_add_missing(files, "a target's program");
	for (guint i = 0; i < mapped->len; i++) {
		const struct pl_process_mapping *file = &g_array_index(mapped, struct pl_process_mapping, i);

		if (file->is_code && g_hash_table_add(files->seen, g_strdup(file->identity)))
			add(files, file->path, pl_process_mapping_open(file, pid));
	}
}

static struct pl_binary *find_on_run_path(const struct pl_binary *user, const char *name)
{
	g_autoptr(GPtrArray) lists = pl_dynamic_texts(user, DT_RUNPATH);
	g_autofree char *origin = g_path_get_dirname(pl_binary_path(user));
	g_autoptr(GString) list = g_string_new(NULL);
	struct pl_binary *found = NULL;

	g_ptr_array_extend_and_steal(lists, pl_dynamic_texts(user, DT_RPATH));
	if (!lists->len)
		return NULL;
	g_string_assign(list, lists->pdata[0]);
	g_string_replace(list, "${ORIGIN}", origin, 0);
	g_string_replace(list, "$ORIGIN", origin, 0);

	g_auto(GStrv) directories = g_strsplit(list->str, ":", 0);

	for (char **directory = directories; *directory && !found; directory++) {
		g_autofree char *path = g_build_filename(*directory, name, NULL);

		found = pl_binary_find(path, 0, NULL);
	}
	return found;
}

static void add_library(struct pl_program_files *files, const struct pl_binary *user, const char *name)
{
	if (name[0] && g_hash_table_add(files->seen, g_strdup(name)))
		add(files, name, find_on_run_path(user, name) ?: pl_binary_find(name, 0, NULL));
}

/* Takes @binary. Like the loader, it goes breadth first. */
static void add_with_libraries(struct pl_program_files *files, const char *name, struct pl_binary *binary)
{
	g_auto(GStrv) preloads = g_strsplit_set(g_getenv("LD_PRELOAD") ?: "", ": ", 0);
	guint first = files->binaries->len;

	add(files, name, binary);
	for (char **preload = preloads; binary && *preload; preload++)
		add_library(files, binary, *preload);
	for (guint i = first; i < files->binaries->len; i++) {
		const struct pl_binary *user = files->binaries->pdata[i];
		g_autoptr(GPtrArray) needed = pl_dynamic_texts(user, DT_NEEDED);

		for (guint j = 0; j < needed->len; j++)
			add_library(files, user, needed->pdata[j]);
	}
}

void pl_program_files_add_binary(struct pl_program_files *files, const struct pl_binary *binary)
{
	add_with_libraries(files, pl_binary_path(binary), pl_binary_reopen(binary));
}

void pl_program_files_add_command(struct pl_program_files *files, const char *name)
{
	g_autofree char *path = g_find_program_in_path(name);

	add_with_libraries(files, name, path ? pl_binary_find(path, 0, NULL) : NULL);
}

struct pl_binary *pl_program_files_exporter(const struct pl_program_files *files, const char *name)
{
	struct pl_binary *c_library = NULL;

	for (guint i = 0; i < files->binaries->len; i++) {
		struct pl_binary *binary = files->binaries->pdata[i];
		struct pl_linked_function function;

		if (!pl_dynamic_find(binary, name, &function) || !(function.address || function.is_indirect))
			continue;
		if (!pl_binary_is_c_library(binary))
			return binary;
		c_library = c_library ?: binary;
	}
	return c_library;
}

struct pl_binary *pl_program_files_with(const struct pl_program_files *files, u32 traits)
{
	for (guint i = 0; i < files->binaries->len; i++)
		if (pl_binary_traits(files->binaries->pdata[i]) & traits)
			return files->binaries->pdata[i];
	return NULL;
}
