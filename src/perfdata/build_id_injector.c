#include "perfdata/build_id_injector.h"

#include <sys/stat.h>

#include "base/buffer.h"
#include "stream/build_id_cache.h"
#include "symbols/build_id.h"

/* A long run may see any number of files. */
#define MAX_KNOWN_FILES 4096

/* In an MMAP2, a build id takes the place of the device and the inode. */
struct mmap2_start {
	struct perf_event_header header;
	u64 task, start, size, offset;
	u32 build_id_size;
	u8 build_id[PL_BUILD_ID_MAX];
};

struct pl_build_id_injector {
	GHashTable *known; /* a version of a file, to its struct pl_build_id */
	struct pl_build_id_cache *cache;
	struct pl_buffer copy;
};

struct pl_build_id_injector *pl_build_id_injector_new(struct pl_notes *notes)
{
	struct pl_build_id_injector *injector = g_new0(struct pl_build_id_injector, 1);

	injector->known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	injector->cache = pl_build_id_cache_new(notes);
	return injector;
}

void pl_build_id_injector_free(struct pl_build_id_injector *injector)
{
	if (!injector)
		return;
	pl_build_id_cache_finish(injector->cache);
	g_hash_table_unref(injector->known);
	pl_buffer_clear(&injector->copy);
	g_free(injector);
}

static const struct pl_build_id *id_at(struct pl_build_id_injector *injector, const char *path, u64 inode)
{
	struct stat status;

	if (stat(path, &status) || !S_ISREG(status.st_mode) || status.st_ino != inode)
		return NULL;

	g_autofree char *version = g_strdup_printf("%lx %lx %lx %lx", status.st_dev, status.st_ino,
						   status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
	struct pl_build_id *id = g_hash_table_lookup(injector->known, version);

	if (!id) {
		if (g_hash_table_size(injector->known) == MAX_KNOWN_FILES)
			g_hash_table_remove_all(injector->known);
		id = g_new0(struct pl_build_id, 1);
		pl_build_id_of_file(path, id);
		g_hash_table_insert(injector->known, g_steal_pointer(&version), id);
	}
	return id;
}

static void add_build_id(struct pl_build_id_injector *injector, struct pl_item *item)
{
	struct pl_mmap *mmap = &item->mmap;

	if (item->record->type != PERF_RECORD_MMAP2 || !mmap->inode || mmap->path[0] != '/' ||
	    item->record->misc & PERF_RECORD_MISC_MMAP_DATA)
		return;

	g_autofree char *as_it_sees = g_strdup_printf("/proc/%d/root%s", item->sample.pid, mmap->path);
	const struct pl_build_id *id =
		id_at(injector, as_it_sees, mmap->inode) ?: id_at(injector, mmap->path, mmap->inode);

	if (!id || !id->size)
		return;
	injector->copy.length = 0;
	pl_put(&injector->copy, item->record, item->record->size);

	struct mmap2_start *copy = (struct mmap2_start *)injector->copy.data;

	copy->header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
	copy->build_id_size = id->size;
	memcpy(copy->build_id, id->bytes, sizeof(copy->build_id));
	mmap->build_id = *id;
	item->record = &copy->header;
}

void pl_build_id_inject(struct pl_build_id_injector *injector, struct pl_item *item)
{
	add_build_id(injector, item);
	pl_build_id_cache_update(injector->cache, item);
}
