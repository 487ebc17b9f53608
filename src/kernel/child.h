/*
 * The command to trace: a direct child that waits just before its exec, so that probes can attach first. It waits on
 * a socket and gets no SIGSTOP, so if its parent dies it exits without having run. While it waits, it
 * holds only the descriptors that the command will inherit.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct pl_child;

/*
 * Finds the program on PATH, and remembers this process's limits as they are now. Borrows @argv. The only usage error
 * is about @as_sudo_user; any other says that the program cannot be run.
 */
struct pl_child *pl_child_new(char **argv, bool as_sudo_user, GError **error);
/* A child that is still held back never runs. One that runs gets a SIGTERM. */
void pl_child_free(struct pl_child *child);

/* Sends its standard output to standard error, when the first carries a recording. */
void pl_child_divert_output(struct pl_child *child);

/* With @before_exec, the child takes the command's name and calls it as its last act before execve(). */
bool pl_child_fork(struct pl_child *child, void (*before_exec)(void *data), void *data, GError **error);
/* Has @after_exec called while the command is stopped before its first instruction, if ptrace is allowed. */
void pl_child_after_exec(struct pl_child *child, void (*after_exec)(pid_t pid, void *data), void *data);
/* Lets it go, and returns once the exec has worked or failed. */
bool pl_child_release(struct pl_child *child, GError **error);

pid_t pl_child_pid(const struct pl_child *child);
/* The name that the kernel will give it, before that is cut to fit. */
const char *pl_child_name(const struct pl_child *child);
const char *pl_child_path(const struct pl_child *child);
/* Readable once it has exited. */
int pl_child_fd(const struct pl_child *child);

/* Sends a SIGTERM, the first time only. */
void pl_child_terminate(struct pl_child *child);
/* Its exit status as a shell gives it, or -1 if it still runs after @milliseconds. */
int pl_child_wait(struct pl_child *child, int milliseconds);
