/* Whether this kernel is new enough for scripts. Trying takes time, so a script asks only once it has failed. */
#pragma once

#include "base/error.h"

/* The kernel's own "not supported", which the C library does not know. A JIT says it of an unknown instruction. */
#define PL_ENOTSUPP 524

/* Fails, naming each BPF feature that the kernel lacks. It passes where this process may not try them. */
bool pl_features_check(GError **error);

/* Whether programs can be loaded and have them all, for a step that can also do without BPF. */
bool pl_features_are_usable(void);

/*
 * For a step that uses BPF, and has set @error. An old kernel refuses with errors that point elsewhere, so there this
 * puts pl_features_check()'s in their place. Returns false.
 */
bool pl_features_blame(GError **error);
