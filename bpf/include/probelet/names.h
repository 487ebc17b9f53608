/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The names that a script may also define for itself, because the first release did not have them. probelet includes
 * this file first, and undefines each name that the script does not leave to it: see src/compile/optional_names.h.
 */
#pragma once

/* Probes */

#define SYSCALL_TIME(name, ...) PL__TIMED_PROBE("syscall_enter", "syscall_exit", #name, ##__VA_ARGS__)
#define KPROBE_TIME(function, ...) PL__TIMED_PROBE("kprobe", "kretprobe", #function, ##__VA_ARGS__)
#define UPROBE_TIME(file, function, ...) PL__TIMED_PROBE("uprobe", "uretprobe", file ":" #function, ##__VA_ARGS__)
#define PROFILE(hertz) PL__PROBE("profile", PL__TEXT(hertz))
#define BEGIN() PL__PROBE("begin", "")
#define END() PL__PROBE("end", "")
/* Before a probe: the run goes on without it if it cannot be found. */
#define OPTIONAL __attribute__((btf_decl_tag(PL_OPTIONAL_TAG)))
/* The name of a body's second parameter. */
#define pl_args args

/* Events and maps without declarations */

#define show(...) PL__SHOW(__COUNTER__, #__VA_ARGS__, ##__VA_ARGS__)
#define count_by(...) PL__BY(__COUNTER__, PL_DECLARATION_COUNTS, 0, #__VA_ARGS__, 1, ##__VA_ARGS__)
#define sum_by(...) PL__BY(__COUNTER__, PL_DECLARATION_COUNTS, 1, #__VA_ARGS__, __VA_ARGS__)
#define hist_by(...) PL__BY(__COUNTER__, PL_DECLARATION_HIST, 1, #__VA_ARGS__, __VA_ARGS__)
#define fine_hist_by(...) PL__BY(__COUNTER__, PL_DECLARATION_FINE_HIST, 1, #__VA_ARGS__, __VA_ARGS__)
#define stats_by(...) PL__BY(__COUNTER__, PL_DECLARATION_STATS, 1, #__VA_ARGS__, __VA_ARGS__)

/* Holding a thread's events until it is known whether they are wanted */

#define hold_events() PL__CALL(void, PL_CALL_BEGIN_HOLD, 0, void)()
#define keep_events() PL__CALL(void, PL_CALL_END_HOLD, 0, u64)(1)
#define drop_events() PL__CALL(void, PL_CALL_END_HOLD, 0, u64)(0)

/* Text. The first two are arrays that last until their block ends. */

#define current_comm() (pl_get_comm(&(struct pl_comm){})->pl_text)
#define current_probe() (pl_get_probe_name(&(struct pl_probe_name){})->pl_text)
#define strcmp(left, right) pl_compare_text(left, right, PL__MAX_STEPS)
#define strncmp(left, right, size) pl_compare_text(left, right, size)
#define glob_match(text, pattern) pl_match_glob(text, pattern)
/* For show(). */
#define bytes_at(start, size) ((struct pl_bytes_at){ (const void *)(start), size })

/* Declared maps */

#define FINE_HIST(name, ...) PL__AGGREGATE((pl_hist__, name, PL_DECLARATION_FINE_HIST, 0), ##__VA_ARGS__)
#define count_get(name, ...) pl_counts__##name##__get(PL_PART_total, ##__VA_ARGS__)
#define count_take(name, ...) pl_counts__##name##__get(PL_PART_taken_total, ##__VA_ARGS__)
#define stats_get(name, part, ...) pl_stats__##name##__get(PL_PART_##part, ##__VA_ARGS__)
#define map_put(name, key, ...) PL__MAP_PUT(name, pl_number__##name, key, (__VA_ARGS__))
#define map_get(name, ...) PL__MAP_GET(name, pl_number__##name, (__VA_ARGS__))
#define map_has(name, ...) (PL__MAP_FIND(name, pl_number__##name, (__VA_ARGS__)) != 0)
#define map_delete(name, ...) PL__MAP_DELETE(name, pl_number__##name, (__VA_ARGS__))
#define map_clear(name) PL__CALL(void, PL_CALL_CLEAR, pl_number__##name, void)()

/* Field types */

#define as_signal enum pl_signal
#define as_capability enum pl_capability
#define as_tcp_state enum pl_tcp_state
#define as_ip pl_as_ip
#define ip_address(family, address) pl_ip_address(family, address)
