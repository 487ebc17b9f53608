/* "call_trees MODE [N]" makes a known tree of calls of the functions t_*, for test_call_trees.py. */
/* build: -O2 -fomit-frame-pointer */
/* build call_trees_O0: -O0 */
/* build call_trees_switching: -O2 -DSWITCHING */
#include <assert.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))
/* Keeps the call before it from becoming a jump. */
#define AND_RETURN() __asm__ volatile("" ::: "memory")

struct order {
	int count;
	const char *item;
};

/* A system call that fails, and shows @number. */
static void mark(int number)
{
	syscall(SYS_getpgid, -number);
	AND_RETURN();
}

TRACED int t_price(const char *item)
{
	return (int)strlen(item) * 10;
}

TRACED void t_log(int number)
{
	mark(number);
}

TRACED int t_total(const struct order *order)
{
	int total = order->count * t_price(order->item);

	t_log(total);
	return total;
}

TRACED int t_handle(int count, const char *item)
{
	return t_total(&(struct order){ count, item }) + t_price("bag");
}

TRACED long t_down(long n)
{
	long below = n ? t_down(n - 1) : 0;

	AND_RETURN();
	return below + n;
}

TRACED int t_last(int n)
{
	return n + 1;
}

TRACED int t_middle(int n)
{
	return t_last(n * 2);
}

TRACED int t_first(int n)
{
	return t_middle(n + 10);
}

TRACED int t_through(int (*next)(int), int n)
{
	return next(n);
}

static jmp_buf way_out;

TRACED void t_jump(int n)
{
	if (n > 0)
		t_jump(n - 1);
	else if (!n)
		longjmp(way_out, 1);
	AND_RETURN();
}

TRACED int t_catch(int n)
{
	if (!setjmp(way_out))
		t_jump(n);
	return t_last(n) + 1;
}

TRACED int t_nap(int milliseconds)
{
	t_log(milliseconds + 1);
	if (milliseconds)
		usleep(milliseconds * 1000);
	return milliseconds;
}

static pthread_barrier_t all_inside;

TRACED long t_work(long number)
{
	pthread_barrier_wait(&all_inside);

	long sum = t_down(number);

	pthread_barrier_wait(&all_inside);
	return sum;
}

static void *work(void *number)
{
	return (void *)t_work((long)number);
}

static void run_threads(void)
{
	pthread_t threads[3];

	pthread_barrier_init(&all_inside, NULL, 3);
	for (long i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, work, (void *)i);
	for (long i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
}

TRACED int t_fork(void)
{
	int child = fork();

	if (child)
		wait(NULL);
	return child ? 1 : 2;
}

TRACED void t_leave(int by_exec)
{
	if (by_exec)
		execl("/proc/self/exe", "call_trees", "down", "0", NULL);
	_exit(0);
}

/* Says that it is inside, and waits for a byte. */
TRACED int t_wait(int turn)
{
	char byte;

	assert(write(1, "\n", 1) == 1 && read(0, &byte, 1) == 1);
	return t_last(turn) + 1;
}

/* The tracer is its parent, and cannot empty the buffer while it is stopped. */
TRACED long t_flood(long count)
{
	kill(getppid(), SIGSTOP);
	for (long i = 0; i < count; i++)
		t_last((int)i);
	kill(getppid(), SIGCONT);
	return count;
}

static void handle_signal(int number)
{
	t_log(number);
	AND_RETURN();
}

TRACED int t_raise(int number)
{
	return raise(number) + 7;
}

/* The handler's stack lies above that of the call that it interrupts. */
static void raise_on_other_stack(void)
{
	char stack[1 << 16];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handle_signal, .sa_flags = SA_ONSTACK }, NULL);
	t_raise(SIGUSR1);
	sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL);
}

#ifdef SWITCHING
static ucontext_t scheduler, coroutine;

TRACED int t_yield(int n)
{
	swapcontext(&coroutine, &scheduler);
	return n + 1;
}

TRACED int t_resume(int n)
{
	swapcontext(&scheduler, &coroutine);
	return n;
}

static void run_coroutine(void)
{
	t_yield(5);
	AND_RETURN();
}

static void switch_stacks(void)
{
	static char stack[1 << 16];

	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	coroutine.uc_link = &scheduler;
	makecontext(&coroutine, run_coroutine, 0);
	t_resume(1);
	t_resume(2);
}
#endif

int main(int argc, char **argv)
{
	const char *mode = argv[1];
	int n = argc > 2 ? atoi(argv[2]) : 0;

	if (!strcmp(mode, "shop")) {
		t_handle(2, "tea\033[1m\"");
		mark(9);
	} else if (!strcmp(mode, "down")) {
		t_down(n);
	} else if (!strcmp(mode, "tail")) {
		t_first(1);
		t_last(5);
		t_through(t_middle, 3);
		t_last(7);
	} else if (!strcmp(mode, "jump")) {
		t_catch(1);
		t_catch(0);
	} else if (!strcmp(mode, "naps")) {
		t_nap(0);
		t_nap(n);
		mark(9);
		t_nap(0);
	} else if (!strcmp(mode, "threads")) {
		run_threads();
	} else if (!strcmp(mode, "fork")) {
		t_fork();
	} else if (!strcmp(mode, "leave")) {
		t_leave(n);
	} else if (!strcmp(mode, "wait")) {
		for (int turn = 0; turn < 3; turn++)
			t_wait(turn);
	} else if (!strcmp(mode, "flood")) {
		t_flood(n);
	} else if (!strcmp(mode, "signal")) {
		raise_on_other_stack();
	}
#ifdef SWITCHING
	switch_stacks();
#endif
	return 0;
}
