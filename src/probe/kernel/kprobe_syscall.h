/* "sys_write" is the system call on any kernel: such probes run in the system call dispatcher, and need no kprobes. */
#pragma once

#include "probe/kernel/kprobe_request.h"

bool pl_kprobe_is_system_call(const struct pl_kprobe_request *request);
bool pl_kprobe_resolve_system_call(const struct pl_kprobe_request *request, struct pl_probe_env *env, GError **error);
