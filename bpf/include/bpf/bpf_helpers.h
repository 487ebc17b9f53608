/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Each header in this directory includes libbpf's of the same name, and adds what libbpf has gained between 1.1
 * and 1.7, so that a script compiles alike whichever libbpf probelet was built with.
 */
#pragma once
#pragma clang system_header

#include_next <bpf/bpf_helpers.h>

#ifndef likely
#define likely(condition) __builtin_expect((condition) != 0, 1)
#endif
#ifndef unlikely
#define unlikely(condition) __builtin_expect((condition) != 0, 0)
#endif

/* An older libbpf keeps <stddef.h>'s, whose result is not relocated for the running kernel. */
#undef offsetof
#define offsetof(type, member) ((unsigned long)&((type *)0)->member)

/* A libbpf that lacks this reads only the 32 bits of __uint() from a map's definition. */
#ifndef __ulong
#define __ulong(name, value)                                                                   \
	_Static_assert((value) <= 0xffffffff, "a 64-bit " #name " needs libbpf 1.4 or newer"); \
	__uint(name, value)
#endif

/* Tags on pointers in a map's value */

#ifndef __kptr_untrusted
#define __kptr_untrusted __attribute__((btf_type_tag("kptr_untrusted")))
#endif
#ifndef __percpu_kptr
#define __percpu_kptr __attribute__((btf_type_tag("percpu_kptr")))
#endif
#ifndef __uptr
#define __uptr __attribute__((btf_type_tag("uptr")))
#endif
/* Only libbpf 1.1 has this one, for kernels before 6.4. */
#ifndef __kptr_ref
#define __kptr_ref __attribute__((btf_type_tag("kptr_ref")))
#endif

/* Tags on a function's arguments */

#define PL__ARGUMENT_TAG(name) __attribute__((btf_decl_tag("arg:" name)))
#ifndef __arg_ctx
#define __arg_ctx PL__ARGUMENT_TAG("ctx")
#endif
#ifndef __arg_nonnull
#define __arg_nonnull PL__ARGUMENT_TAG("nonnull")
#endif
#ifndef __arg_nullable
#define __arg_nullable PL__ARGUMENT_TAG("nullable")
#endif
#ifndef __arg_trusted
#define __arg_trusted PL__ARGUMENT_TAG("trusted")
#endif
#ifndef __arg_untrusted
#define __arg_untrusted PL__ARGUMENT_TAG("untrusted")
#endif
#ifndef __arg_arena
#define __arg_arena PL__ARGUMENT_TAG("arena")
#endif

/* The compiler takes the address of a symbol that is not weak for true, which would drop the test. */
#ifndef bpf_ksym_exists
#define bpf_ksym_exists(symbol)                                                                    \
	({                                                                                         \
		_Static_assert(!__builtin_constant_p(!(symbol)), "declare " #symbol " as __weak"); \
		(symbol) != 0;                                                                     \
	})
#endif

/* The script declares the kfunc. */
#ifndef bpf_stream_printk
#define bpf_stream_printk(stream, format, ...)                                       \
	({                                                                           \
		static const char pl_format[] = format;                              \
		unsigned long long pl_values[___bpf_narg(__VA_ARGS__)];              \
		_Pragma("clang diagnostic push");                                    \
		_Pragma("clang diagnostic ignored \"-Wint-conversion\"");            \
		___bpf_fill(pl_values, ##__VA_ARGS__);                               \
		_Pragma("clang diagnostic pop");                                     \
		bpf_stream_vprintk(stream, pl_format, pl_values, sizeof(pl_values)); \
	})
#endif

/* Loops over the kernel's open-coded iterators. probelet defines the struct where no header does. */
#ifndef bpf_for

struct bpf_iter_num;
int bpf_iter_num_new(struct bpf_iter_num *iterator, int start, int end) __ksym __weak;
int *bpf_iter_num_next(struct bpf_iter_num *iterator) __ksym __weak;
void bpf_iter_num_destroy(struct bpf_iter_num *iterator) __ksym __weak;

/*
 * The first clause of a for statement: an iterator that is destroyed however the loop is left. The clause can only
 * declare, so a second variable's initialiser makes the call. Clang describes a kfunc to the loader only when an
 * expression names it, which cleanup() does not count as.
 */
#define PL__ITERATOR(kind, ...)                                             \
	struct bpf_iter_##kind __attribute__((aligned(8))) pl_iterator      \
		__attribute__((cleanup(bpf_iter_##kind##_destroy))),        \
		*pl_started __attribute__((unused)) = ({                    \
			(void)bpf_iter_##kind##_destroy;                    \
			bpf_iter_##kind##_new(&pl_iterator, ##__VA_ARGS__); \
			&pl_iterator;                                       \
		})

#define bpf_for_each(kind, element, ...) \
	for (PL__ITERATOR(kind, ##__VA_ARGS__); ((element) = bpf_iter_##kind##_next(&pl_iterator)) != 0;)

#define bpf_repeat(count) for (PL__ITERATOR(num, 0, count); bpf_iter_num_next(&pl_iterator);)

/* The verifier knows nothing of the number that the kernel returns. Comparing it lets it serve as an index. */
#define PL__NEXT_NUMBER(variable, start, end)                             \
	({                                                                \
		int *pl_number = bpf_iter_num_next(&pl_iterator);         \
		if (pl_number)                                            \
			(variable) = *pl_number;                          \
		pl_number && (variable) >= (start) && (variable) < (end); \
	})

#define bpf_for(variable, start, end) for (PL__ITERATOR(num, start, end); PL__NEXT_NUMBER(variable, start, end);)

#endif
