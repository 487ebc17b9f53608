/*
 * The kernel raises a USDT semaphore in the first writable mapping that holds its file offset. lld lets two segments
 * share that page, and while a file is being loaded both are writable, so the kernel raises a stray copy. By the time
 * that it lowers the semaphore, the first segment is read-only, and it finds the real one.
 *
 * The command's own program gets the copy's value at its exec. For any other process that loads the file during the
 * run, a hidden probe at the file's start counts the semaphores that stay low.
 */
#pragma once

#include "probe/user/user.h"

/* Sets both up for the semaphore at @address, if it has a stray copy. */
bool pl_semaphore_watch(struct pl_user_probe *user, u64 address, GError **error);
/* For the command's process, while it is stopped just after its exec. @semaphores is the environment's. */
void pl_semaphores_raise(pid_t pid, void *semaphores);
