/* The clock of every live record. */
#pragma once

#include <time.h>

#include "base/types.h"

#define PL_MILLISECOND UINT64_C(1000000)
#define PL_SECOND UINT64_C(1000000000)

/* CLOCK_MONOTONIC, in nanoseconds. A signal handler may call it. */
static inline u64 pl_clock_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * PL_SECOND + now.tv_nsec;
}
