/* The notation of the tables in this directory. Only the files that hold a table include it. */
#pragma once

#include "syscall/constants.h"

/*
 * Constants. N() takes a value from the headers, and so is only for what is the same in every ABI. V() spells out the
 * rest, and what older headers lack. Flags print in their order, so one that has several bits comes before its parts.
 */
/* clang-format off */
#define N(word, ...) { .value = (u32)(word), .name = #word, __VA_ARGS__ }
#define V(word, number, ...) { .value = number, .name = #word, __VA_ARGS__ }
#define LIST(...) (const struct pl_constant[]){ __VA_ARGS__, { 0 } }
#define ONE_OF(...) { .mask = UINT32_MAX, .values = LIST(__VA_ARGS__) }
#define ANY_OF(...) { .flags = LIST(__VA_ARGS__) }
#define ON_X86(flags) .abi_flags[PL_ABI_X86_64] = flags, .abi_flags[PL_ABI_I386] = flags
#define ON_ARM(flags) .abi_flags[PL_ABI_ARM64] = flags, .abi_flags[PL_ABI_ARM] = flags
/* After a constant's name: the form of what it stands for, such as the value of a socket option. */
#define OF(name) .form = &pl_form_##name

/* Forms. */
#define SIZED(what, wide, narrow) .kind = PL_FORM_##what, .sizes = { wide, narrow }
#define PLAIN(what, size) .kind = PL_FORM_##what, .sizes = { size, size }
#define WITH_NAMES(...) .constants = &(const struct pl_constants)ONE_OF(__VA_ARGS__)
#define NAMES(size, ...) PLAIN(NAMES, size), .constants = &(const struct pl_constants){ __VA_ARGS__ }
#define ENUM(size, ...) PLAIN(NAMES, size), WITH_NAMES(__VA_ARGS__)
#define FLAGS(size, ...) NAMES(size, .flags = LIST(__VA_ARGS__))
#define LIKE(size, kind) PLAIN(NAMES, size), .constants = &pl_arg_constants[PL_ARG_##kind]
#define ARRAY(count, name) PLAIN(LIST, count), .element = &pl_form_##name
#define STRUCT(...) .kind = PL_FORM_STRUCT, .members = (const struct pl_form_member[]){ __VA_ARGS__, { 0 } }
#define BY_ABI(x86_64, i386, arm64, arm) .kind = PL_FORM_BY_ABI, \
	.by_abi = (const struct pl_form *const[PL_ABI_COUNT]){ \
	[PL_ABI_X86_64] = &pl_form_##x86_64, [PL_ABI_I386] = &pl_form_##i386, \
	[PL_ABI_ARM64] = &pl_form_##arm64, [PL_ABI_ARM] = &pl_form_##arm }

/* Members. */
#define M(key, type, ...) { .name = #key, .form = &pl_form_##type, __VA_ARGS__ }
#define MINOR(key, type, ...) { .name = #key, .form = &pl_form_##type, .is_minor = true, __VA_ARGS__ }
#define ANSWER(key, type) { .name = #key, .form = &pl_form_##type, .is_answer = true }
#define PAD(wide, narrow) { .form = &(const struct pl_form){ SIZED(PADDING, wide, narrow) } }

/*
 * Details. These give an argument's form, and when its memory is read:
 *
 *	AS		never: the value itself has the form
 *	IN, OUT		at the entry; after a success. OUT_IF_ANY wants a result above zero
 *	LEFT_OVER	after a signal has interrupted the call
 *	FILLED_IN	at the entry, and again after a success, when the call has added its ANSWERs
 *	CHANGED		the same, and shown as "before => after". POLLED wants a result above zero
 *
 * COUNTED, RETURNED, BITS and POINTED say how much is read: as many elements as the argument @slot says, no more of
 * those than the result, that many bits, or as many bytes as that argument points to.
 */
#define AS(name) .form = &pl_form_##name
#define IN(name) .form = &pl_form_##name, .moments = PL_AT_ENTRY
#define OUT(name) .form = &pl_form_##name, .moments = PL_AT_SUCCESS
#define OUT_IF_ANY(name) .form = &pl_form_##name, .moments = PL_AT_POSITIVE
#define LEFT_OVER(name) .form = &pl_form_##name, .moments = PL_AT_INTERRUPT
#define FILLED_IN(name) .form = &pl_form_##name, .moments = PL_AT_ENTRY | PL_AT_SUCCESS
#define CHANGED(name) .form = &pl_form_##name, .moments = PL_AT_ENTRY | PL_AT_SUCCESS, .shows_change = true
#define POLLED(name) .form = &pl_form_##name, .moments = PL_AT_ENTRY | PL_AT_POSITIVE, .shows_change = true
#define COUNTED(slot) .extent = PL_EXTENT_COUNTED, .count_slot = slot
#define RETURNED(slot) .extent = PL_EXTENT_RETURNED, .count_slot = slot
#define BITS(slot) .extent = PL_EXTENT_BITS, .count_slot = slot
#define POINTED(slot) .extent = PL_EXTENT_POINTED, .count_slot = slot
#define ONLY_IF(slot, bits) .if_slot = slot, .if_bits = bits
#define OPERATION .is_operation = true

/* After an operation's name. USES() lists all the later arguments that it does not ignore, and WITH() only some. */
#define ARG(position, ...) { .slot = position, __VA_ARGS__ }
#define RESULT(...) { .slot = PL_SYSCALL_ARGS, __VA_ARGS__ }
#define WITH(...) .details = (const struct pl_detail[]){ __VA_ARGS__, { 0 } }
#define USES(...) WITH(__VA_ARGS__), .ignores_rest = true
#define USES_NONE .ignores_rest = true
/* clang-format on */
