#include "stream/stack_files.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/escape.h"
#include "base/fd.h"
#include "base/home.h"
#include "stream/build_id_cache.h"
#include "stream/stack_kernel.h"
#include "symbols/debug_file.h"
#include "symbols/jit.h"
#include "symbols/debuginfod.h"

#define MAX_NOTES 10
#define MAX_ANCESTORS 8
#define JIT_RECHECK_MICROSECONDS 100000
#define DELETED " (deleted)"

struct jit_map {
	const char *name;
	struct pl_symbol_table *symbols;
	off_t size;
	s64 next_check;
	bool is_kept; /* by the recording */
};

struct pl_stack_files {
	const struct pl_catalog *catalog;
	const struct pl_tasks *tasks;
	struct pl_notes *notes;
	GHashTable *binaries; /* struct pl_mapped_file to struct pl_binary, or to NULL */
	GHashTable *jit_maps; /* by pid */
	GStringChunk *jit_names;
	u32 parts; /* enum pl_binary_part: what to read of each file */
	u32 missing;
};

/* What is known of the file that is wanted. */
struct search {
	const struct pl_catalog *catalog;
	const struct pl_mapped_file *file;
	u64 time;
	bool may_fetch;
	bool saw_other_build;
};

static void free_jit_map(void *data)
{
	struct jit_map *map = data;

	pl_symbol_table_free(map->symbols);
	g_free(map);
}

/* To unwind a copy of the stack, or to tell whether a link register holds a caller. */
static bool needs_frame_rules(const struct pl_catalog *catalog)
{
	for (u32 i = 0; i < catalog->events->len; i++)
		if (pl_catalog_event(catalog, i)->attr.sample_type & (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_USER))
			return true;
	return false;
}

struct pl_stack_files *pl_stack_files_new(const struct pl_catalog *catalog, const struct pl_tasks *tasks,
					  struct pl_notes *notes)
{
	struct pl_stack_files *files = g_new0(struct pl_stack_files, 1);

	files->catalog = catalog;
	files->tasks = tasks;
	files->notes = notes;
	files->parts = PL_BINARY_SYMBOLS | (needs_frame_rules(catalog) ? PL_BINARY_FRAMES : 0);
	files->binaries = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)pl_binary_free);
	files->jit_maps = g_hash_table_new_full(NULL, NULL, NULL, free_jit_map);
	files->jit_names = g_string_chunk_new(4096);
	return files;
}

void pl_stack_files_read_lines(struct pl_stack_files *files)
{
	files->parts |= PL_BINARY_LINES;
}

void pl_stack_files_free(struct pl_stack_files *files)
{
	g_hash_table_unref(files->binaries);
	g_hash_table_unref(files->jit_maps);
	g_string_chunk_free(files->jit_names);
	g_free(files);
}

/* Without a build id: the same inode, not reused since, and not written to after it was sampled. */
static bool is_untouched(const struct search *search, int fd)
{
	const struct pl_mapped_file *file = search->file;
	const struct pl_host *host = &search->catalog->host;
	struct stat status;
	long generation = 0;

	if (fstat(fd, &status) < 0 || (file->inode ? file->inode != status.st_ino : !pl_host_is_this_one(host)))
		return false;
	if (file->generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
	    (u32)generation != (u32)file->generation)
		return false;

	u64 written = (u64)status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec;

	return !host->has_clock || !search->time || written <= host->wall_time + (search->time - host->clock_time);
}

/* Takes @binary, which may be NULL, and returns it only if it is the one that was recorded. */
static struct pl_binary *verify(struct search *search, struct pl_binary *binary)
{
	const struct pl_build_id *wanted = &search->file->build_id;

	if (!binary || (wanted->size ? pl_build_id_equal(wanted, pl_binary_build_id(binary))
				     : is_untouched(search, pl_binary_fd(binary))))
		return binary;
	search->saw_other_build = true;
	pl_binary_free(binary);
	return NULL;
}

