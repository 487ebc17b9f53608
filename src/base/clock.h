/* The clock of every live record. */
#pragma once

#include <time.h>

#include "base/types.h"

#define PL_MILLISECOND UINT64_C(1000000)
#define PL_SECOND UINT64_C(1000000000)

/*
 * CLOCK_MONOTONIC in nanoseconds as the kernel's records have it, which a time namespace does not shift. After the
 * first call, a signal handler may call it.
 */
u64 pl_clock_now(void);
