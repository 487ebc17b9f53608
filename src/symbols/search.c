/* Finds the binary that a name stands for, the way the shell and the dynamic loader would. */
#include <stdlib.h>
#include <sys/utsname.h>

#include "arch/arch.h"
#include "base/fd.h"
#include "symbols/binary.h"
#include "symbols/dynamic.h"
#include "symbols/file.h"
#include "symbols/mapped.h"

#define CACHE_MAGIC "glibc-ld.so.cache1.1"

struct cache_header {
	char magic[sizeof(CACHE_MAGIC) - 1];
	u32 count;
	u32 unused[6];
};

struct cache_entry {
	u32 flags;
	u32 name, path; /* offsets from the header */
	u32 unused[3];
};

/* "libc" stands for libc.so.6, and for libc-2.31.so. */
static bool is_library_called(const char *file, const char *name)
{
	if (!g_str_has_prefix(file, name))
		return false;

	const char *rest = file + strlen(name);

	if (rest[0] == '-' && g_ascii_isdigit(rest[1]))
		return strstr(rest, ".so");
	return !rest[0] || g_str_has_prefix(rest, ".so") || (rest[0] == '.' && strstr(name, ".so"));
}

static struct pl_binary *open_native(const char *path, pid_t pid)
{
	/* A debug link is relative to the real file, not to a symbolic link. */
	g_autofree char *real = pid == 0 ? realpath(path, NULL) : NULL;
	g_autoptr(pl_binary) binary = pl_binary_open(real ?: path, pid, NULL);

	return binary && pl_binary_is_native(binary) ? g_steal_pointer(&binary) : NULL;
}

static struct pl_binary *find_mapped(const char *name, pid_t pid)
{
	g_autoptr(GArray) files = pid ? pl_process_mappings(pid) : NULL;

	for (guint i = 0; files && i < files->len; i++) {
		const struct pl_process_mapping *file = &g_array_index(files, struct pl_process_mapping, i);

		if (strcmp(file->path, name) == 0 || is_library_called(strrchr(file->path, '/') + 1, name))
			return pl_process_mapping_open(file, pid);
	}
	return NULL;
}

static struct pl_binary *find_on_path(const char *name, pid_t pid)
{
	g_auto(GStrv) directories = g_strsplit(g_getenv("PATH") ?: "/usr/bin:/bin", ":", 0);
	struct pl_binary *binary = NULL;

	for (char **directory = directories; *directory && !binary; directory++) {
		g_autofree char *path = g_build_filename(*directory, name, NULL);

		binary = open_native(path, pid);
	}
	return binary;
}

static struct pl_binary *find_program_here(const char *name)
{
	g_autoptr(pl_binary) binary = open_native(name, 0);

	return binary && pl_binary_is_program(binary) ? g_steal_pointer(&binary) : NULL;
}

static struct pl_binary *find_in_directories(const char *name, const char *list, pid_t pid)
{
	g_auto(GStrv) directories = g_strsplit(list, ":", 0);
	struct pl_binary *binary = NULL;

	for (char **directory = directories; *directory && !binary; directory++) {
		g_autofree char *ours =
			pid ? g_strdup_printf("/proc/%d/root%s", pid, *directory) : g_strdup(*directory);
		g_autoptr(GDir) listing = g_dir_open(ours[0] ? ours : ".", 0, NULL);

		for (const char *file; listing && !binary && (file = g_dir_read_name(listing));) {
			g_autofree char *path = g_build_filename(*directory, file, NULL);

			if (is_library_called(file, name) && !g_str_has_suffix(file, ".debug"))
				binary = open_native(path, pid);
		}
	}
	return binary;
}

static struct pl_binary *find_in_loader_cache(const char *name, pid_t pid)
{
	pl_autofd int fd = pl_open_regular("/etc/ld.so.cache", pid, NULL);
	g_autoptr(GMappedFile) file = fd < 0 ? NULL : g_mapped_file_new_from_fd(fd, false, NULL);
	const char *start = file ? g_mapped_file_get_contents(file) : NULL;
	const char *cache =
		start ? memmem(start, g_mapped_file_get_length(file), CACHE_MAGIC, strlen(CACHE_MAGIC)) : NULL;
	size_t size = cache ? g_mapped_file_get_length(file) - (cache - start) : 0;
	struct pl_binary *binary = NULL;
	struct cache_header header;
	struct cache_entry entry;

