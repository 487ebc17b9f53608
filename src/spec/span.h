/* Where a part of a tree was written, so that an error found long after parsing can still point at it. */
#pragma once

#include "base/error.h"

struct pl_span {
	const char *text; /* the whole argument; the tree owns it */
	u32 offset;
	u32 length;
};

/* A usage error with a caret under @span. */
#define pl_fail_span(error, span, ...)                                                     \
	({                                                                                 \
		struct pl_span marked = (span);                                            \
		pl_fail_at(error, marked.text, marked.offset, marked.length, __VA_ARGS__); \
	})
