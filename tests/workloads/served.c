/*
 * Serves numbered requests, each of which calls getpgid(its number).
 *
 * served many COUNT EVERY: two threads serve COUNT together. Each EVERYth is slow, and makes that call three times. A
 * request says where it begins, and whether it was slow, with getsid().
 *
 * served timed MILLISECONDS: calls handle() for 1 to 12, and prints each number with the nanoseconds that it took.
 * The 3rd sleeps so long, and so does the 6th between two inner calls. The 9th is left by a longjmp.
 */
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
	BEGINS = 1,
	WAS_SLOW,
	WAS_FAST
};

static long count, every, milliseconds;
static jmp_buf way_out;

static void *serve_half(void *first)
{
	for (long number = (long)first; number < (long)first + count / 2; number++) {
		int is_slow = number % every == 0;

		syscall(SYS_getsid, BEGINS);
		for (int call = 0; call < (is_slow ? 3 : 1); call++)
			syscall(SYS_getpgid, number);
		syscall(SYS_getsid, is_slow ? WAS_SLOW : WAS_FAST);
	}
	return NULL;
}

static void serve_many(void)
{
	pthread_t other;

	if (pthread_create(&other, NULL, serve_half, (void *)(1 + count / 2)))
		abort();
	serve_half((void *)1);
	pthread_join(other, NULL);
}

__attribute__((noinline)) void handle(long number)
{
	if (number == 6)
		handle(61);
	syscall(SYS_getpgid, number);
	if (number == 3 || number == 6)
		usleep(milliseconds * 1000);
	if (number == 6)
		handle(62);
	if (number == 9)
		longjmp(way_out, 1);
	asm volatile("");
}

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

__attribute__((noinline)) static void time_request(long number)
{
	long long start = now();

	if (!setjmp(way_out))
		handle(number);
	printf("%ld %lld\n", number, now() - start);
}

int main(int argc, char **argv)
{
	if (strcmp(argv[1], "many") == 0) {
		count = atol(argv[2]);
		every = atol(argv[3]);
		serve_many();
		return 0;
	}
	milliseconds = atol(argv[2]);
	for (long number = 1; number <= 12; number++)
		time_request(number);
	return 0;
}
