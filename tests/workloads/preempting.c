/*
 * preempting MODE: tasks on one CPU that preempt each other, often inside a probe. It needs root, for SCHED_FIFO.
 * The marked calls are getpgid(MARK) and hit(1). Busy tasks make the same calls with other arguments.
 *
 *   calls BUSY      a task wakes 100 times, and makes 10 marked getpgid() calls each time
 *   reads BUSY      it makes 300 reads from descriptor 99. Each waits, and then gets all that it asks for
 *   forks           it starts 30 processes that each make one marked call, and 30 that first call exec
 *   crowd           90 threads call hit(1), each preempted for good by the next. Prints how many calls returned
 *   sleep           90 threads sleep at the same time
 *   starve          4 tasks call hit(0) until they are starved for good. After 100 marked getpgid() calls, the program
 *                   pauses, ends without them, and prints how many of both calls returned
 *
 * BUSY is "getpgid", or "map" for tasks that read a BPF map, which shuts tracing programs out of their CPU.
 */
#include <linux/bpf.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MARK 5000002
#define OTHER 5000001
#define BUSY_TASKS 4
#define CROWD 90
#define LIFETIME 120

__attribute__((noipa)) void hit(long is_marked)
{
	asm volatile("nop");
}

static void set_policy(int policy, int priority)
{
	if (sched_setscheduler(0, policy, &(struct sched_param){ priority }))
		abort();
}

static void call_getpgid(void)
{
	for (;;)
		getpgid(OTHER);
}

/* A large value makes the read the longest part of the call. */
static void read_map(void)
{
	static char value[65536];
	int key = 0;
	union bpf_attr map = {
		.map_type = BPF_MAP_TYPE_ARRAY, .key_size = 4, .value_size = sizeof(value), .max_entries = 1
	};
	union bpf_attr look_up = { 0 };

	look_up.map_fd = syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof(map));
	look_up.key = (long)&key;
	look_up.value = (long)value;
	while (!syscall(SYS_bpf, BPF_MAP_LOOKUP_ELEM, &look_up, sizeof(look_up)))
		continue;
	abort();
}

static void *return_at_once(void *unused)
{
	return NULL;
}

static void start_threads(void)
{
	for (pthread_t thread;; pthread_join(thread, NULL))
		pthread_create(&thread, NULL, return_at_once, NULL);
}

/* The busy tasks end with this one, which from now on preempts them whenever it wakes. */
static void rise_above(void (*work)(void))
{
	for (int i = 0; i < BUSY_TASKS; i++) {
		if (!fork()) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			alarm(LIFETIME);
			work();
		}
	}
	set_policy(SCHED_FIFO, 1);
}

static void calls(void)
{
	for (int round = 0; round < 100; round++) {
		usleep(3000);
		for (int i = 0; i < 10; i++)
			getpgid(MARK);
	}
}

static void reads(void)
{
	static char data[100];
	int ends[2];

	if (pipe(ends) || dup2(ends[0], 99) < 0)
		abort();

	pid_t writer = fork();

	for (int i = 0; i < 300; i++) {
		long size = 1 + i % sizeof(data);

		if (!writer)
			usleep(3000);
		if ((writer ? read(99, data, size) : write(ends[1], data, size)) != size)
			abort();
	}
}

static void forks(const char *program)
{
	for (int i = 0; i < 60; i++) {
		usleep(3000);

		pid_t child = fork();

		if (!child && i % 2)
			execl("/proc/self/exe", program, "once", NULL);
		if (!child)
			_exit(getpgid(MARK) != -1);
		waitpid(child, NULL, 0);
	}
}

static _Atomic long returned, is_over;
static pthread_barrier_t all_exist;
static sem_t turns[CROWD + 2];

static void *join_crowd(void *data)
{
	int rank = (int)(long)data;

	set_policy(SCHED_FIFO, rank);
	pthread_barrier_wait(&all_exist);
	if (rank > 1)
		sem_wait(&turns[rank]);
	usleep(5000);
	sem_post(&turns[rank + 1]);
	if (rank == CROWD)
		is_over = 1;
	for (; !is_over; returned++)
		hit(1);
	return NULL;
}

static void *sleep_once(void *unused)
{
	pthread_barrier_wait(&all_exist);
	sleep(1);
	return NULL;
}

/* Each thread gets its rank, from 1. */
static void run_threads(void *(*work)(void *))
{
	pthread_t threads[CROWD];

	for (int i = 0; i < CROWD + 2; i++)
		sem_init(&turns[i], 0, 0);
	pthread_barrier_init(&all_exist, NULL, CROWD);
	for (long i = 0; i < CROWD; i++)
		pthread_create(&threads[i], NULL, work, (void *)(i + 1));
	for (int i = 0; i < CROWD; i++)
		pthread_join(threads[i], NULL);
}

/* Outlasts the end of the run, and then ends the others. */
static void spin_past(pid_t parent)
{
	while (getppid() == parent)
		continue;
	for (time_t end = time(NULL) + 3; time(NULL) < end;)
		continue;
	kill(0, SIGKILL);
}

/* Each task has a higher priority than the one before, and the last only spins. */
static void starve(void)
{
	_Atomic long *count = mmap(NULL, sizeof(*count), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t parent = getpid();

	/* The spinner must never wait for a page, which would let the starved ones run. */
	mlockall(MCL_CURRENT);
	setpgid(0, 0);
	set_policy(SCHED_FIFO, 10);
	for (int rank = 1; rank <= BUSY_TASKS + 1; rank++) {
		if (!fork()) {
			alarm(LIFETIME);
			set_policy(SCHED_FIFO, rank);
			for (; rank <= BUSY_TASKS; ++*count)
				hit(0);
			spin_past(parent);
		}
		usleep(30000);
	}
	usleep(200000);
	for (int i = 0; i < 100; i++, ++*count)
		getpgid(MARK);
	usleep(200000);
	printf("%ld\n", *count);
}

int main(int argc, char **argv)
{
	const char *mode = argv[1];
	cpu_set_t first;

	if (!strcmp(mode, "once"))
		return getpgid(MARK) != -1;
	CPU_ZERO(&first);
	CPU_SET(0, &first);
	sched_setaffinity(0, sizeof(first), &first);
	if (argc > 2)
		rise_above(strcmp(argv[2], "map") ? call_getpgid : read_map);
	if (!strcmp(mode, "calls")) {
		calls();
	} else if (!strcmp(mode, "reads")) {
		reads();
	} else if (!strcmp(mode, "forks")) {
		rise_above(start_threads);
		forks(argv[0]);
	} else if (!strcmp(mode, "crowd")) {
		run_threads(join_crowd);
		printf("%ld\n", returned);
	} else if (!strcmp(mode, "sleep")) {
		run_threads(sleep_once);
	} else {
		starve();
	}
	return 0;
}
