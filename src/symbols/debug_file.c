#include "symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <unistd.h>
#include <zlib.h>

#include "symbols/debuginfod.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

char *pl_build_id_path(const char *directory, const struct pl_build_id *id)
{
	g_autofree char *text = pl_build_id_text(id);

	return g_strdup_printf("%s/.build-id/%.2s/%s", directory, text, id->size ? text + 2 : "");
}

static u32 checksum_of(int fd)
{
	unsigned char block[16384];
	uLong sum = 0;
	ssize_t size;

	for (off_t at = 0; (size = pread(fd, block, sizeof(block), at)) > 0; at += size)
		sum = crc32(sum, block, size);
	return sum;
}

/* A binary without a build id is tied to its debug file by the @checksum in its debug link. */
static bool open_matching(struct pl_elf_file *debug, const char *path, pid_t pid, const struct pl_build_id *wanted,
			  u32 checksum)
{
	struct pl_build_id id;

	if (!pl_elf_file_open(debug, path, pid, NULL))
		return false;
	pl_build_id_of_elf(debug->elf, &id);

	bool is_useful = pl_elf_section(debug->elf, ".symtab") || pl_elf_section(debug->elf, ".debug_info");

	if (is_useful && (wanted->size ? pl_build_id_equal(&id, wanted) : checksum_of(debug->fd) == checksum))
		return true;
	pl_elf_file_close(debug);
	return false;
}

bool pl_debug_file_open(struct pl_elf_file *debug, Elf *elf, const char *path, pid_t pid)
{
	g_autoptr(GPtrArray) places = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *absolute = g_canonicalize_filename(path, NULL);
	g_autofree char *directory = g_path_get_dirname(absolute);
	GElf_Word checksum = 0;
	const char *link = dwelf_elf_gnu_debuglink(elf, &checksum);
	struct pl_build_id id;

	if (pl_build_id_of_elf(elf, &id)) {
		g_autofree char *by_id = pl_build_id_path(DEBUG_DIRECTORY, &id);

		g_ptr_array_add(places, g_strconcat(by_id, ".debug", NULL));
		g_ptr_array_add(places, g_strconcat(absolute, ".debug", NULL));
	}
	if (link) {
		g_ptr_array_add(places, g_build_filename(directory, link, NULL));
		g_ptr_array_add(places, g_build_filename(directory, ".debug", link, NULL));
		g_ptr_array_add(places, g_build_filename(DEBUG_DIRECTORY, directory, link, NULL));
	}
	for (size_t i = 0; i < places->len; i++)
		if (open_matching(debug, places->pdata[i], pid, &id, checksum) ||
		    (pid != 0 && open_matching(debug, places->pdata[i], 0, &id, checksum)))
			return true;
	return false;
}

bool pl_debug_file_fetch(struct pl_elf_file *debug, const struct pl_build_id *id)
{
	g_autofree char *path = pl_debuginfod_fetch(PL_DEBUGINFOD_DEBUG_FILE, id);

	return path && open_matching(debug, path, 0, id, 0);
}
