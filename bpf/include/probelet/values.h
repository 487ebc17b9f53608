/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* show() and the _by() calls. Each makes a struct from its arguments' types; the loader names it and its members. */
#pragma once

typedef pl_as_string pl_event_text[4096];
typedef char pl_key_text[256];

/* A pointer to char becomes the text that it points to. */
#define PL__MEMBER(text_type, index, x) \
	__typeof__(__builtin_choose_expr(PL__IS_TEXT(x) && !PL__IS_ARRAY(x), *(text_type *)0, x)) pl_##index;
#define PL__EVENT_MEMBER(index, x) PL__MEMBER(pl_event_text, index, (x))
#define PL__KEY_MEMBER(index, x) PL__MEMBER(pl_key_text, index, (x))

/* @value points to the value, or for an array and for text to its address. */
PL__INLINE _Bool pl_fill_member(void *member, unsigned long size, const void *value, _Bool is_array, _Bool is_text)
{
	if (is_array) {
		long result = PL__READ(member, size, *(void *const *)value);

		return (is_text ? pl_mark_unreadable(member, size, result) : result) >= 0;
	}
	if (!is_text) {
		__builtin_memcpy(member, value, size);
		return 1;
	}

	long length = pl_mark_unreadable(member, size, PL__READ_TEXT(member, size, *(void *const *)value));

	if (length == (long)size)
		__builtin_memcpy((char *)member + size - sizeof("..."), "...", sizeof("..."));
	return length >= 0;
}

#define PL__FILL(index, x)                                                                                  \
	{                                                                                                   \
		__auto_type pl_value = (x);                                                                 \
		pl_is_read &= pl_fill_member((void *)&pl_made->pl_##index, sizeof(pl_made->pl_##index),     \
					     (const void *)&pl_value, PL__IS_ARRAY((x)), PL__IS_TEXT((x))); \
	}
#define PL__MAKE(number, member, ...)                                                                \
	struct {                                                                                     \
		PL__EACH(member, ##__VA_ARGS__)                                                      \
	} *pl_made = __builtin_assume_aligned(PL__CALL(void *, PL_CALL_SCRATCH, number, void)(), 8); \
	PL__KEEP_LOCAL_TYPE(pl_type__, number, *pl_made);                                            \
	_Bool pl_is_read = 1;                                                                        \
	PL__EACH(PL__FILL, ##__VA_ARGS__)

#define PL__SHOW(number, text, ...)                                                    \
	({                                                                             \
		PL__DECLARATION(pl_declaration, PL_DECLARATION_SHOW, number, text, 0); \
		PL__MAKE(number, PL__EVENT_MEMBER, ##__VA_ARGS__)                      \
		if (!pl_is_read)                                                       \
			PL__CALL(void, PL_CALL_UNREADABLE_VALUE, 0, void)();           \
		PL__CALL(void, PL_CALL_EMIT, number, const void *)(pl_made);           \
	})

#define PL__BY(number, kind, has_value, text, value, ...)                                                           \
	({                                                                                                          \
		_Static_assert(PL__COUNT(_, ##__VA_ARGS__) <= 4, "there may be four keys; put more into a struct"); \
		_Static_assert(__builtin_classify_type(value) != __builtin_classify_type(""),                       \
			       "the first argument must be a number; the keys follow it");                          \
		PL__DECLARATION(pl_declaration, PL_DECLARATION_BY, number, text, kind, has_value);                  \
		PL__KEEP_LOCAL_TYPE(pl_unit__, number, (void)0, value);                                             \
		__int128 pl_amount = (value);                                                                       \
		PL__MAKE(number, PL__KEY_MEMBER, ##__VA_ARGS__)                                                     \
		if (pl_is_read)                                                                                     \
			PL__CALL(void, PL_CALL_AGGREGATE, number, const void *, u64, u64)                           \
		(pl_made, pl_amount, pl_amount < 0);                                                                \
		else PL__CALL(void, PL_CALL_UNREADABLE_KEY, number, void)();                                        \
	})
