#include "stream/keeper.h"

#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>
#include <errno.h>

#include "base/home.h"
#include "base/outfile.h"
#include "symbols/binary.h"
#include "symbols/debug_file.h"

#define MAX_HELD_FILES 256
#define REMEMBERED_PARENTS 8

struct pl_keeper {
	struct pl_notes *notes;
	GHashTable *settled; /* the places of the copies that are made, held or not needed */
	GPtrArray *held;     /* struct pl_binary */
	/* A short-lived process is gone before its records are read, but what started it shares its files. */
	pid_t parents[REMEMBERED_PARENTS];
	u32 next_parent;
};

char *pl_kept_file_path(const struct pl_build_id *id)
{
	g_autofree char *folder = pl_cache_folder();

	return pl_build_id_path(folder, id);
}

struct pl_keeper *pl_keeper_new(struct pl_notes *notes)
{
	struct pl_keeper *keeper = g_new0(struct pl_keeper, 1);

	keeper->notes = notes;
	keeper->settled = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	keeper->held = g_ptr_array_new_with_free_func((GDestroyNotify)pl_binary_free);
	return keeper;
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
	g_autofree char *path = pl_kept_file_path(pl_binary_build_id(binary)), *folder = g_path_get_dirname(path);
	off_t copied = 0;
	ssize_t size;

	if (!is_own_place(folder))
		return pl_fail(error, PL_ERROR_SYSTEM, "%s would be in another user's folder; set XDG_CACHE_HOME",
			       folder);
	if (g_mkdir_with_parents(folder, 0700) < 0)
		return pl_fail_errno(error, errno, "cannot create %s", folder);

	g_autoptr(pl_outfile) file = pl_outfile_open(path, 0600, PL_EXISTING_REPLACE, error);

	if (!file)
		return false;
	while ((size = sendfile(file->out.fd, pl_binary_fd(binary), &copied, PL_KEPT_FILE_LIMIT)) > 0)
		if (copied >= PL_KEPT_FILE_LIMIT)
			return pl_fail(error, PL_ERROR_DATA, "it is larger than 1 GiB");
	return size == 0 ? pl_outfile_publish(file, error) : pl_fail_errno(error, errno, "cannot write %s", path);
}

static void copy_held_files(struct pl_keeper *keeper)
{
	for (u32 i = 0; i < keeper->held->len; i++) {
		g_autoptr(GError) error = NULL;

		if (!copy_file(keeper->held->pdata[i], &error))
			pl_note(keeper->notes, "kept no copy of %s, so it will have no symbols: %s",
				pl_binary_path(keeper->held->pdata[i]), error->message);
	}
	g_ptr_array_set_size(keeper->held, 0);
}

void pl_keeper_finish(struct pl_keeper *keeper)
{
	if (!keeper)
		return;
	copy_held_files(keeper);
	g_ptr_array_unref(keeper->held);
	g_hash_table_unref(keeper->settled);
	g_free(keeper);
}

static bool has_build(const char *path, const struct pl_build_id *wanted)
{
	struct pl_build_id id;

	return pl_build_id_of_file(path, &id) && pl_build_id_equal(&id, wanted);
}

/* Takes @binary, which may be NULL. */
static bool hold(struct pl_keeper *keeper, struct pl_binary *binary, const struct pl_build_id *wanted)
{
	if (!binary || !pl_build_id_equal(pl_binary_build_id(binary), wanted)) {
		pl_binary_free(binary);
		return false;
	}
	g_ptr_array_add(keeper->held, binary);
	if (keeper->held->len == MAX_HELD_FILES)
		copy_held_files(keeper);
	return true;
}

static void see_mapping(struct pl_keeper *keeper, const struct pl_mmap *mmap, pid_t pid)
{
	const struct pl_build_id *id = &mmap->build_id;
	g_autofree char *copy = pl_kept_file_path(id);

	if (g_hash_table_contains(keeper->settled, copy))
		return;

	g_autofree char *link =
		g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mmap->start, mmap->start + mmap->size);
	bool is_settled = has_build(mmap->path, id) || has_build(copy, id) ||
			  hold(keeper, pl_binary_open_through(link, mmap->path, pid, NULL), id);

	for (u32 i = 0; i < REMEMBERED_PARENTS && !is_settled; i++)
		is_settled =
			keeper->parents[i] && hold(keeper, pl_binary_open(mmap->path, keeper->parents[i], NULL), id);
	if (is_settled)
		g_hash_table_add(keeper->settled, g_steal_pointer(&copy));
}

static void see_parent(struct pl_keeper *keeper, pid_t parent)
{
	for (u32 i = 0; i < REMEMBERED_PARENTS; i++)
		if (keeper->parents[i] == parent)
			return;
	keeper->parents[keeper->next_parent++ % REMEMBERED_PARENTS] = parent;
}

void pl_keeper_see(struct pl_keeper *keeper, const struct pl_item *item)
{
	if (item->kind == PL_ITEM_FORK && item->parent.pid > 0)
		see_parent(keeper, item->parent.pid);
	else if (item->kind == PL_ITEM_MMAP && item->sample.pid > 0 && item->mmap.build_id.size &&
		 item->mmap.path[0] == '/')
		see_mapping(keeper, &item->mmap, item->sample.pid);
}
