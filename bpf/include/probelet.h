/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * What a script can use, together with <probelet/names.h>. docs/scripts.md is the manual. For the kernel's types,
 * include <vmlinux.h> as well.
 */
#pragma once

#include <probelet/base.h>
#include <probelet/macros.h>
#include <probelet/counted_text.h>

/* By this, probelet on another architecture knows that it must refuse the object. */
PL__KEEP_SYMBOL(PL__ARCH_SYMBOL);

/* Parameters */

#define PARAM(type, name, initial, help)                                                      \
	PL__DECLARATION(pl_declaration__##name, PL_DECLARATION_PARAM, 0, #name "\0" help, 0); \
	const volatile __typeof__(type) name = initial

/* Events */

#define EVENT(name)                                 \
	struct name;                                \
	PL__DECLARE(name, PL_DECLARATION_EVENT, 0); \
	PL__KEEP_TYPE(name, struct name);           \
	struct name

typedef char pl_as_string;
#define STRING(name, size) pl_as_string name[size]

typedef u32 pl_as_bytes;
#define BYTES(name, size)           \
	struct {                    \
		pl_as_bytes length; \
		u8 data[size];      \
	} name

#define submit(name, event) PL__CALL(void, PL_CALL_SUBMIT, pl_number__##name, const struct name *)(event)
#define scratch(name) PL__CALL(struct name *, PL_CALL_SCRATCH, pl_number__##name, void)()

/* C leaves the rest of a union undefined, hence the memset, which the barrier keeps. */
#define emit(name, ...)                                                                                             \
	({                                                                                                          \
		_Static_assert(sizeof(struct name) <= 320,                                                          \
			       #name " is too large for the BPF stack: fill scratch(" #name "), then submit() it"); \
		struct {                                                                                            \
			struct name event;                                                                          \
		} __attribute__((aligned(8))) pl_padded;                                                            \
		__builtin_memset(&pl_padded, 0, sizeof(pl_padded));                                                 \
		asm volatile("" : : "r"(&pl_padded) : "memory");                                                    \
		pl_padded.event = (struct name){ __VA_ARGS__ };                                                     \
		PL__CALL(void, PL_CALL_EMIT, pl_number__##name, const void *)(&pl_padded);                          \
	})

#define print(format, ...) PL__PRINT(__COUNTER__, format, ##__VA_ARGS__)

#define read_user_str(array, source) PL__READ_STRING(bpf_probe_read_user_str, array, source)
#define read_kernel_str(array, source) PL__READ_STRING(bpf_probe_read_kernel_str, array, source)

/* Field types that say how a value reads */

typedef u64 pl_as_hex;
typedef s32 pl_as_errno;
typedef u32 pl_as_ipv4;
typedef u8 pl_as_ipv6[16];
typedef u16 pl_as_port;
typedef u64 pl_as_symbol;
typedef u64 pl_as_duration;
typedef u64 pl_as_size;
typedef u64 pl_as_stack;
typedef u32 pl_as_syscall;

typedef pl_as_hex as_hex;
typedef pl_as_errno as_errno;
typedef pl_as_ipv4 as_ipv4;
typedef pl_as_ipv6 as_ipv6;
typedef pl_as_port as_port;
typedef pl_as_symbol as_symbol;
typedef pl_as_duration as_duration;
typedef pl_as_size as_size;
typedef pl_as_stack as_stack;
typedef pl_as_syscall as_syscall;

/* Probes. src/compile/lone_probe.c lists these macros too, as a short cut. */

#define SYSCALL_ENTER(name, ...) PL__PROBE("syscall_enter", #name, ##__VA_ARGS__)
#define SYSCALL_EXIT(name, ...) PL__PROBE("syscall_exit", #name, ##__VA_ARGS__)
#ifdef PL_HAS_PRELUDE
#define TRACEPOINT(system, name) PL__TRACEPOINT(PL__JOIN(pl_probe_, __COUNTER__), #system ":" #name)
#else
#define TRACEPOINT(system, name) \
	PL__STRUCT_PROBE("tracepoint", #system ":" #name, const struct pl_tp__##system##__##name *args)
#endif
#define RAW_TRACEPOINT(name, ...) PL__PROBE("raw_tracepoint", #name, ##__VA_ARGS__)
#define KPROBE(function, ...) PL__PROBE("kprobe", #function, ##__VA_ARGS__)
#define KRETPROBE(function, ...) PL__PROBE("kretprobe", #function, ##__VA_ARGS__)
#define UPROBE(file, function, ...) PL__PROBE("uprobe", file ":" #function, ##__VA_ARGS__)
#define URETPROBE(file, function, ...) PL__PROBE("uretprobe", file ":" #function, ##__VA_ARGS__)
#define USDT(file, provider, name, ...) PL__PROBE("usdt", file ":" #provider ":" #name, ##__VA_ARGS__)
#define INTERVAL(milliseconds) PL__PROBE("interval", PL__TEXT(milliseconds))

/* Before a probe: its body runs whichever task is current. */
#define ANY_TASK __attribute__((btf_decl_tag(PL_ANY_TASK_TAG)))

/* Tasks and the run */

#define is_target(tid) (PL__CALL(long, PL_CALL_IS_TARGET, 0, u32)(tid) != 0)
#define current_pid() ((int)(PL__CALL(u64, PL_CALL_CURRENT_IDS, 0, void)() >> 32))
#define current_tid() ((int)PL__CALL(u64, PL_CALL_CURRENT_IDS, 0, void)())
#define current_syscall() PL__CALL(as_syscall, PL_CALL_CURRENT_SYSCALL, 0, void)()
#define stop() PL__CALL(void, PL_CALL_STOP, 0, void)()
#define snapshot() PL__CALL(void, PL_CALL_SNAPSHOT, 0, void)()

/* Marks on a timeline */

#define span_begin(name) PL__CALL(void, PL_CALL_MARK, PL_MARK_SPAN_BEGIN, const char *)(name)
#define span_end(name) PL__CALL(void, PL_CALL_MARK, PL_MARK_SPAN_END, const char *)(name)
#define counter(name, value) PL__CALL(void, PL_CALL_MARK, PL_MARK_COUNTER, const char *, s64)(name, value)

/* Maps. The optional arguments are a key's type, and the most keys. */

#define HASH(name, key_type, value_type, entries)        \
	PL__DECLARE(name, PL_DECLARATION_HASH, 0);       \
	struct {                                         \
		__uint(type, 1 /* BPF_MAP_TYPE_HASH */); \
		__uint(max_entries, entries);            \
		__type(key, key_type);                   \
		__type(value, value_type);               \
	} name SEC(".maps")

#define HIST(name, ...) PL__AGGREGATE((pl_hist__, name, PL_DECLARATION_HIST, 0), ##__VA_ARGS__)
#define LINEAR_HIST(name, min, max, step, ...) \
	PL__AGGREGATE((pl_hist__, name, PL_DECLARATION_LINEAR_HIST, min, max, step), ##__VA_ARGS__)
#define COUNTS(name, ...) PL__AGGREGATE((pl_counts__, name, PL_DECLARATION_COUNTS, 0), ##__VA_ARGS__)
#define STATS(name, ...) PL__AGGREGATE((pl_stats__, name, PL_DECLARATION_STATS, 0), ##__VA_ARGS__)

/* (name, value), or (name, key, value) */
#define hist_add(name, ...) PL__ADD(__COUNTER__, pl_hist__##name, #name "\0" #__VA_ARGS__, __VA_ARGS__)
#define count_add(name, ...) PL__ADD(__COUNTER__, pl_counts__##name, #name "\0" #__VA_ARGS__, __VA_ARGS__)
#define stats_add(name, ...) PL__ADD(__COUNTER__, pl_stats__##name, #name "\0" #__VA_ARGS__, __VA_ARGS__)

#define kernel_stack() PL__CALL(as_stack, PL_CALL_STACK, PL_STACK_KERNEL, void)()
#define user_stack() PL__CALL(as_stack, PL_CALL_STACK, PL_STACK_USER, void)()
#define whole_stack() PL__CALL(as_stack, PL_CALL_STACK, PL_STACK_KERNEL | PL_STACK_USER, void)()

#define TIMER(name) PL__DECLARE(name, PL_DECLARATION_TIMER, 0)
#define timer_start(name) PL__CALL(void, PL_CALL_TIMER_START, pl_number__##name, void)()
/* The nanoseconds since this thread's matching timer_start(), or -1 when there was none. */
#define timer_stop(name) PL__CALL(s64, PL_CALL_TIMER_STOP, pl_number__##name, void)()

/* What stands behind <probelet/names.h>. */
#include <probelet/hints.h>
#include <probelet/maps.h>
#include <probelet/text.h>
#include <probelet/values.h>

#if __has_include(<probelet/sample.h>)
#include <probelet/sample.h>
#endif
