/* paced CALLS NANOSECONDS: calls getsid(0), getsid(1), ... that far apart, and prints how far apart they really were.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(int argc, char **argv)
{
	long long calls = atoll(argv[1]), gap = atoll(argv[2]), start = now();

	for (int i = 0; i < calls; i++) {
		while (now() < start + i * gap)
			continue;
		getsid(i);
	}
	fprintf(stderr, "%.1f ns a call\n", (double)(now() - start) / calls);
	return 0;
}
