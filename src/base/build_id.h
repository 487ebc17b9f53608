/* A build id: what tells one build of a file, or of the kernel, from another. */
#pragma once

#include "base/types.h"

#define PL_BUILD_ID_MAX 20

struct pl_build_id {
	u8 size; /* 0 when there is none */
	u8 bytes[PL_BUILD_ID_MAX];
};