	if (size < sizeof(header))
		return NULL;
	memcpy(&header, cache, sizeof(header));
	for (size_t i = 0; i < MIN(header.count, (size - sizeof(header)) / sizeof(entry)) && !binary; i++) {
		memcpy(&entry, cache + sizeof(header) + i * sizeof(entry), sizeof(entry));

		size_t last = MAX(entry.name, entry.path);

		if (last < size && memchr(cache + last, '\0', size - last) &&
		    is_library_called(cache + entry.name, name))
			binary = open_native(cache + entry.path, pid);
	}
	return binary;
}

static struct pl_binary *find_library(const char *name, pid_t pid)
{
	g_autofree char *defaults = g_strdup_printf("/usr/lib/%s-linux-gnu:/usr/lib64:/usr/lib:/lib", pl_machine.name);
	struct pl_binary *binary = pid == 0 ? find_in_directories(name, g_getenv("LD_LIBRARY_PATH") ?: "", 0) : NULL;

	binary = binary ?: find_in_loader_cache(name, pid);
	return binary ?: find_in_directories(name, defaults, pid);
}

static struct pl_binary *find_path(const char *path, pid_t pid, GError **error)
{
	struct pl_binary *binary = NULL;

	/* A relative path, and one that the process does not have (/proc/PID/root/...), are the user's own. */
	if (pid != 0 && g_path_is_absolute(path))
		binary = find_mapped(path, pid) ?: pl_binary_open(path, pid, NULL);
	if (binary)
		return binary;

	/* Resolving /proc/PID/root would lead out of that process's mount namespace. */
	g_autofree char *real = g_str_has_prefix(path, "/proc/") ? NULL : realpath(path, NULL);

	return pl_binary_open(real ?: path, 0, error);
}

struct pl_binary *pl_binary_find(const char *name, pid_t pid, GError **error)
{
	if (strchr(name, '/'))
		return find_path(name, pid, error);

	g_autofree char *library = g_strconcat("lib", name, NULL);
	struct pl_binary *binary = NULL;

	if (name[0]) {
		binary = find_mapped(name, pid) ?: find_program_here(name);
		binary = binary ?: find_on_path(name, pid);
		binary = binary ?: find_library(name, pid);
		binary = binary ?: find_mapped(library, pid);
		binary = binary ?: find_library(library, pid);
		/* The loader does not look here, so this is the last place for a library. */
		binary = binary ?: open_native(name, 0);
	}
	if (!binary)
		pl_fail(error, PL_ERROR_SCRIPT,
			"found no program or library called '%s' here, on PATH, on LD_LIBRARY_PATH or among the system's libraries; give its path",
			name);
	return binary;
}

struct pl_binary *pl_binary_open_vmlinux(GError **error)
{
	static const char *const places[][2] = {
		{ "/usr/lib/debug/boot/vmlinux-", "" },
		{ "/usr/lib/debug/lib/modules/", "/vmlinux" },
		{ "/lib/modules/", "/build/vmlinux" },
		{ "/boot/vmlinux-", "" },
	};
	struct pl_build_id running;
	struct utsname system;

	uname(&system);
	pl_build_id_of_kernel(&running);
	for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
		g_autofree char *path = g_strconcat(places[i][0], system.release, places[i][1], NULL);
		g_autoptr(pl_binary) binary = pl_binary_open(path, 0, NULL);

		if (binary && pl_build_id_equal(pl_binary_build_id(binary), &running) && pl_binary_dwarf(binary))
			return g_steal_pointer(&binary);
	}
	pl_fail(error, PL_ERROR_UNSUPPORTED,
		"found no vmlinux with debug information for the running kernel; on Debian, install linux-image-%s-dbg",
		system.release);
	return NULL;
}
