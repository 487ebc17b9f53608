/* Where and how a recording was made. A string that is not known is NULL, and a number 0. */
#pragma once

#include "base/types.h"
#include "base/error.h"

struct pl_host {
	char *name;
	char *release; /* of the kernel */
	char *arch;
	char *cpu_description;
	char *cpu_id;
	char *recorder_version;
	char *boot_id;
	char **command_line;
	bool is_live; /* it is this machine, now */
	u32 cpus_available;
	u32 cpus_online;
	u64 memory_kib;
	u64 pid_namespace; /* the inode of the one in which pids are given */
	/* The same moment on the wall clock and on the events' clock, in nanoseconds. */
	bool has_clock;
	u32 clock_id;
	u64 wall_time;
	u64 clock_time;
};

/* Describes this machine and this process, with CLOCK_MONOTONIC. For a live source's catalog. */
void pl_host_describe(struct pl_host *host);
void pl_host_clear(struct pl_host *host);

/* Fails, in the words of --tod, unless the wall-clock time is known. */
bool pl_host_check_clock(const struct pl_host *host, GError **error);
