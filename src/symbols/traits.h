/* What a file's code may do that matters to a probe, as far as the names of its functions and imports show. */
#pragma once

#include "symbols/binary.h"

enum pl_trait {
	PL_TRAIT_UNWINDS = 1,	      /* exceptions or panics */
	PL_TRAIT_CANCELS = 2,	      /* it cancels threads, which unwinds them from inside the C library */
	PL_TRAIT_SWITCHES_STACKS = 4, /* coroutines */
	PL_TRAIT_FORKS = 8,
	PL_TRAIT_EXECS = 16,
	PL_TRAIT_ENDS_THREADS = 32, /* so a process may outlive its first thread */
	PL_TRAIT_LOADS_CODE = 64,   /* so a pointer may lead to code that is in none of its files */
	PL_TRAIT_HOOKS_STDIO = 128, /* so the C library may run its code from any function of stdio */
	PL_TRAIT_ALL = 255,
};

/* A set of those. The C library has none: it offers all of that, but does it only when asked. */
u32 pl_binary_traits(const struct pl_binary *binary);
