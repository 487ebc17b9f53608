/*
 * Makes stacks of many shapes, without frame pointers. At each, it prints its name and its own backtrace(), and calls
 * getpgid().
 *   unwinding shapes                    one stack of each shape
 *   unwinding libraries FILE...         one through each library, which it unloads before it loads the next
 *   unwinding deep FRAMES               one below so many frames
 *   unwinding pointer                   one below a tail call through a pointer
 *   unwinding dirty CALLS               calls getpgid() from two places, with new garbage in a dead variable each time
 *   unwinding spin MILLISECONDS         runs through PLT stubs, the vDSO and a signal handler
 *   unwinding remap [wait]              moves its code to anonymous memory, and then makes one stack
 *   unwinding rate CALLS [PER_SECOND]   calls getpgid() below 30 frames, and prints the time of a call
 */
/* build: -O2 -fomit-frame-pointer -fno-optimize-sibling-calls */
/* build unwinding_fp: -O2 -fno-optimize-sibling-calls */
/* build libunwinding_a: -shared -fPIC -O2 -fomit-frame-pointer -fno-optimize-sibling-calls -DLIBRARY=in_a */
/* build libunwinding_b: -shared -fPIC -O2 -fomit-frame-pointer -fno-optimize-sibling-calls -DLIBRARY=in_b */
#include <alloca.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

#ifdef LIBRARY

static FRAME void LIBRARY(void (*callback)(const char *))
{
	callback("library");
}

void library_entry(void (*callback)(const char *))
{
	LIBRARY(callback);
}

#else

#define MAX_FRAMES 4096
#define PAGE 65536

static FRAME void mark(const char *name)
{
	static void *frames[MAX_FRAMES];
	int count = backtrace(frames, MAX_FRAMES);

	printf("%s", name);
	for (int i = 1; i < count; i++)
		printf(" %p", frames[i]);
	printf("\n");
	fflush(stdout);
	syscall(SYS_getpgid, 0);
}

static FRAME void *in_thread(void *name)
{
	mark(name);
	return NULL;
}

static FRAME void on_signal(int number)
{
	mark(number == SIGUSR1 ? "signal" : "alternate");
}

static FRAME void raise_signals(void)
{
	static char other_stack[4 * PAGE];

	sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL);
	sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_ONSTACK }, NULL);
	raise(SIGUSR1);
	raise(SIGUSR2);
}

static FRAME void with_alloca(int size)
{
	USE(alloca(size));
	mark("alloca");
}

static FRAME void realigned(int size)
{
	_Alignas(256) char line[256];

	USE(line);
	USE(alloca(size));
	mark("realigned");
}

/* Most of its pages are never touched. */
static FRAME void with_holes(void)
{
	char large[180 * 1024];

	USE(large);
	mark("holes");
}

static FRAME int compare(const void *left, const void *right)
{
	mark("callback");
	return 0;
}

static FRAME void recurse(long frames)
{
	if (frames)
		recurse(frames - 1);
	else
		mark("deep");
}

static FRAME void make_shapes(void)
{
	pthread_t thread;

	mark("plain");
	pthread_create(&thread, NULL, in_thread, "thread");
	pthread_join(thread, NULL);
	raise_signals();
	with_alloca(1000);
	realigned(40);
	with_holes();
	qsort((int[]){ 1, 2 }, 2, sizeof(int), compare);
	recurse(300);
	if (fork() == 0) {
		mark("child");
		_exit(0);
	}
	wait(NULL);
}

static FRAME void call_libraries(char **paths)
{
	for (; *paths; paths++) {
		void *library = dlopen(*paths, RTLD_NOW);
		void (*entry)(void (*)(const char *)) = dlsym(library, "library_entry");

		entry(mark);
		dlclose(library);
	}
}

static FRAME void quiet_mark(const char *name)
{
	syscall(SYS_getpgid, 0);
}

static void (*volatile pointer)(const char *) = quiet_mark;

FRAME __attribute__((optimize("optimize-sibling-calls"))) void by_pointer(void)
{
	pointer("pointer");
}

static FRAME void with_garbage(long number)
{
	/* These could be return addresses. */
	char *dead[] = { (char *)with_garbage + number % 64, (char *)&number + (number << 20) };

	USE(dead);
	syscall(SYS_getpgid, number % 2);
}

static FRAME void from_first(long number)
{
	with_garbage(number);
}

static FRAME void from_second(long number)
{
	with_garbage(number);
}

/* The pause lets a tracer see both stacks before the rest of the calls. */
static FRAME void call_with_garbage(long calls)
{
	for (long i = 0; i < calls; i++) {
		(i % 4 ? from_first : from_second)(i);
		if (i == 8 && calls > 1000)
			sleep(1);
	}
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1e9 + time.tv_nsec;
}

static FRAME void on_timer(int number)
{
	for (int i = 0; i < 2000; i++)
		now();
}

static FRAME void spin(long milliseconds)
{
	signal(SIGALRM, on_timer);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 20000 }, { 0, 20000 } }, NULL);
	for (double end = now() + milliseconds * 1e6; now() < end;)
		for (int i = 0; i < 20; i++)
			USE(pthread_getspecific(0));
	/* No signal may come during the exit, when this function is no longer on the stack. */
	signal(SIGALRM, SIG_IGN);
	USE(milliseconds);
}

extern char etext[];

static FRAME void remap_text(void)
{
	size_t page = getpagesize();
	char *start = (char *)((size_t)remap_text & -page);
	size_t size = (etext - start + page - 1) & -page;
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(copy, start, size);
	mprotect(copy, size, PROT_READ | PROT_EXEC);
	mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start);
	/* The kernel reports a change of protection, and no move. */
	mprotect(start, size, PROT_READ | PROT_WRITE | PROT_EXEC);
}

static FRAME void call_at_rate(long calls, double gap)
{
	double start = now();

	for (long i = 0; i < calls; i++) {
		syscall(SYS_getpgid, 0);
		while (gap && now() < start + i * gap)
			continue;
	}
	fprintf(stderr, "%.1f ns a call\n", (now() - start) / calls);
}

/* With the C library's and the others, these make 30 frames of about 270 bytes. */
static FRAME void descend(int frames, long calls, double gap)
{
	char variables[304] = "";

	USE(variables);
	if (frames > 1)
		descend(frames - 1, calls, gap);
	else
		call_at_rate(calls, gap);
}

int main(int argc, char **argv)
{
	const char *mode = argv[1];

	if (!strcmp(mode, "shapes"))
		make_shapes();
	if (!strcmp(mode, "libraries"))
		call_libraries(argv + 2);
	if (!strcmp(mode, "deep"))
		recurse(atol(argv[2]));
	if (!strcmp(mode, "pointer"))
		by_pointer();
	if (!strcmp(mode, "dirty"))
		call_with_garbage(atol(argv[2]));
	if (!strcmp(mode, "spin"))
		spin(atol(argv[2]));
	if (!strcmp(mode, "remap")) {
		remap_text();
		if (argc > 2) {
			puts("moved");
			fflush(stdout);
			getchar();
		}
		mark("remapped");
	}
	if (!strcmp(mode, "rate"))
		descend(24, atol(argv[2]), argc > 3 ? 1e9 / atol(argv[3]) : 0);
	return 0;
}

#endif
