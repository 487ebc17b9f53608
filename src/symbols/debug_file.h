/* Finds the separate debug file of a stripped binary, in the places where gdb looks. */
#pragma once

#include "symbols/build_id.h"
#include "symbols/file.h"

/* @elf was opened from @path in process @pid's view. Only a file from the same build is taken. */
bool pl_debug_file_open(struct pl_elf_file *debug, Elf *elf, const char *path, pid_t pid);
/* DIRECTORY/.build-id/xx/yyyy, the usual place for a file with this @id. The caller frees it. */
char *pl_build_id_path(const char *directory, const struct pl_build_id *id);
/* The same from a server: see symbols/debuginfod.h. */
bool pl_debug_file_fetch(struct pl_elf_file *debug, const struct pl_build_id *id);
