/*
 * slow_causes CASE: is slow for one planted reason, in a thread called "culprit" and a function called plant(), while
 * a thread called "decoy" uses far more of the CPU. The other cases are described where they are defined.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MILLISECOND 1000000LL
#define PLANTED 400
#define POOL 8
#define KEPT __attribute__((noinline))

static volatile bool is_stopped;
static pthread_t decoy_thread;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t ready, jobs;
static int ends[2];

static long long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

static KEPT void spin(clockid_t clock, int milliseconds)
{
	for (long long end = now(clock) + milliseconds * MILLISECOND; now(clock) < end;)
		for (volatile int i = 0; i < 10000; i++)
			continue;
}

static KEPT void plant(int milliseconds)
{
	prctl(PR_SET_NAME, "culprit");
	usleep(milliseconds * 1000);
}

static pthread_t start(void *(*function)(void *))
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, NULL))
		errx(1, "cannot start a thread");
	return thread;
}

static void *decoy(void *unused)
{
	prctl(PR_SET_NAME, "decoy");
	while (!is_stopped)
		continue;
	return NULL;
}

static void put_byte(int fd)
{
	if (write(fd, "x", 1) != 1)
		err(1, "write");
}

static bool get_byte(int fd)
{
	return read(fd, &(char){ 0 }, 1) == 1;
}

static void *hold_lock(void *unused)
{
	pthread_mutex_lock(&lock);
	sem_post(&ready);
	plant(PLANTED);
	pthread_mutex_unlock(&lock);
	/* Were it to exit by itself, it might be the last, and wake the parent directly. */
	pause();
	return NULL;
}

static void lock_case(void)
{
	start(hold_lock);
	sem_wait(&ready);
	pthread_mutex_lock(&lock);
}

static void pipe_case(void)
{
	if (pipe(ends))
		err(1, "pipe");
	if (!fork()) {
		for (int i = 0; i < 4; i++) {
			plant(PLANTED / 4);
			put_byte(ends[1]);
		}
		_exit(0);
	}
	for (int i = 0; i < 4; i++)
		get_byte(ends[0]);
}

static void *save(void *unused)
{
	/* With a byte at a time, a fast disk would make more events than a starved reader can take. */
	static char block[512 * 1024];
	int file = open("saved", O_WRONLY | O_CREAT, 0600);

	prctl(PR_SET_NAME, "culprit");
	for (long long end = now(CLOCK_MONOTONIC) + PLANTED * MILLISECOND; now(CLOCK_MONOTONIC) < end;) {
		if (pwrite(file, block, sizeof(block), 0) < 0)
			err(1, "write");
		fsync(file);
	}
	return NULL;
}

static void fsync_case(void)
{
	pthread_join(start(save), NULL);
}

static void grandchild_case(void)
{
	if (!fork()) {
		if (!fork())
			plant(PLANTED);
		wait(NULL);
		_exit(0);
	}
	wait(NULL);
}

static void *starve(void *unused)
{
	prctl(PR_SET_NAME, "culprit");
	setpriority(PRIO_PROCESS, gettid(), 5);
	spin(CLOCK_MONOTONIC, PLANTED);
	return NULL;
}

static void starved_case(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	pthread_setaffinity_np(decoy_thread, sizeof(one), &one);
	sched_setaffinity(0, sizeof(one), &one);
	pthread_join(start(starve), NULL);
}

static void server_case(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);

	if (bind(listener, (void *)&address, sizeof(address)) || listen(listener, 1) ||
	    getsockname(listener, (void *)&address, &(socklen_t){ sizeof(address) }))
		err(1, "cannot listen");
	if (!fork()) {
		int connection = accept(listener, NULL, NULL);

		close(client);
		while (get_byte(connection)) {
			plant(PLANTED / 2);
			put_byte(connection);
		}
		_exit(0);
	}
	if (connect(client, (void *)&address, sizeof(address)))
		err(1, "connect");
	for (int i = 0; i < 2; i++) {
		put_byte(client);
		get_byte(client);
	}
}

static void *plant_long(void *unused)
{
	plant(3 * PLANTED);
	return NULL;
}

/* The decoy is the last thread that the program waits for. */
static void join_case(void)
{
	pthread_join(start(plant_long), NULL);
	is_stopped = true;
	pthread_join(decoy_thread, NULL);
}

static void signal_case(void)
{
	sigset_t signals;
	int number;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	if (!fork()) {
		plant(PLANTED);
		kill(getppid(), SIGUSR1);
		_exit(0);
	}
	sigwait(&signals, &number);
}

static KEPT void await_job(void)
{
	sem_wait(&jobs);
}

static void *work_in_pool(void *unused)
{
	prctl(PR_SET_NAME, "pool");
	await_job();
	plant(PLANTED);
	put_byte(ends[1]);
	pause();
	return NULL;
}

