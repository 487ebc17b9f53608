/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* map_put() and its relatives, which take a HASH's keys and values as they are, and not by address. */
#pragma once

/* @value points to the value, or for an array to its address. Returns false if that cannot be read. */
PL__INLINE _Bool pl_fill_entry(void *to, unsigned long size, const void *value, _Bool is_array, _Bool is_text)
{
	if (!is_array) {
		/* The copy may skip the padding, which older kernels then refuse to read. The barrier keeps this. */
		__builtin_memset(to, 0, size);
		asm volatile("" : : "r"(to) : "memory");
		__builtin_memcpy(to, value, size);
		return 1;
	}
	if (!is_text)
		return PL__READ(to, size, *(void *const *)value) >= 0;
	/* What follows the NUL must not tell two keys apart. */
	__builtin_memset(to, 0, size);
	return pl_mark_unreadable(to, size, PL__READ_TEXT(to, size, *(void *const *)value)) >= 0;
}

#define PL__FILL_ENTRY(variable, x)                                                                                   \
	({                                                                                                            \
		PL__DECAYED(*(const __typeof__(variable) *)0) pl_given = x;                                           \
		pl_fill_entry(&variable, sizeof(variable), &pl_given, PL__IS_ARRAY(variable), PL__IS_TEXT(variable)); \
	})

/* Gives @action, which uses pl_key. A key that cannot be read is counted, and gives 0. */
#define PL__WITH_KEY(name, number, given_key, action)                           \
	({                                                                      \
		__typeof__(*name.key) pl_key __attribute__((aligned(8)));       \
		_Bool pl_has_key = PL__FILL_ENTRY(pl_key, given_key);           \
		if (!pl_has_key)                                                \
			PL__CALL(void, PL_CALL_UNREADABLE_KEY, number, void)(); \
		PL__CALL(void, PL_CALL_CLEAN_KEY, number, void *)(&pl_key);     \
		pl_has_key ? action : 0;                                        \
	})

#define PL__MAP_FIND(name, number, key) PL__WITH_KEY(name, number, key, bpf_map_lookup_elem(&name, &pl_key))
#define PL__MAP_DELETE(name, number, key) PL__WITH_KEY(name, number, key, !bpf_map_delete_elem(&name, &pl_key))
#define PL__MAP_GET(name, number, key) \
	(*((const __typeof__(*name.value) *)PL__MAP_FIND(name, number, key) ?: (const __typeof__(*name.value)[1]){}))
#define PL__MAP_PUT(name, number, key, given_value)                                                                \
	({                                                                                                         \
		__typeof__(*name.value) pl_entry __attribute__((aligned(8)));                                      \
		if (!PL__FILL_ENTRY(pl_entry, given_value))                                                        \
			PL__CALL(void, PL_CALL_UNREADABLE_VALUE, 0, void)();                                       \
		PL__WITH_KEY(name, number, key, !bpf_map_update_elem(&name, &pl_key, &pl_entry, 0 /* BPF_ANY */)); \
	})
