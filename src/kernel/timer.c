#include "kernel/timer.h"

#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"

int pl_timer_new(void)
{
	return timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
}

void pl_timer_start(int timer, u64 period_ns)
{
	struct timespec period = { .tv_sec = (time_t)(period_ns / PL_SECOND),
				   .tv_nsec = (long)(period_ns % PL_SECOND) };

	timerfd_settime(timer, 0, &(struct itimerspec){ .it_interval = period, .it_value = period }, NULL);
}

u64 pl_timer_take_periods(int timer)
{
	u64 periods;

	if (read(timer, &periods, sizeof(periods)) != sizeof(periods))
		return 0;
	return periods;
}
