#include "live/perf/initial_state.h"

#include <fts.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "kernel/cgroup.h"
#include "kernel/procfs.h"
#include "kernel/sysfile.h"
#include "live/perf/ring.h"
#include "symbols/build_id.h"
#include "symbols/kallsyms.h"
#include "stream/tasks.h"
#include "symbols/binary.h"

#define COMM_SIZE 16
#define MAX_PROGRAM_SIZE (UINT64_C(1) << 31)

static struct pl_item item_about(enum pl_item_kind kind, const struct pl_event *event, pid_t pid, pid_t tid)
{
	u8 cpumode = pid < 0 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;

	return (struct pl_item){ .kind = kind,
				 .sample = { .event = event, .cpumode = cpumode, .pid = pid, .tid = tid } };
}

void pl_describe_name(struct pl_synthetic *out, const struct pl_event *event, pid_t pid, pid_t tid, const char *name)
{
	struct pl_item item = item_about(PL_ITEM_COMM, event, pid, tid);
	char comm[COMM_SIZE];

	g_strlcpy(comm, name, sizeof(comm));
	item.comm.name = comm;
	pl_synthetic_add(out, &item);
}

/* A line of /proc/PID/maps. */
static bool parse_mapping(const char *line, struct pl_mmap *mapping)
{
	char access[5];
	u64 end;
	int path_at = 0;

	/* NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers */
	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &mapping->start, &end, access,
		   &mapping->offset, &mapping->major, &mapping->minor, &mapping->inode, &path_at) != 7)
		return false;
	mapping->size = end - mapping->start;
	mapping->path = line[path_at] ? line + path_at : "//anon";
	mapping->protection = (access[0] == 'r' ? PROT_READ : 0) | (access[1] == 'w' ? PROT_WRITE : 0) |
			      (access[2] == 'x' ? PROT_EXEC : 0);
	mapping->flags = access[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	return true;
}

/* map_files leads to the very file, even one that was replaced since, but only root may follow it. */
static void find_build_id(pid_t tid, struct pl_mmap *mapping)
{
	g_autofree char *mapped = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start,
						  mapping->start + mapping->size);
	g_autofree char *named = g_strdup_printf("/proc/%d/root%s", tid, mapping->path);

	if (!pl_build_id_of_file(mapped, &mapping->build_id))
		pl_build_id_of_file(named, &mapping->build_id);
}

/* The first mapping of a process's program, or of what is left of it. */
struct program {
	char *path;
	struct pl_mmap first;
};

/*
 * Some programs move their own code to huge pages, at the same addresses. This describes such a @mapping as the part of
 * the file that it was.
 */
static void restore_text(pid_t tid, const struct program *program, struct pl_mmap *mapping)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/exe", tid);
	g_autoptr(pl_binary) binary =
		program->first.path ? pl_binary_open_through(link, program->path, tid, NULL) : NULL;
	u64 first_address, offset;

	if (!binary || !pl_binary_address_of(binary, program->first.offset, &first_address))
		return;

	u64 address = mapping->start - program->first.start + first_address;

	if (!pl_binary_has_code_at(binary, address) || !pl_binary_offset_of(binary, address, &offset))
		return;

	struct pl_mmap restored = program->first;

	restored.start = mapping->start;
	restored.size = mapping->size;
	restored.offset = offset;
	restored.protection = mapping->protection;
	restored.build_id = *pl_binary_build_id(binary);
	*mapping = restored;
}

/* False when the thread shows no mappings, as a main thread does that has ended before the others. */
static bool describe_mappings(struct pl_synthetic *out, const struct pl_event *event, pid_t pid, pid_t tid)
{
	g_autofree char *text = pl_sysfile_read("/proc/%d/maps", tid);
	g_autofree char *link = g_strdup_printf("/proc/%d/exe", tid), *path = g_file_read_link(link, NULL);
	struct program program = { .path = path };
	char *rest = text;

	for (const char *line; (line = strsep(&rest, "\n"));) {
		struct pl_item item = item_about(PL_ITEM_MMAP, event, pid, pid);

		if (!parse_mapping(line, &item.mmap))
			continue;

		bool is_code = item.mmap.protection & PROT_EXEC;

		if (!program.first.path && !g_strcmp0(item.mmap.path, path))
			program.first = item.mmap;
		if (is_code && item.mmap.start - program.first.start < MAX_PROGRAM_SIZE &&
		    pl_path_is_anonymous(item.mmap.path))
			restore_text(tid, &program, &item.mmap);
		if (is_code && item.mmap.inode && !item.mmap.build_id.size)
			find_build_id(tid, &item.mmap);
		if (is_code || event->attr.mmap_data)
			pl_synthetic_add(out, &item);
	}
	return text && *text;
}

