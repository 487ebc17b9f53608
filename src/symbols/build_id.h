/* Reads and compares the build ids of files and of the kernel. */
#pragma once

#include <libelf.h>

#include "base/build_id.h"

/* These return false, and leave *@id empty, when there is no build id to be had. */
bool pl_build_id_of_file(const char *path, struct pl_build_id *id);
bool pl_build_id_of_kernel(struct pl_build_id *id);
bool pl_build_id_of_elf(Elf *elf, struct pl_build_id *id);

/* Old recordings pad a short id with zeros; that makes no difference. An empty id equals no other. */
bool pl_build_id_equal(const struct pl_build_id *a, const struct pl_build_id *b);
/* In hex. The caller frees it. */
char *pl_build_id_text(const struct pl_build_id *id);
