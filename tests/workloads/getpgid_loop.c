/*
 * getpgid_loop CALLS [THREADS]: each thread calls getpgid(0) CALLS times, on a CPU of its own while there are enough.
 * Prints the nanoseconds that one call took.
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long calls;

static void *loop(void *unused)
{
	for (long i = 0; i < calls; i++)
		syscall(SYS_getpgid, 0);
	return NULL;
}

static void loop_in_threads(int count)
{
	pthread_t threads[count];
	cpu_set_t allowed, one;
	pthread_attr_t attr;
	int cpu = -1;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	pthread_attr_init(&attr);
	for (int i = 0; i < count; i++) {
		do
			cpu = (cpu + 1) % CPU_SETSIZE;
		while (!CPU_ISSET(cpu, &allowed));
		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		pthread_attr_setaffinity_np(&attr, sizeof(one), &one);
		if (pthread_create(&threads[i], &attr, loop, NULL))
			abort();
	}
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(int argc, char **argv)
{
	double start = now();

	calls = atol(argv[1]);
	if (argc > 2)
		loop_in_threads(atoi(argv[2]));
	else
		loop(NULL);
	fprintf(stderr, "%.1f ns a call\n", (now() - start) / calls);
	return 0;
}
