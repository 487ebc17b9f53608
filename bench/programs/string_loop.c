/* string_loop CALLS: gives a string of 100 bytes to a write() that fails at once. */
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "timed_loop.h"

#define LENGTH 100

static char text[LENGTH + 1];

static void turn(long i)
{
	syscall(SYS_write, -1, text, LENGTH);
}

int main(int argc, char **argv)
{
	memset(text, 'x', LENGTH);
	return timed_loop(argv, turn);
}
