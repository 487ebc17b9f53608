/* What a script gets that declares nothing itself: probelet's header, perf's, and helpers by their short names. */
#pragma once

#include <probelet.h>
#include <bpf.h>
#include <string.h>

#define map_lookup_elem(...) bpf_map_lookup_elem(__VA_ARGS__)
#define map_update_elem(...) bpf_map_update_elem(__VA_ARGS__)
#define map_delete_elem(...) bpf_map_delete_elem(__VA_ARGS__)
#define ktime_get_ns() bpf_ktime_get_ns()
#define trace_printk(...) bpf_trace_printk(__VA_ARGS__)
#define get_prandom_u32() bpf_get_prandom_u32()
#define get_smp_processor_id() bpf_get_smp_processor_id()
#define tail_call(...) bpf_tail_call(__VA_ARGS__)
#define get_current_pid_tgid() bpf_get_current_pid_tgid()
#define get_current_uid_gid() bpf_get_current_uid_gid()
#define get_current_comm(...) bpf_get_current_comm(__VA_ARGS__)
#define perf_event_read(...) bpf_perf_event_read(__VA_ARGS__)
