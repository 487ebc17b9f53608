/* Describes what was there before the run began, in the records that the kernel would have sent. They have time 0. */
#pragma once

#include "live/synthetic.h"

/* @event is the one that asks the kernel for such records. Its attr says whether mappings of data are wanted. */
void pl_describe_name(struct pl_synthetic *out, const struct pl_event *event, pid_t pid, pid_t tid, const char *name);
/* The names of the process's threads, and its mappings. A process that has gone is left out. */
void pl_describe_process(struct pl_synthetic *out, const struct pl_event *event, pid_t pid);
/* The kernel and its modules, unless their addresses are hidden from this user. */
void pl_describe_kernel(struct pl_synthetic *out, const struct pl_event *event);
/* The path that each cgroup's id stands for. */
void pl_describe_cgroups(struct pl_synthetic *out, const struct pl_event *event);