void pl_describe_process(struct pl_synthetic *out, const struct pl_event *event, pid_t pid)
{
	g_autoptr(GArray) threads = pl_proc_threads(pid);
	bool mapped = false;

	for (guint i = 0; i < threads->len; i++) {
		pid_t tid = g_array_index(threads, pid_t, i);
		g_autofree char *name = pl_sysfile_read("/proc/%d/task/%d/comm", pid, tid);

		if (!name || !*name)
			continue;
		name[strlen(name) - 1] = '\0';
		pl_describe_name(out, event, pid, tid, name);
		mapped = mapped || !event->attr.mmap || describe_mappings(out, event, pid, tid);
	}
}

static struct pl_item kernel_mapping(const struct pl_event *event, const char *name, u64 start, u64 size)
{
	struct pl_item item = item_about(PL_ITEM_MMAP, event, -1, 0);

	item.mmap = (struct pl_mmap){ .start = start, .size = size, .path = name, .protection = PROT_READ | PROT_EXEC };
	return item;
}

/* A line of /proc/modules: name, size, users, dependants, state and address. */
static bool parse_module(const char *line, char **name, u64 *start, u64 *size)
{
	g_auto(GStrv) words = g_strsplit(line, " ", 0);

	if (g_strv_length(words) < 6)
		return false;
	*name = g_strdup_printf("[%s]", words[0]);
	*size = g_ascii_strtoull(words[1], NULL, 10);
	*start = g_ascii_strtoull(words[5], NULL, 16);
	return *start;
}

void pl_describe_kernel(struct pl_synthetic *out, const struct pl_event *event)
{
	u64 text = pl_kallsyms_address("_text");
	g_autofree char *modules = pl_sysfile_read("/proc/modules");
	g_auto(GStrv) lines = g_strsplit(modules ?: "", "\n", 0);
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GArray) items = g_array_new(FALSE, FALSE, sizeof(struct pl_item));
	/* Finding its true end means reading all of kallsyms, so it is taken to reach the next module. */
	struct pl_item kernel = kernel_mapping(event, "[kernel.kallsyms]_text", text, UINT64_MAX - text);

	if (!text)
		return;
	for (char **line = lines; *line; line++) {
		g_autofree char *name = NULL;
		u64 start, size;

		if (!parse_module(*line, &name, &start, &size))
			continue;

		struct pl_item module = kernel_mapping(event, name, start, size);

		if (start > text)
			kernel.mmap.size = MIN(kernel.mmap.size, start - text);
		g_array_append_val(items, module);
		g_ptr_array_add(names, g_steal_pointer(&name));
	}
	kernel.mmap.offset = text;
	pl_build_id_of_kernel(&kernel.mmap.build_id);
	g_array_prepend_val(items, kernel);
	for (guint i = 0; i < items->len; i++)
		pl_synthetic_add(out, &g_array_index(items, struct pl_item, i));
}

static void describe_cgroup(struct pl_buffer *out, const struct pl_event *event, u64 id, const char *path)
{
	size_t length = strlen(path), padded = PL_ROUND_UP(length + 1, sizeof(u64));
	struct pl_sideband_trailer trailer = { .id = g_array_index(event->ids, u64, 0) };
	struct perf_event_header header = { PERF_RECORD_CGROUP, 0,
					    sizeof(header) + sizeof(id) + padded + sizeof(trailer) };

	pl_put(out, &header, sizeof(header));
	pl_put(out, &id, sizeof(id));
	pl_put(out, path, length);
	pl_put_repeated(out, 0, padded - length);
	pl_put(out, &trailer, sizeof(trailer));
}

void pl_describe_cgroups(struct pl_synthetic *out, const struct pl_event *event)
{
	g_autofree char *root = pl_cgroup_root();
	FTS *tree = root ? fts_open((char *[]){ root, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL) : NULL;

	if (!tree)
		return;
	for (const FTSENT *entry; (entry = fts_read(tree));)
		if (entry->fts_info == FTS_D)
			describe_cgroup(&out->records, event, entry->fts_statp->st_ino,
					entry->fts_level ? entry->fts_path + strlen(root) : "/");
	fts_close(tree);
}
