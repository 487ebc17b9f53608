/* Jobs for the toolbox's scripts about scheduling, signals and locks. */
/* build: -O0 */
#include <linux/capability.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>

#include "jobs.h"

#define NO_SUCH_PID 0x7fffffff

static void pin_to(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	MUST(sched_setaffinity(0, sizeof(set), &set));
}

static long switches(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

/* Under a name of its own, moves ten times between two CPUs. A switch may fall on either side of a change of name. */
static void hops(char **unused)
{
	pin_to(0);

	long before_name = switches();

	prctl(PR_SET_NAME, "hopper");

	long first = switches();

	for (int i = 1; i <= 10; i++)
		pin_to(i % 2);

	long last = switches();

	prctl(PR_SET_NAME, "done");
	fact("most", switches() - before_name);
	fact("fewest", last - first);
}

/* Three processes want one CPU, until the first has had 40 turns and a tenth of a second of it. */
static void crowd(char **unused)
{
	int children[2];

	pin_to(1);
	for (int i = 0; i < 2; i++) {
		children[i] = MUST(fork());
		if (!children[i]) {
			alarm(60);
			for (;;)
				;
		}
	}
	for (long start = clock(), first = switches();
	     clock() - start < CLOCKS_PER_SEC / 10 || switches() - first < 40;)
		;
	for (int i = 0; i < 2; i++)
		kill(children[i], SIGKILL);
}

static _Atomic int started_thread;

static void *introduce(void *function)
{
	started_thread = gettid();
	((void (*)(void))function)();
	return NULL;
}

/* Runs @function in a new thread, and returns when that sleeps in @call. */
static pthread_t start_sleeper(void (*function)(void), long call)
{
	pthread_t thread;

	started_thread = 0;
	pthread_create(&thread, NULL, introduce, function);
	while (!started_thread)
		usleep(1000);
	await_sleep_in(started_thread, call);
	return thread;
}

static int ends[2];

static void read_a_byte(void)
{
	char byte;

	prctl(PR_SET_NAME, "reader");
	MUST(read(ends[0], &byte, 1));
}

static void wake_reader(char **unused)
{
	MUST(pipe(ends));

	pthread_t reader = start_sleeper(read_a_byte, SYS_read);

	usleep(50000);
	MUST(write(ends[1], "x", 1));
	pthread_join(reader, NULL);
}

/* One child exits with a thread still asleep, and another is killed. */
static void children(char **unused)
{
	int exiting = MUST(fork());

	if (!exiting) {
		MUST(pipe(ends));
		start_sleeper(read_a_byte, SYS_read);
		fact("thread", started_thread);
		usleep(50000);
		_exit(3);
	}
	wait(NULL);

	int killed = MUST(fork());

	if (!killed)
		raise(SIGKILL);
	wait(NULL);
	fact("exiting", exiting);
	fact("killed", killed);
	fact("parent", getpid());
}

static void signals(char **unused)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	MUST(kill(getpid(), SIGUSR1));
	raise(SIGUSR2);
	kill(NO_SUCH_PID, SIGTERM);
	ualarm(20000, 0);
	sigemptyset(&all);
	sigaddset(&all, SIGALRM);
	MUST(sigwaitinfo(&all, NULL));
	fact("pid", getpid());
}

/* Uses a capability twice, gives up all of them, and tries three more times. */
static void chroots(char **unused)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[2] = {};

	for (int i = 0; i < 2; i++)
		MUST(chroot("/"));
	MUST(syscall(SYS_capset, &header, none));
	for (int i = 0; i < 3; i++)
		if (!chroot("/"))
			errx(1, "chroot() was allowed");
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void take_mutex(void)
{
	pthread_mutex_lock(&mutex);
}

static void hold_mutex(char **unused)
{
	take_mutex();

	pthread_t waiter = start_sleeper(take_mutex, SYS_futex);

	usleep(50000);
	pthread_mutex_unlock(&mutex);
	pthread_join(waiter, NULL);
	fact("mutex", (unsigned long)&mutex);
}

/* The kernel holds a terminal's mutex for the whole of a read, so a second reader waits for that mutex. */
static void share_terminal(char **unused)
{
	ends[1] = MUST(posix_openpt(O_RDWR | O_NOCTTY));
	MUST(unlockpt(ends[1]));
	ends[0] = MUST(open(ptsname(ends[1]), O_RDWR | O_NOCTTY));

	pthread_t holder = start_sleeper(read_a_byte, SYS_read), waiter = start_sleeper(read_a_byte, SYS_read);

	usleep(50000);
	MUST(write(ends[1], "\n\n", 2));
	pthread_join(holder, NULL);
	pthread_join(waiter, NULL);
}

int main(int argc, char **argv)
{
	static const struct job jobs[] = { JOB(hops),	    JOB(crowd),		 JOB(wake_reader),
					   JOB(children),   JOB(signals),	 JOB(chroots),
					   JOB(hold_mutex), JOB(share_terminal), {} };

	return run_job(jobs, argv);
}
