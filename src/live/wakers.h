/* The descriptors that tell a live run that a round is due. Either the run waits on them, or its caller does. */
#pragma once

#include "base/error.h"

struct pl_wakers {
	GArray *polled; /* struct pollfd */
	int shared;	/* for the caller: an epoll of those and of @timer. -1 while the run does its own waiting */
	int timer;
};

void pl_wakers_init(struct pl_wakers *wakers);
void pl_wakers_clear(struct pl_wakers *wakers);
/* @fd may be -1, which is never ready. */
void pl_wakers_add(struct pl_wakers *wakers, int fd);

/* After the last add: a descriptor that is readable now, when a waker is, and every @period nanoseconds. Or -1. */
int pl_wakers_share(struct pl_wakers *wakers, u64 period, GError **error);
/* Waits up to @nanoseconds, which is less than a second; or not at all, once they are shared. */
void pl_wakers_wait(struct pl_wakers *wakers, u64 nanoseconds);
/* After a wait: whether the waker that was added first is ready. */
bool pl_wakers_first_is_ready(const struct pl_wakers *wakers);
