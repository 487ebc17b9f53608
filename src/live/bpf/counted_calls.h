/* Reads what bpf/runtime/call_counts.h has counted, in a run with the config's counts_calls. */
#pragma once

#include "live/bpf/script_set.h"
#include "runtime/shared.h"

typedef void (*pl_counted_call_fn)(void *data, const char *function, const struct pl_function_count *count);

/* Gives @take each function once, with the sum of all CPUs. The names live as long as @set. */
void pl_counted_calls_read(const struct pl_script_set *set, pl_counted_call_fn take, void *data);
