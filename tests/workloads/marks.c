/*
 * Marks what it does with calls of getpgid(MARK), for the tests of targets, order and loss.
 *
 *	marks count N [GAP]	marks 1 to N, GAP microseconds apart
 *	marks frozen N		the same while its parent is stopped
 *	marks twice N		frozen, and then once more at leisure with the mark N + 1
 *	marks turns N		two processes on different CPUs take turns at 1 to N
 *	marks family		itself 1, a thread 2, a child 3, and a grandchild that has called exec 4
 *	marks waiting FIFO	prints its pid and an idle thread's id. Once FIFO is opened: as family, then that thread
 *5, and a child that was there all along 6 marks bystander		-1, again and again
 *	marks store N		writes N times to a variable whose address "marks address" prints
 *	marks spin SECONDS	uses so much CPU time
 */
/* build: -no-pie */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile long watched;

static void *mark(void *number)
{
	syscall(SYS_getpgid, number);
	return NULL;
}

static void count(long last, long gap)
{
	for (long i = 1; i <= last; i++) {
		mark((void *)i);
		if (gap)
			usleep(gap);
	}
}

static char state_of(pid_t pid)
{
	char path[32], state = 0;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);

	FILE *file = fopen(path, "r");

	if (!file || fscanf(file, "%*s %*s %c", &state) != 1)
		abort();
	fclose(file);
	return state;
}

static void count_unread(long last)
{
	kill(getppid(), SIGSTOP);
	while (state_of(getppid()) != 'T')
		usleep(1000);
	count(last, 0);
	kill(getppid(), SIGCONT);
}

static void pin_to_allowed_cpu(int skip)
{
	cpu_set_t set;
	int cpu = 0;

	sched_getaffinity(0, sizeof(set), &set);
	while (cpu < CPU_SETSIZE && (!CPU_ISSET(cpu, &set) || skip--))
		cpu++;
	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		abort();
}

static void pass(int fd)
{
	if (write(fd, "", 1) != 1)
		abort();
}

static void await(int fd)
{
	char token;

	if (read(fd, &token, 1) != 1)
		abort();
}

static void take_turns(long last)
{
	int pipes[2][2];

	if (pipe(pipes[0]) || pipe(pipes[1]))
		abort();
	pass(pipes[0][1]);

	int me = !fork();

	pin_to_allowed_cpu(me);
	for (long i = 1 + me; i <= last; i += 2) {
		await(pipes[me][0]);
		mark((void *)i);
		pass(pipes[!me][1]);
	}
	wait(NULL);
}

static void family(void)
{
	pthread_t thread;

	mark((void *)1);
	pthread_create(&thread, NULL, mark, (void *)2);
	pthread_join(thread, NULL);
	if (!fork()) {
		mark((void *)3);
		if (!fork())
			execl("/proc/self/exe", "marks", "grandchild", NULL);
		wait(NULL);
		_exit(0);
	}
	wait(NULL);
}

static void *idle_thread(void *gate)
{
	pthread_setname_np(pthread_self(), "idler");
	printf("%d %d\n", getpid(), gettid());
	fflush(stdout);
	await(*(int *)gate);
	return mark((void *)5);
}

static void wait_then_mark(const char *fifo)
{
	int thread_gate[2], child_gate[2];
	pthread_t thread;

	if (pipe(thread_gate) || pipe(child_gate))
		abort();
	if (!fork()) {
		await(child_gate[0]);
		mark((void *)6);
		_exit(0);
	}
	pthread_create(&thread, NULL, idle_thread, thread_gate);
	close(open(fifo, O_RDONLY));
	family();
	pass(thread_gate[1]);
	pthread_join(thread, NULL);
	pass(child_gate[1]);
	wait(NULL);
}

static __attribute__((noinline)) void spin(double seconds)
{
	for (double end = clock() + seconds * CLOCKS_PER_SEC; clock() < end;)
		for (int i = 0; i < 1000000; i++)
			watched++;
}

int main(int argc, char **argv)
{
	const char *mode = argv[1];
	long number = argc > 2 ? atol(argv[2]) : 0;

	if (!strcmp(mode, "count")) {
		count(number, argc > 3 ? atol(argv[3]) : 0);
	} else if (!strcmp(mode, "frozen")) {
		count_unread(number);
	} else if (!strcmp(mode, "twice")) {
		count_unread(number);
		usleep(300000);
		mark((void *)number + 1);
	} else if (!strcmp(mode, "turns")) {
		take_turns(number);
	} else if (!strcmp(mode, "family")) {
		family();
	} else if (!strcmp(mode, "grandchild")) {
		mark((void *)4);
	} else if (!strcmp(mode, "waiting")) {
		wait_then_mark(argv[2]);
	} else if (!strcmp(mode, "bystander")) {
		while (!usleep(1000))
			mark((void *)-1);
	} else if (!strcmp(mode, "address")) {
		printf("%p\n", &watched);
	} else if (!strcmp(mode, "store")) {
		for (long i = 0; i < number; i++)
			watched = i;
	} else if (!strcmp(mode, "spin")) {
		spin(atof(argv[2]));
	} else {
		abort();
	}
	return 0;
}
