/*
 * Hands values to a script as the second argument of getpgid(), which ignores it.
 *
 *	values numbers N...	each number, in decimal or hexadecimal
 *	values texts TEXT...	a pointer to each text, and last a pointer to nothing
 *	values random N		N values from each of two threads on two CPUs; prints the count of each bit length
 *	values stacks N		0 to N - 1, each from a stack of its own: left() for a 0 bit, right() for a 1
 */
/* build: -O0 */
/* build values_frameless: -O0 -fomit-frame-pointer */
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STACK_BITS 10

static long calls;
static long lengths[2][65];

/* Not through the C library, which has no frame pointers. */
static void hand_over(uint64_t value)
{
#ifdef __x86_64__
	long number = SYS_getpgid;

	asm volatile("syscall" : "+a"(number) : "D"(0), "S"(value) : "rcx", "r11", "memory");
#else
	syscall(SYS_getpgid, 0, value);
#endif
}

static void *hand_over_random(void *argument)
{
	long cpu = (long)argument;
	uint64_t state = cpu + 1;
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	if (sched_setaffinity(0, sizeof(one), &one))
		abort();
	for (long i = 0; i < calls; i++) {
		state = state * 6364136223846793005 + 1442695040888963407;

		uint64_t value = state >> (state >> 20 & 63);

		lengths[cpu][value ? 64 - __builtin_clzll(value) : 0]++;
		hand_over(value);
	}
	return NULL;
}

static void descend(long number, int bit);

static void left(long number, int bit)
{
	descend(number, bit + 1);
}

static void right(long number, int bit)
{
	descend(number, bit + 1);
}

static void descend(long number, int bit)
{
	if (bit == STACK_BITS)
		hand_over(number);
	else
		(number >> bit & 1 ? right : left)(number, bit);
}

int main(int argc, char **argv)
{
	pthread_t other;

	calls = atol(argv[2]);
	if (!strcmp(argv[1], "random")) {
		pthread_create(&other, NULL, hand_over_random, (void *)1);
		hand_over_random(NULL);
		pthread_join(other, NULL);
		for (int length = 0; length <= 64; length++)
			fprintf(stderr, "length %d %ld\n", length, lengths[0][length] + lengths[1][length]);
	}
	for (long i = 0; !strcmp(argv[1], "stacks") && i < calls; i++)
		descend(i, 0);
	for (int i = 2; !strcmp(argv[1], "numbers") && i < argc; i++)
		hand_over(strtoull(argv[i], NULL, 0));
	for (int i = 2; !strcmp(argv[1], "texts") && i <= argc; i++)
		hand_over(i < argc ? (uintptr_t)argv[i] : 1);
	return 0;
}
