/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The machinery behind <probelet.h>. Scripts do not use these names. */
#pragma once

#include <probelet/abi.h>

#define PL__JOIN_(a, b) a##b
#define PL__JOIN(a, b) PL__JOIN_(a, b)
#define PL__TEXT_(x) #x
#define PL__TEXT(x) PL__TEXT_(x)

/* The number of arguments after the first. 13 stands for too many. */
#define PL__COUNT(...)                                                                                                \
	PL__COUNT_(__VA_ARGS__, 13, 13, 13, 13, 13, 13, 13, 13, 13, 13, 13, 13, 13, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, \
		   3, 2, 1, 0, )
#define PL__COUNT_(_, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z, count, ...) count
#define PL__PICK(prefix, ...) PL__JOIN(prefix, PL__COUNT(__VA_ARGS__))(__VA_ARGS__)

/* Applies step(index, argument) to each argument after the first; the index counts from the last one. */
#define PL__EACH(...) PL__PICK(PL__EACH_, __VA_ARGS__)
#define PL__EACH_0(step)
#define PL__EACH_1(step, x) step(0, x)
#define PL__EACH_2(step, x, ...) step(1, x) PL__EACH_1(step, __VA_ARGS__)
#define PL__EACH_3(step, x, ...) step(2, x) PL__EACH_2(step, __VA_ARGS__)
#define PL__EACH_4(step, x, ...) step(3, x) PL__EACH_3(step, __VA_ARGS__)
#define PL__EACH_5(step, x, ...) step(4, x) PL__EACH_4(step, __VA_ARGS__)
#define PL__EACH_6(step, x, ...) step(5, x) PL__EACH_5(step, __VA_ARGS__)
#define PL__EACH_7(step, x, ...) step(6, x) PL__EACH_6(step, __VA_ARGS__)
#define PL__EACH_8(step, x, ...) step(7, x) PL__EACH_7(step, __VA_ARGS__)
#define PL__EACH_9(step, x, ...) step(8, x) PL__EACH_8(step, __VA_ARGS__)
#define PL__EACH_10(step, x, ...) step(9, x) PL__EACH_9(step, __VA_ARGS__)
#define PL__EACH_11(step, x, ...) step(10, x) PL__EACH_10(step, __VA_ARGS__)
#define PL__EACH_12(step, x, ...) step(11, x) PL__EACH_11(step, __VA_ARGS__)
/* No type has this name. probelet rewords the error. */
#define PL__EACH_13(...) pl_too_many_arguments pl_error;

#define PL__INLINE static inline __attribute__((always_inline, unused))
#define PL__CALL(result, call, number, ...) ((result(*)(__VA_ARGS__))(long)PL_CALL_ID(call, number))

#define PL__DECLARATION(variable, kind, number, words, ...) \
	static const struct {                               \
		struct pl_declaration_head head;            \
		char text[sizeof(words)];                   \
	} variable __attribute__((section(PL_DECLARATION_SECTION), used)) = { { kind, number, { __VA_ARGS__ } }, words }

#define PL__DECLARE(name, kind, ...)            \
	enum {                                  \
		pl_number__##name = __COUNTER__ \
	};                                      \
	PL__DECLARATION(pl_declaration__##name, kind, pl_number__##name, #name, __VA_ARGS__)

#define PL__KEEP_TYPE(name, type) \
	static __typeof__(type) *pl_type__##name __attribute__((section(".probelet.types"), used))

#define PL__KEEP_SYMBOL(name) static void *name __attribute__((section(".probelet.types"), used))

/* The same inside a function, where the variable must be a constant. */
#define PL__KEEP_LOCAL_TYPE(prefix, number, ...)                       \
	static __typeof__(__VA_ARGS__) *const PL__JOIN(prefix, number) \
		__attribute__((section(".probelet.locals"), used)) = 0

#define PL__QUIET(...)                                                                            \
	_Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wint-conversion\"") \
		__VA_ARGS__ _Pragma("clang diagnostic pop")

#define PL__SECTION(kind, count, target) \
	__attribute__((section(PL_SECTION_PREFIX kind "/" PL__TEXT(count) "/" target), used))

/*
 * probelet preprocesses a script, finds each probe by this mark, and defines what the probe's args has: see
 * src/compile/probe_args.h. It defines each answer as "~, ANSWER", which pushes @otherwise out of the second place.
 */
#define PL__MARK(function, kind, count, target) \
	_Static_assert(1, "pl_mark/" PL__TEXT(function) "/" kind "/" PL__TEXT(count) "/" target)
#define PL__SECOND_(first, second, ...) second
#define PL__SECOND(...) PL__SECOND_(__VA_ARGS__)
#define PL__ANSWER(question, function, otherwise) PL__SECOND(PL__JOIN(question, function), otherwise, )

