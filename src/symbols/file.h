/* Opens the files that a recording or a script names. Such a name may lead anywhere, so only regular files open. */
#pragma once

#include <libelf.h>
#include <sys/types.h>

#include "base/error.h"

/* A read-only descriptor for @path as process @pid sees it (0 for this one), or -1. */
int pl_open_regular(const char *path, pid_t pid, GError **error);

struct pl_elf_file {
	int fd;
	Elf *elf;
};

/* Opens a program, a library or a debug file. */
bool pl_elf_file_open(struct pl_elf_file *file, const char *path, pid_t pid, GError **error);
/* Gives the descriptor back. What has been read so far stays usable. */
void pl_elf_file_detach(struct pl_elf_file *file);
/* Does nothing to a zeroed struct. */
void pl_elf_file_close(struct pl_elf_file *file);

/* NULL when there is no such section, or when its contents were stripped. */
Elf_Scn *pl_elf_section(Elf *elf, const char *name);
/*
 * Among the functions that have unwinding rules: the @start of the last one at or before @address, and that of the
 * @next, or UINT64_MAX. False when there is none before.
 */
bool pl_elf_function_starts(Elf *elf, u64 address, u64 *start, u64 *next);

typedef struct pl_elf_file pl_elf_file;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pl_elf_file, pl_elf_file_close)
