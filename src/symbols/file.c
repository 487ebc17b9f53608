#include "symbols/file.h"

#include <fcntl.h>
#include <gelf.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/fd.h"
#include "base/kernel_files.h"

/* O_PATH finds the file without opening it: opening a device or a FIFO has effects of its own. */
static int find_file(const char *path, pid_t pid)
{
	if (pid == 0)
		return pl_kernel_file_open(path, O_PATH);

	g_autofree char *root_path = g_strdup_printf("/proc/%d/root", pid);
	pl_autofd int root = pl_kernel_file_open(root_path, O_PATH);
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };

	return root < 0 ? -1 : (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
}

/* The kernel's own files pass for regular ones, but reading them may wait, or take what another reader expects. */
static bool is_stored_file(int fd)
{
	struct stat status;
	struct statfs system;

	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || fstatfs(fd, &system) < 0)
		return false;
	return system.f_type != PROC_SUPER_MAGIC && system.f_type != SYSFS_MAGIC && system.f_type != DEBUGFS_MAGIC &&
	       system.f_type != TRACEFS_MAGIC;
}

int pl_open_regular(const char *path, pid_t pid, GError **error)
{
	pl_autofd int found = find_file(path, pid);

	if (found >= 0 && !is_stored_file(found)) {
		pl_fail(error, PL_ERROR_DATA, "%s is not a regular file", path);
		return -1;
	}

	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", found);
	int fd = found < 0 ? -1 : pl_kernel_file_open(link, O_RDONLY | O_NONBLOCK);

	if (fd < 0)
		pl_fail_errno(error, errno, "cannot open %s", path);
	return fd;
}

bool pl_elf_file_open(struct pl_elf_file *file, const char *path, pid_t pid, GError **error)
{
	pl_autofd int fd = pl_open_regular(path, pid, error);
	GElf_Ehdr header;

	if (fd < 0)
		return false;
	elf_version(EV_CURRENT);

	/* Read, not mapped: a file that is rewritten meanwhile must not end in SIGBUS. */
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);

	if (!elf || !gelf_getehdr(elf, &header) || (header.e_type != ET_EXEC && header.e_type != ET_DYN)) {
		elf_end(elf);
		return pl_fail(error, PL_ERROR_DATA, "%s is not an ELF program or shared library", path);
	}
	*file = (struct pl_elf_file){ .fd = g_steal_fd(&fd), .elf = elf };
	return true;
}

void pl_elf_file_detach(struct pl_elf_file *file)
{
	if (!file->elf || file->fd < 0)
		return;
	elf_cntl(file->elf, ELF_C_FDDONE);
	pl_close(&file->fd);
}

void pl_elf_file_close(struct pl_elf_file *file)
{
	pl_elf_file_detach(file);
	elf_end(g_steal_pointer(&file->elf));
}

Elf_Scn *pl_elf_section(Elf *elf, const char *name)
{
	size_t names;

	if (!elf || elf_getshdrstrndx(elf, &names) != 0)
		return NULL;
	for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section)) {
		GElf_Shdr header;

		if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
		    g_strcmp0(elf_strptr(elf, names, header.sh_name), name) == 0)
			return section;
	}
	return NULL;
}

/* .eh_frame_hdr has 12 bytes of header, and then a sorted pair of 32-bit offsets for each function. */
#define FRAME_INDEX_HEADER 12
#define FRAME_INDEX_ENTRY 8

static u64 start_in_index(const Elf_Data *index, u64 base, size_t number)
{
	s32 offset;

	memcpy(&offset, (const u8 *)index->d_buf + FRAME_INDEX_HEADER + number * FRAME_INDEX_ENTRY, sizeof(offset));
	return base + offset;
}

bool pl_elf_function_starts(Elf *elf, u64 address, u64 *start, u64 *next)
{
	Elf_Scn *section = pl_elf_section(elf, ".eh_frame_hdr");
	Elf_Data *index = elf_rawdata(section, NULL);
	GElf_Shdr header;

	if (!index || index->d_size < FRAME_INDEX_HEADER || !gelf_getshdr(section, &header))
		return false;

	size_t count = (index->d_size - FRAME_INDEX_HEADER) / FRAME_INDEX_ENTRY, low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (start_in_index(index, header.sh_addr, middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return false;
	*start = start_in_index(index, header.sh_addr, low - 1);
	*next = low < count ? start_in_index(index, header.sh_addr, low) : UINT64_MAX;
	return true;
}
