#include "perfdata/jit_maps.h"

#include <sys/mman.h>

#include "base/fd.h"
#include "stream/tasks.h"
#include "symbols/jit.h"

#define MAX_OPEN_MAPS 256
#define RETRY_MICROSECONDS 100000

/* One that has mapped memory for code. Its map is opened early, because a container's is out of reach later. */
struct process {
	int fd; /* -1 while no map has been found */
	s64 next_try;
	bool has_ended;
};

struct pl_jit_keeper {
	struct pl_notes *notes;
	GHashTable *processes;
	u32 open_maps;
};

static void free_process(void *data)
{
	pl_close(&((struct process *)data)->fd);
	g_free(data);
}

struct pl_jit_keeper *pl_jit_keeper_new(struct pl_notes *notes)
{
	struct pl_jit_keeper keeper = { .notes = notes,
					.processes = g_hash_table_new_full(NULL, NULL, NULL, free_process) };

	return g_memdup2(&keeper, sizeof(keeper));
}

void pl_jit_keeper_free(struct pl_jit_keeper *keeper)
{
	if (!keeper)
		return;
	g_hash_table_unref(keeper->processes);
	g_free(keeper);
}

static void keep_open(struct pl_jit_keeper *keeper, struct process *process, int fd)
{
	if (fd >= 0 && keeper->open_maps == MAX_OPEN_MAPS) {
		pl_note(keeper->notes, "the recording keeps the perf maps of only %d processes", MAX_OPEN_MAPS);
		pl_close(&fd);
	}
	process->fd = fd;
	keeper->open_maps += fd >= 0;
}

static void see_mapping(struct pl_jit_keeper *keeper, s32 pid, const char *path)
{
	struct process *process = g_hash_table_lookup(keeper->processes, GINT_TO_POINTER(pid));

	if (!process) {
		process = g_memdup2(&(struct process){ .fd = -1 }, sizeof(*process));
		g_hash_table_insert(keeper->processes, GINT_TO_POINTER(pid), process);
	}
	if (process->fd >= 0)
		return;
	if (pl_path_is_jitdump(path)) {
		keep_open(keeper, process, pl_jitdump_open(path, pid));
	} else if (g_get_monotonic_time() >= process->next_try) {
		keep_open(keeper, process, pl_jit_map_open(pid));
		process->next_try = g_get_monotonic_time() + RETRY_MICROSECONDS;
	}
}

void pl_jit_keeper_see(struct pl_jit_keeper *keeper, const struct pl_item *item)
{
	s32 pid = item->sample.pid;

	if (item->kind == PL_ITEM_MMAP && item->mmap.protection & PROT_EXEC &&
	    (pl_path_is_anonymous(item->mmap.path) || pl_path_is_jitdump(item->mmap.path)))
		see_mapping(keeper, pid, item->mmap.path);

	struct process *process = g_hash_table_lookup(keeper->processes, GINT_TO_POINTER(pid));

	if (!process || item->kind != PL_ITEM_EXIT || item->sample.tid != pid)
		return;
	/* Java writes its map only as it ends. */
	if (process->fd < 0)
		keep_open(keeper, process, pl_jit_map_open(pid));
	process->has_ended = true;
	if (process->fd < 0)
		g_hash_table_remove(keeper->processes, GINT_TO_POINTER(pid));
}

static void put_map(struct pl_buffer *out, s32 pid, const void *text, size_t size)
{
	pl_put_binary(out, s32, pid);
	pl_put_binary(out, u32, size);
	pl_put(out, text, size);
}

static void put_process(struct pl_jit_keeper *keeper, s32 pid, const struct process *process, struct pl_buffer *out)
{
	g_autoptr(pl_symbol_table) table = pl_jit_map_read(process->fd);
	g_auto(pl_buffer) text = {};

	pl_jit_map_put(&text, table);
	if (out->length + 2 * sizeof(u32) + text.length > PL_MAX_DESCRIPTION_SIZE)
		pl_note(keeper->notes, "a recording holds %d MiB of perf maps, so keep that of process %d where it is",
			PL_MAX_DESCRIPTION_SIZE >> 20, pid);
	else if (text.length)
		put_map(out, pid, text.data, text.length);
}

void pl_jit_keeper_put(struct pl_jit_keeper *keeper, struct pl_buffer *out)
{
	GHashTableIter iterator;
	void *pid, *value;

	for (g_hash_table_iter_init(&iterator, keeper->processes); g_hash_table_iter_next(&iterator, &pid, &value);) {
		struct process *process = value;

		if (process->fd < 0)
			keep_open(keeper, process, pl_jit_map_open(GPOINTER_TO_INT(pid)));
		if (process->fd >= 0)
			put_process(keeper, GPOINTER_TO_INT(pid), process, out);
		if (process->has_ended) {
			keeper->open_maps--;
			g_hash_table_iter_remove(&iterator);
		}
	}
}

void pl_jit_maps_put(struct pl_buffer *out, GHashTable *maps)
{
	GHashTableIter iterator;
	void *pid, *text;

	for (g_hash_table_iter_init(&iterator, maps); g_hash_table_iter_next(&iterator, &pid, &text);)
		put_map(out, GPOINTER_TO_INT(pid), g_bytes_get_data(text, NULL), g_bytes_get_size(text));
}

void pl_jit_maps_take(struct pl_cursor *body, GHashTable *maps)
{
	while (pl_cursor_left(body) && !body->overrun) {
		s32 pid = (s32)pl_take_u32(body);
		u32 size = pl_take_u32(body);
		const void *text = pl_take(body, size);

		if (text && size)
			g_hash_table_insert(maps, GINT_TO_POINTER(pid), g_bytes_new(text, size));
	}
}
