/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * A traced program's text that has a length, and perhaps no NUL: std::string, Rust's &str, Go's string. PL__AS_TEXT()
 * turns one, or a pointer to one, into a C string, and leaves any other value as it is. probelet lists the types in
 * PL_TEXT_TYPES: see src/compile/program_types.h.
 */
#pragma once

/* Each argument of a call needs its own copy. The first twelve are numbered as PL__EACH() counts. */
#define PL__LEFT_TEXT 12
#define PL__RIGHT_TEXT 13

#ifdef PL_TEXT_TYPES

/* The two offsets in the struct, and whether the value is a pointer to it. It is never 0. */
#define PL__TEXT_LAYOUT(data, length, is_pointer) ((data) << 16 | (length) << 8 | (is_pointer) << 1 | 1)
#define PL__LAYOUT_OF(x) _Generic(x, PL_TEXT_TYPES default : 0)
/* Whoever reads the text then fails, and counts that. */
#define PL__UNREADABLE_TEXT ((const char *)1)

PL__INLINE const char *pl_copy_text(char *copy, const void *value, unsigned int layout)
{
	const char *text = layout & 2 ? *(const char *const *)value : value;
	const char *data_word = text + (layout >> 16), *length_word = text + (layout >> 8 & 0xff);
	const void *data;
	u64 length;

	if (!text)
		return 0;
	if (!(layout & 2)) {
		data = *(const void *const *)data_word;
		length = *(const u64 *)length_word;
	} else if (PL__READ(&data, sizeof(data), data_word) < 0 || PL__READ(&length, sizeof(length), length_word) < 0) {
		return PL__UNREADABLE_TEXT;
	}
	/* The verifier must see the bound on the very register that the helper gets. */
	asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(length) : "r"((u64)PL_TEXT_MEMORY_SIZE - 1));
	copy[length] = 0;
	return length && PL__READ(copy, length, data) < 0 ? PL__UNREADABLE_TEXT : copy;
}

#define PL__COPY_TEXT(index, x)                                                                               \
	({                                                                                                    \
		PL__DECAYED(x) pl_counted = x;                                                                \
		pl_copy_text(PL__CALL(char *, PL_CALL_TEXT_MEMORY, index, void)(), (const void *)&pl_counted, \
			     PL__LAYOUT_OF(x));                                                               \
	})
#define PL__AS_TEXT(index, x) __builtin_choose_expr(PL__LAYOUT_OF((x)), PL__COPY_TEXT(index, (x)), (x))
/* For its type alone. A statement cannot stand everywhere that this does. */
#define PL__LIKE_TEXT(x) __builtin_choose_expr(PL__LAYOUT_OF((x)), (const char *)0, (x))

#else

#define PL__AS_TEXT(index, x) (x)
#define PL__LIKE_TEXT(x) (x)

#endif