static struct pl_binary *find_copy(struct search *search, const char *path)
{
	g_autofree char *ours = pl_build_id_cache_path(&search->file->build_id);
	g_autofree char *perf_cache = g_build_filename(pl_home_directory(), ".debug", NULL);
	g_autofree char *perf_directory = pl_build_id_path(perf_cache, &search->file->build_id);
	g_autofree char *perfs = g_build_filename(perf_directory, "elf", NULL);
	struct pl_binary *binary = verify(search, pl_binary_open_through(ours, path, 0, NULL))
					   ?: verify(search, pl_binary_open_through(perfs, path, 0, NULL));

	if (binary || !search->may_fetch)
		return binary;

	g_autofree char *fetched = pl_debuginfod_fetch(PL_DEBUGINFOD_PROGRAM, &search->file->build_id);

	return fetched ? verify(search, pl_binary_open_through(fetched, path, 0, NULL)) : NULL;
}

static struct pl_binary *find_file(struct search *search, const struct pl_tasks *tasks,
				   const struct pl_mapping *mapping, s32 pid)
{
	g_autofree char *path = g_strdup(mapping->file->path);
	g_autofree char *link =
		g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start, mapping->end);

	if (g_str_has_suffix(path, DELETED))
		path[strlen(path) - strlen(DELETED)] = '\0';

	struct pl_binary *binary = verify(search, pl_binary_open(path, 0, NULL));

	if (!binary && pid > 0)
		binary = verify(search, pl_binary_open(path, pid, NULL))
				 ?: verify(search, pl_binary_open_through(link, path, pid, NULL));
	/* A short-lived process in a container is gone by now, but what started it shares its files. */
	for (int i = 0;
	     i < MAX_ANCESTORS && !binary && search->catalog->host.is_live && (pid = pl_tasks_parent(tasks, pid)) > 0;
	     i++)
		binary = verify(search, pl_binary_open(path, pid, NULL));
	return binary || !mapping->file->build_id.size ? binary : find_copy(search, path);
}

/* The vDSO is in no file. This process has the running kernel's, for 64-bit programs. */
static struct pl_binary *find_vdso(struct search *search, const struct pl_mapping *mapping,
				   const struct pl_tasks *tasks)
{
	if (mapping->file->build_id.size)
		return verify(search, pl_binary_open_vdso()) ?: find_copy(search, mapping->file->path);
	search->saw_other_build = true;
	return mapping->start > UINT32_MAX && pl_kernel_is_recorded_build(search->catalog, tasks)
		       ? pl_binary_open_vdso()
		       : NULL;
}

static bool is_vdso(const struct pl_mapped_file *file)
{
	return strcmp(file->path, "[vdso]") == 0;
}

static bool is_elf_image(const struct pl_mapped_file *file)
{
	return is_vdso(file) || (file->path[0] == '/' && !pl_mapped_file_is_anonymous(file));
}

static struct pl_binary *find_image(struct search *search, const struct pl_tasks *tasks,
				    const struct pl_mapping *mapping, s32 pid)
{
	return is_vdso(mapping->file) ? find_vdso(search, mapping, tasks) : find_file(search, tasks, mapping, pid);
}

struct pl_binary *pl_mapping_open(const struct pl_catalog *catalog, const struct pl_tasks *tasks,
				  const struct pl_mapping *mapping, s32 pid)
{
	struct search search = { .catalog = catalog, .file = mapping->file };

	return is_elf_image(mapping->file) ? find_image(&search, tasks, mapping, pid) : NULL;
}

