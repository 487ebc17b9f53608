#include "stream/build_id_cache.h"

#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>
#include <errno.h>

#include "base/home.h"
#include "base/outfile.h"
#include "symbols/binary.h"
#include "symbols/debug_file.h"

#define MAX_SETTLED_FILES 4096
#define MAX_FILE_SIZE (1 << 30)
#define MAX_HELD_FILES 256
#define REMEMBERED_PARENTS 8

struct pl_build_id_cache {
	struct pl_notes *notes;
	GHashTable *settled; /* the places of the copies that are made, held or not needed */
	GPtrArray *held;     /* struct pl_binary */
	/* A short-lived process is gone before its records are read, but what started it shares its files. */
	pid_t parents[REMEMBERED_PARENTS];
	u32 next_parent;
};

char *pl_build_id_cache_path(const struct pl_build_id *id)
{
	g_autofree char *directory = pl_cache_directory();

	return pl_build_id_path(directory, id);
}

struct pl_build_id_cache *pl_build_id_cache_new(struct pl_notes *notes)
{
	struct pl_build_id_cache *cache = g_new0(struct pl_build_id_cache, 1);

	cache->notes = notes;
	cache->settled = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	cache->held = g_ptr_array_new_with_free_func((GDestroyNotify)pl_binary_free);
	return cache;
}

/* Under sudo, the home may be another user's, who could then neither use nor remove what root put there. */
static bool is_own_place(const char *path)
{
	g_autofree char *parent = g_path_get_dirname(path);
	struct stat status;

	if (stat(path, &status) == 0)
		return status.st_uid == geteuid() || (status.st_mode & S_ISVTX);
	return strcmp(parent, path) != 0 && is_own_place(parent);
}

static bool copy_file(struct pl_binary *binary, GError **error)
{
	g_autofree char *path = pl_build_id_cache_path(pl_binary_build_id(binary)),
			*directory = g_path_get_dirname(path);
	off_t copied = 0;
	ssize_t size;

	if (!is_own_place(directory))
		return pl_fail(error, PL_ERROR_SYSTEM, "%s would be in another user's folder; set XDG_CACHE_HOME",
			       directory);
	if (g_mkdir_with_parents(directory, 0700) < 0)
		return pl_fail_errno(error, errno, "cannot create %s", directory);

	g_autoptr(pl_outfile) file = pl_outfile_open(path, 0600, PL_EXISTING_REPLACE, error);

	if (!file)
		return false;
	while ((size = sendfile(file->out.fd, pl_binary_fd(binary), &copied, MAX_FILE_SIZE)) > 0)
		if (copied >= MAX_FILE_SIZE)
			return pl_fail(error, PL_ERROR_DATA, "it is larger than 1 GiB");
	return size == 0 ? pl_outfile_publish(file, error) : pl_fail_errno(error, errno, "cannot write %s", path);
}

static void copy_held_files(struct pl_build_id_cache *cache)
{
	for (u32 i = 0; i < cache->held->len; i++) {
		g_autoptr(GError) error = NULL;

		if (!copy_file(cache->held->pdata[i], &error))
			pl_note(cache->notes, "kept no copy of %s, so it will have no symbols: %s",
				pl_binary_path(cache->held->pdata[i]), error->message);
	}
	g_ptr_array_set_size(cache->held, 0);
}

void pl_build_id_cache_finish(struct pl_build_id_cache *cache)
{
	if (!cache)
		return;
	copy_held_files(cache);
	g_ptr_array_unref(cache->held);
	g_hash_table_unref(cache->settled);
	g_free(cache);
}

static bool has_build(const char *path, const struct pl_build_id *wanted)
{
	struct pl_build_id id;

	return pl_build_id_of_file(path, &id) && pl_build_id_equal(&id, wanted);
}

/* Takes @binary, which may be NULL. */
static bool hold(struct pl_build_id_cache *cache, struct pl_binary *binary, const struct pl_build_id *wanted)
{
	if (!binary || !pl_build_id_equal(pl_binary_build_id(binary), wanted)) {
		pl_binary_free(binary);
		return false;
	}
	g_ptr_array_add(cache->held, binary);
	if (cache->held->len == MAX_HELD_FILES)
		copy_held_files(cache);
	return true;
}

static void see_mapping(struct pl_build_id_cache *cache, const struct pl_mmap *mmap, pid_t pid)
{
	const struct pl_build_id *id = &mmap->build_id;
	g_autofree char *copy = pl_build_id_cache_path(id);

	if (g_hash_table_size(cache->settled) == MAX_SETTLED_FILES)
		g_hash_table_remove_all(cache->settled);
	if (g_hash_table_contains(cache->settled, copy))
		return;

	g_autofree char *link =
		g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mmap->start, mmap->start + mmap->size);
	bool is_settled = has_build(mmap->path, id) || has_build(copy, id) ||
			  hold(cache, pl_binary_open_through(link, mmap->path, pid, NULL), id);

	for (u32 i = 0; i < REMEMBERED_PARENTS && !is_settled; i++)
		is_settled = cache->parents[i] && hold(cache, pl_binary_open(mmap->path, cache->parents[i], NULL), id);
	if (is_settled)
		g_hash_table_add(cache->settled, g_steal_pointer(&copy));
}

static void see_parent(struct pl_build_id_cache *cache, pid_t parent)
{
	for (u32 i = 0; i < REMEMBERED_PARENTS; i++)
		if (cache->parents[i] == parent)
			return;
	cache->parents[cache->next_parent++ % REMEMBERED_PARENTS] = parent;
}

void pl_build_id_cache_update(struct pl_build_id_cache *cache, const struct pl_item *item)
{
	if (item->kind == PL_ITEM_FORK && item->parent.pid > 0)
		see_parent(cache, item->parent.pid);
	else if (item->kind == PL_ITEM_MMAP && item->sample.pid > 0 && item->mmap.build_id.size &&
		 item->mmap.path[0] == '/')
		see_mapping(cache, &item->mmap, item->sample.pid);
}
