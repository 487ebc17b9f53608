/* The main loop of a workload: makes as many turns as the first argument says, and prints the time of one. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline int timed_loop(char **argv, void (*turn)(long))
{
	long turns = atol(argv[1]);
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	for (long i = 0; i < turns; i++)
		turn(i);
	clock_gettime(CLOCK_MONOTONIC, &end);
	fprintf(stderr, "%.1f ns a call\n", ((end.tv_sec - start.tv_sec) * 1e9 + end.tv_nsec - start.tv_nsec) / turns);
	return 0;
}
