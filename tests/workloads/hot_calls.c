/*
 * Calls spin_often() again and again: hot_calls CALLS [NANOSECONDS]. It works for so long between two calls. With 0
 * calls, it goes on until the file "stop" exists.
 */
/* build: -O2 */
#include <stdlib.h>
#include <sys/sdt.h>
#include <time.h>
#include <unistd.h>

#define WHOLE __attribute__((noipa))
#define CALLS_PER_LOOK 10000

static volatile long sink;

WHOLE void spin_once(void)
{
	sink = -1;
}

WHOLE void spin_often(long number)
{
	sink = number;
	DTRACE_PROBE1(hot, often, number);
}

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void call(long count, long work)
{
	for (long i = 0; i < count; i++) {
		spin_often(i);
		for (long end = work ? now() + work : 0; end && now() < end;)
			continue;
	}
}

int main(int argc, char **argv)
{
	long calls = atol(argv[1]), work = argc > 2 ? atol(argv[2]) : 0;

	spin_once();
	call(calls, work);
	while (!calls && access("stop", F_OK) != 0)
		call(CALLS_PER_LOOK, work);
	return 0;
}
