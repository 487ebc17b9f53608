/* Makes calls with known arguments, for user probes: user_calls [LIBRARY | --wait]. */
/* build: -O2 -fomit-frame-pointer -freorder-blocks-and-partition */
/* build user_calls_plain: -O0 -no-pie */
/* build libuser_calls: -O2 -shared -fPIC -DLIBRARY */
#define _SDT_HAS_SEMAPHORES 1
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <unistd.h>

#ifdef __clang__
#define WHOLE __attribute__((noinline))
#else
#define WHOLE __attribute__((noipa))
#endif

#ifdef LIBRARY

int in_library(int number)
{
	return -number;
}

#else

struct node {
	char tag;
	int low : 5;
	unsigned int high : 12;
	struct {
		short depth;
	} inner;
	union {
		long weight;
	};
	int slots[4];
	struct node *next;
};

static volatile long sink;
int generation = 41;
short table[4] = { -1, -2, -3, -4 };

__attribute__((section(".probes"))) unsigned short shop_guarded_semaphore, shop_sale_semaphore, shop_forms_semaphore;

WHOLE long eight(int a, long b, unsigned char c, short d, const char *e, long f, long g, int h)
{
	return a + b + c + d + e[0] + f + g + h;
}

WHOLE int visit(double scale, struct node *node, int round)
{
	int doubled = round * 2;

	sink = (long)scale + doubled;
	sink = doubled + node->tag; /* the probed line */
	return -round;
}

/* Every caller passes the same factor, so the optimiser makes a clone without it. */
static __attribute__((noinline)) void scaled(int factor, int value)
{
	sink = (long)factor * value;
}

static inline __attribute__((always_inline)) void partly_inlined(long value)
{
	sink = value;
}

static void (*volatile by_pointer)(long) = partly_inlined;

static __attribute__((noinline, cold)) void complain(int value)
{
	sink = value;
}

WHOLE void has_cold_part(int value)
{
	if (value == 1) {
		complain(value);
		complain(value + 1);
	}
	sink = value;
}

WHOLE void never_called(void)
{
	sink = 1;
}

static void (*choose(void))(void)
{
	return never_called;
}

void chosen(void) __attribute__((ifunc("choose")));

static WHOLE void sell(int i)
{
	DTRACE_PROBE3(shop, sale, -i, (unsigned char)(250 + i), "apple");
	if (i == 2)
		DTRACE_PROBE3(shop, sale, 1L << 40, 7, "pear");
	DTRACE_PROBE3(shop, forms, generation, table[i], table[3]);
	if (shop_guarded_semaphore)
		DTRACE_PROBE1(shop, guarded, i);
}

static WHOLE void call_all(int rounds)
{
	char text[] = "text";
	struct node last = { .weight = -5000000000, .slots = { 1, 2, -3, 4 } };
	struct node first = { .tag = 'x', .low = -3, .high = 4000, .inner.depth = -7, .next = &last };

	for (int i = 0; i < 3; i++) {
		sink = eight(-i, 1L << 40, 200, -300, text, 6, -7, -8 - i);
		visit(1.5, i == 2 ? &last : &first, i + 10);
		scaled(7, i + rounds);
		has_cold_part(i);
		sell(i);
	}
	for (long i = 0; i < rounds; i++) {
		partly_inlined(i * 3);
		by_pointer(100 + i);
	}
}

int main(int argc, char **argv)
{
	volatile int rounds = 10;

	if (argc > 1 && strcmp(argv[1], "--wait") == 0) {
		puts("ready");
		fflush(stdout);
		getchar();
	} else if (argc > 1) {
		int (*in_library)(int) = (int (*)(int))dlsym(dlopen(argv[1], RTLD_NOW), "in_library");

		in_library(5);
	}
	call_all(rounds);
	return 0;
}

#endif
