/* The interface of perf's <unistd.h>. */
#pragma once

#include <bpf.h>

/* As in perf, this is the id of the thread. */
#define getpid() ((pid_t)PL_CALL(u64, get_current_pid_tgid, void)())
