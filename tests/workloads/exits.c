/* build: -O2 */
/*
 * A function that ends in every way that C allows. "exits MODE N" prints how often it called timed(), and how often
 * that returned. Each call gets a number of its own, and returns it.
 */
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline, used))
#define COROUTINES 3

enum deed {
	RETURN,
	JUMP_OUT,
	CATCH,
	YIELD,
	RECURSE,
	FORK,
	END_THREAD
};

static long calls, returns, wanted, depth;
static jmp_buf recover;
static ucontext_t scheduler, coroutines[COROUTINES];
static int running;

static long call(enum deed deed);

APART long timed(long number, enum deed deed)
{
	if (deed == JUMP_OUT)
		longjmp(recover, 1);
	if (deed == CATCH && !setjmp(recover))
		call(JUMP_OUT);
	if (deed == YIELD)
		swapcontext(&coroutines[running], &scheduler);
	if (deed == RECURSE && --depth > 0)
		call(RECURSE);
	if (deed == FORK && fork() > 0)
		wait(NULL);
	if (deed == END_THREAD)
		pthread_exit(NULL);
	return number;
}

static long (*volatile timed_pointer)(long, enum deed) = timed;

static long call(enum deed deed)
{
	long number = timed_pointer(++calls, deed);

	returns++;
	return number;
}

static void coroutine(void)
{
	for (;;)
		call(YIELD);
}

static void mix(void)
{
	static char stacks[COROUTINES][65536];

	for (int i = 0; i < COROUTINES; i++) {
		getcontext(&coroutines[i]);
		coroutines[i].uc_stack = (stack_t){ .ss_sp = stacks[i], .ss_size = sizeof(stacks[i]) };
		makecontext(&coroutines[i], coroutine, 0);
	}
	while (calls < wanted) {
		call(RETURN);
		call(CATCH);
		running = (running + 1) % COROUTINES;
		swapcontext(&scheduler, &coroutines[running]);
	}
}

static void *end_thread(void *unused)
{
	call(END_THREAD);
	return NULL;
}

int main(int argc, char **argv)
{
	pid_t first = getpid();
	pthread_t thread;

	depth = wanted = argc > 2 ? atol(argv[2]) : 0;
	if (!strcmp(argv[1], "mix"))
		mix();
	else if (!strcmp(argv[1], "recurse"))
		call(RECURSE);
	else if (!strcmp(argv[1], "fork"))
		call(FORK);
	else if (!pthread_create(&thread, NULL, end_thread, NULL))
		pthread_join(thread, NULL);
	if (getpid() == first)
		fprintf(stderr, "%ld calls, %ld returns\n", calls, returns);
	return 0;
}
