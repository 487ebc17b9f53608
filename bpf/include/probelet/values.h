/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* show() and the _by() calls. Each makes a struct from its arguments' types; the loader names it and its members. */
#pragma once

typedef pl_as_string pl_event_text[4096];
typedef char pl_key_text[256];

/* What bytes_at() gives, and what a member makes of it. */
struct pl_bytes_at {
	const void *pl_start;
	s64 pl_size;
};
typedef BYTES(pl_event_bytes, 4096);

enum pl_shape {
	PL__SHAPE_PLAIN,
	PL__SHAPE_ARRAY,
	PL__SHAPE_CHAR_ARRAY,
	PL__SHAPE_BYTES,
	PL__SHAPE_TEXT, /* this and what follows it become text */
	PL__SHAPE_WORDS,
};

/* The kernel's file names are "const unsigned char *". A plain "char **" is more often for a result than a list. */
/* clang-format off */
#define PL__SHAPE(x) \
	(PL__IS_ARRAY(x) ? (PL__IS_TEXT(x) ? PL__SHAPE_CHAR_ARRAY : PL__SHAPE_ARRAY) : _Generic(x, \
		char *: PL__SHAPE_TEXT, const char *: PL__SHAPE_TEXT, const unsigned char *: PL__SHAPE_TEXT, \
		char *const *: PL__SHAPE_WORDS, const char *const *: PL__SHAPE_WORDS, \
		struct pl_bytes_at: PL__SHAPE_BYTES, \
		default: PL__SHAPE_PLAIN))
/* clang-format on */

/*
 * Declares a pointer to a member's type. Text, words and bytes are kept in place of their address. This cannot stand in
 * the struct itself, where clang takes only constants for a compound literal.
 */
#define PL__MODEL(text_type, index, x)                           \
	__typeof__(__builtin_choose_expr(                        \
		PL__SHAPE(x) >= PL__SHAPE_TEXT, *(text_type *)0, \
		__builtin_choose_expr(PL__SHAPE(x) == PL__SHAPE_BYTES, *(pl_event_bytes *)0, x))) *pl_model_##index;
#define PL__EVENT_MODEL(index, x) PL__MODEL(pl_event_text, index, PL__LIKE_TEXT(x))
#define PL__KEY_MODEL(index, x)                                                                             \
	_Static_assert(PL__SHAPE((x)) != PL__SHAPE_BYTES, "bytes_at() is for show(), and cannot be a key"); \
	PL__MODEL(pl_key_text, index, PL__LIKE_TEXT(x))
#define PL__MEMBER(index, x) __typeof__(*pl_model_##index) pl_##index;

PL__INLINE _Bool pl_fill_bytes(pl_as_bytes *member, unsigned long room, const struct pl_bytes_at *bytes)
{
	u64 size = bytes->pl_size < 0 ? 0 : bytes->pl_size;

	/* The verifier must see the bound on the very register that the helper gets. */
	asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(size) : "r"(room));
	if (size && PL__READ(member + 1, size, bytes->pl_start) < 0)
		return 0;
	*member = size;
	return 1;
}

/* @value points to the value, or for an array to its address. */
PL__INLINE _Bool pl_fill_member(void *member, unsigned long size, const void *value, enum pl_shape shape)
{
	if (shape == PL__SHAPE_PLAIN) {
		__builtin_memcpy(member, value, size);
		return 1;
	}
	if (shape == PL__SHAPE_BYTES)
		return pl_fill_bytes(member, size - sizeof(pl_as_bytes), value);

	const void *address = *(void *const *)value;

	if (shape == PL__SHAPE_ARRAY)
		return PL__READ(member, size, address) >= 0;
	if (shape == PL__SHAPE_CHAR_ARRAY)
		return pl_mark_unreadable(member, size, PL__READ(member, size, address)) >= 0;

	if (shape == PL__SHAPE_TEXT && !address) {
		__builtin_memcpy(member, "(null)", sizeof("(null)"));
		return 1;
	}

	long length = pl_mark_unreadable(member, size,
					 shape == PL__SHAPE_WORDS ? pl_join_words(member, size, address)
								  : PL__READ_TEXT(member, size, address));

	if (length == (long)size)
		__builtin_memcpy((char *)member + size - sizeof("..."), "...", sizeof("..."));
	return length >= 0;
}

#define PL__FILL(index, x)                                                                              \
	{                                                                                               \
		__auto_type pl_value = PL__AS_TEXT(index, x);                                           \
		pl_is_read &= pl_fill_member((void *)&pl_made->pl_##index, sizeof(pl_made->pl_##index), \
					     (const void *)&pl_value, PL__SHAPE(PL__LIKE_TEXT(x)));     \
	}
#define PL__MAKE(number, model, ...)                                                                 \
	PL__EACH(model, ##__VA_ARGS__)                                                               \
	struct {                                                                                     \
		PL__EACH(PL__MEMBER, ##__VA_ARGS__)                                                  \
	} *pl_made = __builtin_assume_aligned(PL__CALL(void *, PL_CALL_SCRATCH, number, void)(), 8); \
	PL__KEEP_LOCAL_TYPE(pl_type__, number, *pl_made);                                            \
	_Bool pl_is_read = 1;                                                                        \
	PL__EACH(PL__FILL, ##__VA_ARGS__)

#define PL__SHOW(number, text, ...)                                                    \
	({                                                                             \
		PL__DECLARATION(pl_declaration, PL_DECLARATION_SHOW, number, text, 0); \
		PL__MAKE(number, PL__EVENT_MODEL, ##__VA_ARGS__)                       \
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
		PL__MAKE(number, PL__KEY_MODEL, ##__VA_ARGS__)                                                      \
		void (*pl_add)(const void *, u64, u64) =                                                            \
			PL__CALL(void, PL_CALL_AGGREGATE, number, const void *, u64, u64);                          \
		if (pl_is_read)                                                                                     \
			pl_add(pl_made, pl_amount, pl_amount < 0);                                                  \
		else                                                                                                \
			PL__CALL(void, PL_CALL_UNREADABLE_KEY, number, void)();                                     \
	})