/* The struct lies over an array of u64, so each member is aligned to 8 bytes. */
#define PL__ARGS_STRUCT(function, otherwise)                              \
	struct __attribute__((may_alias)) PL__JOIN(pl_args__, function) { \
		PL__ANSWER(PL_FIELDS_, function, otherwise)               \
	}
#define PL__BODY(function, ...)                    \
	PL__INLINE void PL__JOIN(function, _body)( \
		void *ctx __attribute__((unused)), \
		const struct PL__JOIN(pl_args__, function) * pl_args __attribute__((unused)), ##__VA_ARGS__)

/*
 * The body is a function of its own, so that its parameters have the types that the user wrote. In essence,
 * "SYSCALL_ENTER(write, int fd, char *buf) { ... }" becomes:
 *
 *	SEC("probelet/syscall_enter/2/write") int pl_probe_7(void *ctx, const u64 *pl_arguments)
 *	{
 *		const u64 *pl_last = pl_arguments + 1;
 *		pl_probe_7_body(ctx, (const void *)pl_arguments, pl_last[-1], pl_last[-0]);
 *		return 0;
 *	}
 *	static inline void pl_probe_7_body(void *ctx, const struct ... *args, int fd, char *buf) { ... }
 *
 * The arguments are found from the last one, because that is how PL__EACH counts.
 */
#define PL__PROBE(kind, target, ...) PL__PROBE_(PL__JOIN(pl_probe_, __COUNTER__), kind, target, ##__VA_ARGS__)
#define PL__ARGUMENT(index, declaration) , pl_last[-(index)]
/* A struct that is first named in a parameter list would be a new type in each of the body's two declarations. */
#define PL__NAME_TYPES(index, declaration)        \
	struct PL__JOIN(pl_scope_, __COUNTER__) { \
		int pl_first;                     \
		declaration;                      \
	};
/* clang-format off */
#define PL__PROBE_(function, kind, target, ...) \
	PL__SECTION(kind, PL__ANSWER(PL_COUNT_, function, PL__COUNT(_, ##__VA_ARGS__)), target) \
	PL__ANSWER(PL_TAGS_, function, ) int function(void *ctx, const u64 *pl_arguments); \
	PL__MARK(function, kind, PL__COUNT(_, ##__VA_ARGS__), target); \
	PL__EACH(PL__NAME_TYPES, ##__VA_ARGS__) \
	PL__ARGS_STRUCT(function, ); \
	PL__BODY(function, ##__VA_ARGS__); \
	int function(void *ctx, const u64 *pl_arguments) \
	{ \
		const u64 *pl_last __attribute__((unused)) = pl_arguments + PL__COUNT(_, ##__VA_ARGS__) - 1; \
		PL__QUIET(PL__JOIN(function, _body)(ctx, (const void *)pl_arguments \
						    PL__EACH(PL__ARGUMENT, ##__VA_ARGS__));) \
		return 0; \
	} \
	PL__BODY(function, ##__VA_ARGS__)

/*
 * Two probes and a timer. The first starts the timer, and has it keep the arguments that the body needs. The second
 * runs the body on the time, the result and those arguments, in that order. A result has a word of its own
 * even when nothing reads it, and a struct of the traced program's may have several.
 */
#define PL__TIMED_PROBE(entry, exit, target, ...) \
	PL__TIMED_PROBE_(PL__JOIN(pl_probe_, __COUNTER__), __COUNTER__, entry, exit, target, ##__VA_ARGS__)
#define PL__TIMED_PROBE_(function, timer, entry, exit, target, ...) \
	int PL__JOIN(function, _start)(void *ctx, const u64 *pl_arguments) \
		PL__SECTION(entry, PL__ANSWER(PL_COUNT_, function, PL__COUNT(_, ##__VA_ARGS__)), target), \
	    function(void *ctx, const u64 *pl_arguments) \
		PL__SECTION(exit, PL__ANSWER(PL_RESULTS_, function, 1), target); \
	PL__MARK(function, "timed_" entry, PL__COUNT(_, ##__VA_ARGS__), target); \
	PL__DECLARATION(PL__JOIN(function, _timer), PL_DECLARATION_TIMER, timer, "took", 0); \
	enum { PL__JOIN(function, _kept) = PL__ANSWER(PL_KEPT_, function, (1 << PL__COUNT(_, ##__VA_ARGS__)) - 1) }; \
	PL__EACH(PL__NAME_TYPES, ##__VA_ARGS__) \
	PL__ARGS_STRUCT(function, pl_as_duration took; long result;); \
	PL__BODY(function, ##__VA_ARGS__); \
	int PL__JOIN(function, _start)(void *ctx, const u64 *pl_arguments) \
	{ \
		PL__CALL(void, PL_CALL_TIMER_START, timer, void)(); \
		PL__FOR_EACH_KEPT(function) \
			PL__CALL(void, PL_CALL_TIMER_KEEP, timer, u64, u64)(pl_index, pl_arguments[pl_index]); \
		return 0; \
	} \
	int function(void *ctx, const u64 *pl_arguments) \
	{ \
		enum { pl_results = PL__ANSWER(PL_RESULTS_, function, 1), pl_first = 1 + (pl_results ?: 1) }; \
		u64 pl_words[pl_first + 12] = { PL__CALL(s64, PL_CALL_TIMER_STOP, timer, void)() }; \
		const u64 *pl_last __attribute__((unused)) = pl_words + pl_first + PL__COUNT(_, ##__VA_ARGS__) - 1; \
		if ((s64)pl_words[0] < 0) \
			return 0; \
		_Pragma("unroll") for (int pl_index = 0; pl_index < pl_results; pl_index++) \
			pl_words[1 + pl_index] = pl_arguments[pl_index]; \
		PL__FOR_EACH_KEPT(function) \
			pl_words[pl_first + pl_index] = PL__CALL(u64, PL_CALL_TIMER_KEPT, timer, u64)(pl_index); \
		PL__QUIET(PL__JOIN(function, _body)(ctx, (const void *)pl_words PL__EACH(PL__ARGUMENT, ##__VA_ARGS__));) \
		return 0; \
	} \
	PL__BODY(function, ##__VA_ARGS__)
#define PL__FOR_EACH_KEPT(function) \
	_Pragma("unroll") for (int pl_index = 0; pl_index < 12; pl_index++) \
		if (PL__JOIN(function, _kept) >> pl_index & 1)
/* clang-format on */

/* A probe whose body gets one pointer, to a struct that the loader fills. */
#define PL__STRUCT_PROBE(kind, target, parameter) \
	PL__STRUCT_PROBE_(PL__JOIN(pl_probe_, __COUNTER__), kind, target, parameter)
#define PL__STRUCT_PROBE_(function, kind, target, parameter)                         \
	PL__SECTION(kind, 0, target) int function(void *ctx, const void *pl_struct); \
	PL__MARK(function, kind, 0, target);                                         \
	PL__INLINE void PL__JOIN(function, _body)(void *ctx, parameter);             \
	int function(void *ctx, const void *pl_struct)                               \
	{                                                                            \
		PL__JOIN(function, _body)(ctx, pl_struct);                           \
		return 0;                                                            \
	}                                                                            \
	PL__INLINE void PL__JOIN(function, _body)(void *ctx __attribute__((unused)), parameter __attribute__((unused)))

/* A glob cannot be part of a tag, so the tag has the function's name. probelet defines it. */
#define PL__TRACEPOINT(function, target) \
	PL__STRUCT_PROBE_(function, "tracepoint", target, const struct PL__JOIN(pl_tp__, function) * args)

#define PL__EVERY_SYSCALL_ENTER() PL__STRUCT_PROBE("syscall_enter", "*", const struct pl_system_call *call)
#define PL__EVERY_SYSCALL_EXIT() PL__STRUCT_PROBE("syscall_exit", "*", const struct pl_system_call *call)

#define PL__PRINT_VALUE(index, x) (u64) PL__AS_TEXT(index, x),
#define PL__PRINT_WIDTH(index, x) | (sizeof(1 ? PL__LIKE_TEXT(x) : 0) > 4) << (index)
#define PL__PRINT(number, format, ...)                                                                             \
	({                                                                                                         \
		PL__DECLARATION(pl_declaration, PL_DECLARATION_PRINT, number, format, PL__COUNT(_, ##__VA_ARGS__), \
				0 PL__EACH(PL__PRINT_WIDTH, ##__VA_ARGS__));                                       \
		const u64 pl_values[] = { PL__EACH(PL__PRINT_VALUE, ##__VA_ARGS__) };                              \
		PL__CALL(void, PL_CALL_PRINT, number, const u64 *)(PL__COUNT(_, ##__VA_ARGS__) ? pl_values : 0);   \
	})

/* The value is 128 bits wide only so that both a negative s64 and a huge u64 keep their meaning. */
#define PL__AGGREGATE_0(adder, name, kind, ...)                                                              \
	PL__DECLARE(name, kind, 0, __VA_ARGS__);                                                             \
	PL__INLINE void adder##name(__int128 value)                                                          \
	{                                                                                                    \
		PL__CALL(void, PL_CALL_AGGREGATE, pl_number__##name, void *, u64, u64)(0, value, value < 0); \
	}                                                                                                    \
	PL__INLINE s64 adder##name##__get(enum pl_aggregate_part part)                                       \
	{                                                                                                    \
		return PL__CALL(s64, PL_CALL_AGGREGATE_GET, pl_number__##name, void *, u64)(0, part);        \
	}                                                                                                    \
	_Static_assert(1, "")
#define PL__AGGREGATE_KEYED(adder, name, kind, key_type, keys, ...)                                                   \
	PL__DECLARE(name, kind, keys, __VA_ARGS__);                                                                   \
	PL__KEEP_TYPE(name, key_type);                                                                                \
	PL__INLINE void adder##name(__typeof__((void)0, *(const __typeof__(key_type) *)0) key, __int128 value)        \
	{                                                                                                             \
		PL__CALL(void, PL_CALL_AGGREGATE, pl_number__##name, const void *, u64, u64)(&key, value, value < 0); \
	}                                                                                                             \
	PL__INLINE s64 adder##name##__get(enum pl_aggregate_part part,                                                \
					  __typeof__((void)0, *(const __typeof__(key_type) *)0) key)                  \
	{                                                                                                             \
		return PL__CALL(s64, PL_CALL_AGGREGATE_GET, pl_number__##name, const void *, u64)(&key, part);        \
	}                                                                                                             \
	_Static_assert((keys) > 0, #name " needs room for at least one key")

/*
 * @what is (adder, name, kind, values...), and the optional arguments are the key's type and the most keys. Without
 * them the result is PL__AGGREGATE_0(adder, name, kind, values...). With them, the parentheses are taken off, and it is
 * PL__AGGREGATE_KEYED(adder, name, kind, key_type, keys, values...).
 */
#define PL__OPEN(...) __VA_ARGS__
#define PL__APPLY(macro, ...) macro(__VA_ARGS__)
#define PL__AGGREGATE(...) PL__PICK(PL__AGGREGATE_WITH_, __VA_ARGS__)
#define PL__AGGREGATE_WITH_0(what) PL__AGGREGATE_0 what
#define PL__DEFAULT_KEYS(adder, name, kind, ...) PL_DEFAULT_KEYS(kind)
#define PL__AGGREGATE_WITH_1(what, key_type) PL__AGGREGATE_WITH_2(what, key_type, PL__DEFAULT_KEYS what)
#define PL__AGGREGATE_WITH_2(what, key_type, keys) PL__APPLY(PL__AGGREGATE_REORDER, key_type, keys, PL__OPEN what)
#define PL__AGGREGATE_REORDER(key_type, keys, adder, name, kind, ...) \
	PL__AGGREGATE_KEYED(adder, name, kind, key_type, keys, __VA_ARGS__)

/* Calls @adder. The type of the last argument tells the loader whether the values have a unit. */
#define PL__ADD(number, adder, text, ...)                                              \
	({                                                                             \
		adder(__VA_ARGS__);                                                    \
		PL__DECLARATION(pl_declaration, PL_DECLARATION_UNIT, number, text, 0); \
		PL__KEEP_LOCAL_TYPE(pl_unit__, number, (void)0, __VA_ARGS__);          \
	})

#define PL__READ_STRING(helper, array, source)                                                            \
	({                                                                                                \
		_Static_assert(!__builtin_types_compatible_p(__typeof__(array), __typeof__(&(array)[0])), \
			       #array " must be an array, so that its size is known");                    \
		pl_mark_unreadable((char *)(array), sizeof(array),                                        \
				   helper(array, sizeof(array), (const void *)(source)));                 \
	})

/* From the kernel's memory or the user's. */
#define PL__READ(to, size, from) PL__CALL(long, PL_CALL_READ, 0, void *, u32, const void *)(to, size, from)
#define PL__READ_TEXT(to, size, from) PL__CALL(long, PL_CALL_READ, 1, void *, u32, const void *)(to, size, from)

/* A comma operator turns an array into a pointer. */
#define PL__DECAYED(x) __typeof__((void)0, x)
#define PL__IS_ARRAY(x) (!__builtin_types_compatible_p(__typeof__(x), PL__DECAYED(x)))
#define PL__IS_TEXT(x)                                           \
	(__builtin_types_compatible_p(PL__DECAYED(x), char *) || \
	 __builtin_types_compatible_p(PL__DECAYED(x), const char *))

PL__INLINE long pl_mark_unreadable(char *text, unsigned long size, long result)
{
	/* Older kernels answer 0 for an empty user string. */
	if (result >= 0)
		return result ?: 1;
	if (size >= sizeof("(unreadable)"))
		__builtin_memcpy(text, "(unreadable)", sizeof("(unreadable)"));
	else if (size >= 2)
		text[0] = '?';
	return result;
}
