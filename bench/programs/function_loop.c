/* function_loop CALLS: calls work(), whose first instruction the compiler's options choose. */
#include "timed_loop.h"

static volatile long sink;

__attribute__((noipa)) static long inner(long number)
{
	return 3 * number;
}

__attribute__((noipa)) long work(long number)
{
	return inner(number) + number;
}

static void turn(long i)
{
	sink = work(i);
}

int main(int argc, char **argv)
{
	return timed_loop(argv, turn);
}
