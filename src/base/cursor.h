/*
 * A read cursor over untrusted bytes. A read past the end gives zeros or NULL and sets @overrun, which stays set, so
 * a parser reads a whole structure and checks once.
 */
#pragma once

#include "base/types.h"

struct pl_cursor {
	const u8 *at;
	const u8 *end;
	bool swapped; /* integers are in the other byte order */
	bool overrun;
};

static inline struct pl_cursor pl_cursor_over(const void *data, size_t size)
{
	return (struct pl_cursor){ .at = data, .end = size ? (const u8 *)data + size : data };
}

static inline size_t pl_cursor_left(const struct pl_cursor *cursor)
{
	return cursor->end - cursor->at;
}

/* Passes over @count items of @size bytes, and returns the first. */
static inline const void *pl_take_array(struct pl_cursor *cursor, u64 count, size_t size)
{
	const u8 *start = cursor->at;
	u64 total;

	if (G_UNLIKELY(__builtin_mul_overflow(count, size, &total) || total > pl_cursor_left(cursor))) {
		cursor->at = cursor->end;
		cursor->overrun = true;
		return NULL;
	}
	if (total)
		cursor->at += total;
	return start;
}

static inline const void *pl_take(struct pl_cursor *cursor, u64 size)
{
	return pl_take_array(cursor, size, 1);
}

#define PL_DEFINE_TAKE(type, swap)                                  \
	static inline type pl_take_##type(struct pl_cursor *cursor) \
	{                                                           \
		const void *bytes = pl_take(cursor, sizeof(type));  \
		type value = 0;                                     \
                                                                    \
		if (G_LIKELY(bytes))                                \
			memcpy(&value, bytes, sizeof(type));        \
		return cursor->swapped ? swap(value) : value;       \
	}

PL_DEFINE_TAKE(u8, (u8))
PL_DEFINE_TAKE(u16, __builtin_bswap16)
PL_DEFINE_TAKE(u32, __builtin_bswap32)
PL_DEFINE_TAKE(u64, __builtin_bswap64)

/* A NUL-terminated string; "" when there is no NUL. */
static inline const char *pl_take_string(struct pl_cursor *cursor)
{
	/* A cursor over nothing may be at NULL. */
	size_t length = cursor->at ? strnlen((const char *)cursor->at, pl_cursor_left(cursor)) : 0;
	const char *text = pl_take(cursor, length + 1);

	return text ?: "";
}

/* A cursor over the next @size bytes. */
static inline struct pl_cursor pl_take_part(struct pl_cursor *cursor, u64 size)
{
	const void *start = pl_take(cursor, size);
	struct pl_cursor part = pl_cursor_over(start, start ? size : 0);

	part.swapped = cursor->swapped;
	part.overrun = cursor->overrun;
	return part;
}