static void note_missing(struct pl_stack_files *files, const struct search *search)
{
	g_autofree char *path = pl_escaped(search->file->path);
	g_autofree char *id = pl_build_id_text(&search->file->build_id);

	if (++files->missing > MAX_NOTES)
		pl_note(files->notes, "more recorded files are missing or have changed; they have no symbols either");
	else if (!search->saw_other_build)
		pl_note(files->notes, "%s is missing or unreadable, so its addresses have no symbols", path);
	else if (id[0])
		pl_note(files->notes,
			"build id mismatch: %s has changed since it was recorded as %s, so its addresses have no symbols",
			path, id);
	else
		pl_note(files->notes, "%s has changed since it was recorded, so its addresses have no symbols", path);
}

struct pl_binary *pl_stack_files_binary(struct pl_stack_files *files, const struct pl_mapping *mapping, s32 pid,
					u64 time)
{
	const struct pl_mapped_file *file = mapping->file;
	struct search search = { .catalog = files->catalog, .file = file, .time = time };
	struct pl_binary *binary = NULL;

	if (g_hash_table_lookup_extended(files->binaries, file, NULL, (void **)&binary))
		return binary;
	if (!g_hash_table_size(files->binaries) && pl_debuginfod_is_wanted(files->notes))
		files->parts |= PL_BINARY_FROM_SERVERS;
	if (is_elf_image(file)) {
		search.may_fetch = files->parts & PL_BINARY_FROM_SERVERS;
		binary = find_image(&search, files->tasks, mapping, pid);
		/* A recording can name more files than a process may keep open. */
		if (binary)
			pl_binary_detach(binary, files->parts);
		else
			note_missing(files, &search);
	}
	g_hash_table_insert(files->binaries, (void *)file, binary);
	return binary;
}

static int open_jit_map(const struct pl_tasks *tasks, s32 pid)
{
	int fd = pl_jit_map_open(pid);

	for (const struct pl_mapping *mapping = pl_tasks_mapping_after(tasks, pid, 0); mapping && fd < 0;
	     mapping = pl_tasks_mapping_after(tasks, pid, mapping->end))
		if (pl_path_is_jitdump(mapping->file->path))
			fd = pl_jitdump_open(mapping->file->path, pid);
	return fd;
}

/* A running program adds to its map. Reading it again may take a tenth of the time, and no more. */
static void refresh_jit_map(struct jit_map *map, const struct pl_tasks *tasks, s32 pid)
{
	s64 start = g_get_monotonic_time();
	struct stat status;

	if (start < map->next_check)
		return;

	pl_autofd int fd = open_jit_map(tasks, pid);

	if (fd >= 0 && fstat(fd, &status) == 0 && status.st_size != map->size) {
		pl_symbol_table_free(map->symbols);
		map->symbols = pl_jit_map_read(fd);
		map->size = status.st_size;
	}
	map->next_check = start + MAX(JIT_RECHECK_MICROSECONDS, 10 * (g_get_monotonic_time() - start));
}

void pl_stack_files_jit(struct pl_stack_files *files, s32 pid, u64 address, struct pl_frame *frame)
{
	struct jit_map *map = g_hash_table_lookup(files->jit_maps, GINT_TO_POINTER(pid));

	if (!map) {
		g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", pid);
		GBytes *kept = g_hash_table_lookup(files->catalog->jit_maps, GINT_TO_POINTER(pid));

		map = g_new0(struct jit_map, 1);
		map->symbols = kept ? pl_jit_map_parse(kept) : NULL;
		map->is_kept = kept;
		map->name = g_string_chunk_insert(files->jit_names, path);
		g_hash_table_insert(files->jit_maps, GINT_TO_POINTER(pid), map);
	}
	if (!map->is_kept && (!map->symbols || !pl_symbol_table_at(map->symbols, address)))
		refresh_jit_map(map, files->tasks, pid);
	if (!map->symbols)
		return;
	frame->dso = map->name;

	const struct pl_symbol *symbol = pl_symbol_table_at(map->symbols, address);

	if (!symbol)
		return;
	frame->offset = address - symbol->address;
	/* A frame's strings outlive the table that they came from. */
	frame->symbol = g_string_chunk_insert_const(files->jit_names, pl_symbol_readable(map->symbols, symbol));
}
