#include "live/wakers.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/fd.h"
#include "kernel/timer.h"

#define POLLED(wakers, i) (&g_array_index((wakers)->polled, struct pollfd, i))

void pl_wakers_init(struct pl_wakers *wakers)
{
	*wakers = (struct pl_wakers){ g_array_new(false, false, sizeof(struct pollfd)), -1, -1 };
}

void pl_wakers_clear(struct pl_wakers *wakers)
{
	g_array_unref(wakers->polled);
	pl_close(&wakers->shared);
	pl_close(&wakers->timer);
}

void pl_wakers_add(struct pl_wakers *wakers, int fd)
{
	struct pollfd waker = { .fd = fd, .events = POLLIN };

	g_array_append_val(wakers->polled, waker);
}

static bool watch(const struct pl_wakers *wakers, int fd)
{
	return !epoll_ctl(wakers->shared, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN });
}

static bool open_shared(struct pl_wakers *wakers, u64 period)
{
	const struct itimerspec times = { .it_interval.tv_nsec = (long)period, .it_value.tv_nsec = 1 };

	wakers->shared = epoll_create1(EPOLL_CLOEXEC);
	wakers->timer = pl_timer_new();
	if (timerfd_settime(wakers->timer, 0, &times, NULL) || !watch(wakers, wakers->timer))
		return false;
	for (guint i = 0; i < wakers->polled->len; i++)
		if (POLLED(wakers, i)->fd >= 0 && !watch(wakers, POLLED(wakers, i)->fd))
			return false;
	return true;
}

int pl_wakers_share(struct pl_wakers *wakers, u64 period, GError **error)
{
	if (wakers->shared < 0 && !open_shared(wakers, period)) {
		pl_fail_errno(error, errno, "cannot make a descriptor to poll");
		pl_close(&wakers->shared);
		pl_close(&wakers->timer);
	}
	return wakers->shared;
}

void pl_wakers_wait(struct pl_wakers *wakers, u64 nanoseconds)
{
	struct timespec timeout = { .tv_nsec = wakers->shared < 0 ? (long)nanoseconds : 0 };

	if (wakers->shared >= 0)
		pl_timer_take_periods(wakers->timer);
	ppoll(POLLED(wakers, 0), wakers->polled->len, &timeout, NULL);
	/* A perf ring hangs up for good when the thread that opened it ends, though records still arrive. */
	for (guint i = 1; i < wakers->polled->len; i++) {
		if (!(POLLED(wakers, i)->revents & POLLHUP))
			continue;
		if (wakers->shared >= 0)
			epoll_ctl(wakers->shared, EPOLL_CTL_DEL, POLLED(wakers, i)->fd, NULL);
		POLLED(wakers, i)->fd = -1;
	}
}

bool pl_wakers_first_is_ready(const struct pl_wakers *wakers)
{
	return POLLED(wakers, 0)->revents != 0;
}