/* One of the workers gets a job. */
static void pool_case(void)
{
	if (pipe(ends))
		err(1, "pipe");
	for (int i = 0; i < POOL; i++)
		start(work_in_pool);
	sem_post(&jobs);
	poll(&(struct pollfd){ .fd = ends[0], .events = POLLIN }, 1, -1);
}

static void *plant_and_exec(void *unused)
{
	plant(PLANTED);
	execl("/proc/self/exe", "slow_causes", "nothing", NULL);
	err(1, "exec");
}

/* A thread that is not the main one calls exec. The new program exits while its decoy runs. */
static void exec_case(void)
{
	pthread_join(start(plant_and_exec), NULL);
}

static void nothing_case(void)
{
}

struct account {
	long long time, running, runnable;
	long blocks, preemptions;
};

/* The kernel's own counts for this thread, all between the same two switches. */
static struct account read_account(void)
{
	struct account account;
	struct rusage before, after;

	do {
		getrusage(RUSAGE_THREAD, &before);

		FILE *file = fopen("/proc/thread-self/schedstat", "r");

		if (!file || fscanf(file, "%*s %lld", &account.runnable) != 1)
			account.runnable = -1;
		if (file)
			fclose(file);
		account.running = now(CLOCK_THREAD_CPUTIME_ID);
		account.time = now(CLOCK_MONOTONIC);
		getrusage(RUSAGE_THREAD, &after);
	} while (before.ru_nvcsw != after.ru_nvcsw || before.ru_nivcsw != after.ru_nivcsw);
	account.blocks = after.ru_nvcsw;
	account.preemptions = after.ru_nivcsw;
	return account;
}

static void *keep_account(void *unused)
{
	struct account first = read_account();

	for (int i = 0; i < 20; i++) {
		spin(CLOCK_THREAD_CPUTIME_ID, 5);
		usleep(10000);
	}

	struct account last = read_account();

	printf("{\"tid\":%d,\"start\":%lld,\"end\":%lld,\"running\":%lld,\"runnable\":%lld,\"blocks\":%ld,\"preemptions\":%ld}\n",
	       gettid(), first.time, last.time, last.running - first.running,
	       first.runnable < 0 ? -1 : last.runnable - first.runnable, last.blocks - first.blocks,
	       last.preemptions - first.preemptions);
	return NULL;
}

/* Three threads run and sleep, and each prints what the kernel has counted for it. */
static void accounts_case(void)
{
	pthread_t threads[3];

	for (int i = 0; i < 3; i++)
		threads[i] = start(keep_account);
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
}

KEPT void serve(bool is_slow)
{
	if (is_slow)
		grandchild_case();
	else
		usleep(1);
}

/* A hundred quick requests, each of which starts with getpgid(1) and ends with getpgid(2), and two slow ones. */
static void requests_case(void)
{
	for (int i = 0; i < 102; i++) {
		getpgid(1);
		serve(i == 30 || i == 60);
		getpgid(2);
	}
}

/* Switches as fast as it can. */
static void flood_case(void)
{
	for (int i = 0; i < 3000; i++)
		usleep(1);
}

static const struct {
	const char *name;
	void (*run)(void);
	bool has_decoy;
} cases[] = {
	{ "lock", lock_case, true },	      { "pipe", pipe_case, true },
	{ "fsync", fsync_case, true },	      { "grandchild", grandchild_case, true },
	{ "starved", starved_case, true },    { "server", server_case, true },
	{ "join", join_case, true },	      { "signal", signal_case, true },
	{ "pool", pool_case, true },	      { "accounts", accounts_case, true },
	{ "requests", requests_case, false }, { "flood", flood_case, false },
	{ "exec", exec_case, true },	      { "nothing", nothing_case, true },
};

int main(int argc, char **argv)
{
	sigset_t signals;

	/* So that the machine's other work does not become the cause. */
	setpriority(PRIO_PROCESS, 0, -10);
	/* "step NAME MILLISECONDS" is a step of a build. */
	if (argc == 4 && !strcmp(argv[1], "step")) {
		prctl(PR_SET_NAME, argv[2]);
		spin(CLOCK_THREAD_CPUTIME_ID, atoi(argv[3]));
		return 0;
	}
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	sem_init(&ready, 0, 0);
	sem_init(&jobs, 0, 0);
	for (size_t i = 0; argc == 2 && i < sizeof(cases) / sizeof(cases[0]); i++) {
		if (strcmp(argv[1], cases[i].name) != 0)
			continue;
		if (cases[i].has_decoy)
			decoy_thread = start(decoy);
		cases[i].run();
		return 0;
	}
	errx(2, "no such case");
}
