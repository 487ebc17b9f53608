/* Build ids: what tells one build of a file, or of the kernel, from another. */
#pragma once

#include <libelf.h>

#include "base/types.h"

#define PL_BUILD_ID_MAX 20

struct pl_build_id {
	u8 size; /* 0 when there is none */
	u8 bytes[PL_BUILD_ID_MAX];
};

/* These return false, and leave *@id empty, when there is no build id to be had. */
bool pl_build_id_of_file(const char *path, struct pl_build_id *id);
bool pl_build_id_of_kernel(struct pl_build_id *id);
bool pl_build_id_of_elf(Elf *elf, struct pl_build_id *id);

/* Old recordings pad a short id with zeros; that makes no difference. An empty id equals no other. */
bool pl_build_id_equal(const struct pl_build_id *a, const struct pl_build_id *b);
/* In hex. The caller frees it. */
char *pl_build_id_text(const struct pl_build_id *id);
