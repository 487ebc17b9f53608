/* The processes that exist now, as /proc shows them. A list of ids is a GArray of pid_t. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct pl_task_status {
	pid_t pid; /* of the process that the thread belongs to */
	pid_t parent;
	uid_t uid;
	bool dead; /* and not yet waited for */
};

/* False when there is no such thread. */
bool pl_proc_status(pid_t tid, struct pl_task_status *status);

#define PL_NO_START_TIME UINT64_MAX

/* In clock ticks since the boot, or PL_NO_START_TIME when there is no such thread. */
u64 pl_proc_start_time(pid_t tid);

GArray *pl_proc_processes(void);
/* Empty when the process has gone. */
GArray *pl_proc_threads(pid_t pid);
/* The processes @roots and their living descendants, without probelet itself and what it started. */
GArray *pl_proc_family(const GArray *roots);

/* The memory that the kernel charges for the BPF maps that this process has open. */
u64 pl_proc_own_map_bytes(void);

/* Whether this process sees other pids than the kernel's own. */
bool pl_proc_in_pid_namespace(void);
/* Fails where that cannot be known, because there is no /proc to ask. */
bool pl_proc_check_self(GError **error);
/* Fails unless /proc shows this process's own pid namespace. */
bool pl_proc_check(GError **error);
