/*
 * Spends time or takes page faults at known stacks:
 *   stacks spin MILLISECONDS   time in heavy, medium and light, as 6 to 3 to 1
 *   stacks faults LIBRARY      one fault each in the program, in LIBRARY and below libc's qsort
 *   stacks leaves              two faults and two calls of getpgid in functions that make no frame, and a fault in one
 *                              that has just called another
 *   stacks names               one fault each in functions with mangled and awkward names
 *   stacks vdso MILLISECONDS   time in the vDSO
 *   stacks jit                 one fault in generated code, which /tmp/perf-PID.map names; prints PID
 * Each fault is on a page of its own, from 0x20000000 up.
 */
/* build: -fno-optimize-sibling-calls -Wl,--build-id */
/* build stacks_no_fp: -O2 -fomit-frame-pointer -fno-optimize-sibling-calls */
/* build stacks_rebuilt: -DREBUILT */
/* build libstacks: -shared -fPIC -DLIBRARY */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The alloca gives even a leaf a frame. */
#define FRAME __attribute__((noipa))
#define TOUCH(page) (*(volatile char *)__builtin_alloca(1) = *(volatile char *)(page) = 1)
#define PAGES ((char *)0x20000000)
#define PAGE_STEP 65536

#ifdef LIBRARY

static FRAME void library_leaf(char *page)
{
	TOUCH(page);
}

void library_entry(char *page)
{
	library_leaf(page);
}

#else

#ifdef REBUILT
#define leaf impostor_leaf
#define middle impostor_middle
#endif

static char *next_page(void)
{
	static char *page = PAGES - PAGE_STEP;

	page += PAGE_STEP;
	if (mmap(page, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != page)
		abort();
	return page;
}

#define TOUCHER(function, name)                         \
	static void function(char *page) __asm__(name); \
	static FRAME void function(char *page)          \
	{                                               \
		TOUCH(page);                            \
	}

TOUCHER(in_cxx, "_ZN4shop6BasketIiE3addEPc")
TOUCHER(in_rust, "_ZN4shop6basket3add17h0123456789abcdefE")
TOUCHER(in_new_rust, "_RNvNtCs1234_4shop4till4ring")

static FRAME void leaf(char *page)
{
	TOUCH(page);
}

static FRAME int compare(const void *a, const void *b)
{
	leaf(next_page());
	return 0;
}

static FRAME void middle(void (*library_entry)(char *))
{
	int numbers[2] = { 0 };

	leaf(next_page());
	library_entry(next_page());
	qsort(numbers, 2, sizeof(int), compare);
}

/* With no call and no alloca, this keeps its return address where the call left it. */
static FRAME void frameless(char *page)
{
	*(volatile char *)page = 1;
}

#define CALLER_OF_LEAVES(name)           \
	static FRAME void name(void)     \
	{                                \
		frameless(next_page());  \
		syscall(SYS_getpgid, 0); \
	}

CALLER_OF_LEAVES(first_caller)
CALLER_OF_LEAVES(second_caller)

/* At its own fault, arm64's link register still points into this function. */
static FRAME void visit_leaves(void)
{
	first_caller();
	second_caller();
	TOUCH(next_page());
}

#define SPINNER(name, rounds)                                    \
	static FRAME void name(void)                             \
	{                                                        \
		volatile int *i = __builtin_alloca(sizeof(int)); \
                                                                 \
		for (*i = 0; *i < (rounds); ++*i)                \
			;                                        \
	}

SPINNER(heavy, 60000)
SPINNER(medium, 30000)
SPINNER(light, 10000)

static FRAME void spin(void)
{
	heavy();
	medium();
	light();
}

static FRAME void read_clock(void)
{
	struct timespec now;

	for (int i = 0; i < 10000; i++)
		clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

static FRAME void run_generated_code(void)
{
#ifdef __x86_64__
	/* push %rbp; mov %rsp,%rbp; movb $1,(%rdi); pop %rbp; ret */
	static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xc6, 0x07, 0x01, 0x5d, 0xc3 };
#else
	/* stp x29,x30,[sp,-16]!; mov x29,sp; strb wzr,[x0]; ldp x29,x30,[sp],16; ret */
	static const unsigned int code[] = { 0xa9bf7bfd, 0x910003fd, 0x3900001f, 0xa8c17bfd, 0xd65f03c0 };
#endif
	char *start = mmap(NULL, 1, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), path[64];

	memcpy(start, code, sizeof(code));
	__builtin___clear_cache(start, start + sizeof(code));
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "w");

	fprintf(map, "%lx 4 replaced\n%lx %zx %s\n", (long)start, (long)start, sizeof(code), getenv("JIT_NAME"));
	fclose(map);
	printf("%d\n", getpid());
	((void (*)(char *))start)(next_page());
}

int main(int argc, char **argv)
{
	if (strcmp(argv[1], "faults") == 0) {
		middle((void (*)(char *))dlsym(dlopen(argv[2], RTLD_NOW), "library_entry"));
	} else if (strcmp(argv[1], "leaves") == 0) {
		visit_leaves();
	} else if (strcmp(argv[1], "names") == 0) {
		in_cxx(next_page());
		in_rust(next_page());
		in_new_rust(next_page());
	} else if (strcmp(argv[1], "jit") == 0) {
		run_generated_code();
	} else {
		for (clock_t end = clock() + atol(argv[2]) * (CLOCKS_PER_SEC / 1000); clock() < end;)
			strcmp(argv[1], "spin") == 0 ? spin() : read_clock();
	}
	return 0;
}

#endif
