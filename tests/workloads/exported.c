/*
 * Calls getpgid(N), for N from 1 to COUNT, in ways that every output format must survive.
 *   exported named COUNT   under a name that is hard to quote
 *   exported relay COUNT   from two processes on different CPUs, in turn
 */
/* build exported_32: -m32 */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void pin(int nth)
{
	cpu_set_t allowed, one;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	CPU_ZERO(&one);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed) && !nth--)
			CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
}

static int relay(int count)
{
	int pipes[2][2];

	if (pipe(pipes[0]) || pipe(pipes[1]) || write(pipes[0][1], "", 1) != 1)
		return 1;

	int side = fork() == 0;
	char baton;

	pin(side);
	for (int number = 1 + side; number <= count; number += 2) {
		if (read(pipes[side][0], &baton, 1) != 1)
			return 1;
		getpgid(number);
		if (write(pipes[!side][1], &baton, 1) != 1)
			return 1;
	}
	wait(NULL);
	return 0;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;

	int count = (int)strtol(argv[2], NULL, 10);

	if (!strcmp(argv[1], "relay"))
		return relay(count);
	prctl(PR_SET_NAME, "\xff\"\n\x1b\\x41\xc3\xa9\xe2\x82");
	for (int number = 1; number <= count; number++)
		getpgid(number);
	return 0;
}
