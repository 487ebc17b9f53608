/* build: -O2 */
/* Functions whose machine code ends in different ways. Each is called six times. */
#include <string.h>

#define APART __attribute__((noinline, used))

static volatile long sink;

/* Each of these gets a number, and returns one more. */
APART long plain(long number)
{
	sink = number;
	return number + 1;
}

APART long jumps_directly(long number)
{
	sink = 0;
	return plain(number);
}

long (*volatile plain_pointer)(long) = plain;

APART long jumps_through_pointer(long number)
{
	return plain_pointer(number);
}

char text[] = "123456789";

APART long jumps_to_library(long number)
{
	return (long)strlen(text + sizeof(text) - 2 - number);
}

APART long switches(long number)
{
	switch (number) {
	case 0:
		return sink = 1;
	case 1:
		sink += 2;
		return 2;
	case 2:
		sink *= 3;
		return 3;
	case 3:
		sink ^= 4;
		return 4;
	case 4:
		sink -= 5;
		return 5;
	case 5:
		sink |= 6;
		return 6;
	}
	return 0;
}

/* Two shapes that compilers make only sometimes: a loop back to the first instruction, and nothing but a return. */
long loops(long turns, long result);
void only_returns(void);
#ifdef __x86_64__
#define LOOPS "dec %rdi\n jns loops\n mov %rsi, %rax\n ret\n"
#else
#define LOOPS "subs x0, x0, #1\n b.pl loops\n mov x0, x1\n ret\n"
#endif
#define FUNCTION(name, code) \
	".text\n.globl " name "\n.type " name ", %function\n" name ":\n" code ".size " name ", . - " name "\n"
asm(FUNCTION("loops", LOOPS) FUNCTION("only_returns", "ret\n"));

int main(void)
{
	for (volatile long i = 0; i < 6; i++) {
		sink = jumps_directly(i);
		sink = plain(100);
		sink = jumps_through_pointer(i);
		sink = jumps_to_library(i);
		sink = switches(i);
		sink = loops(i, i + 1);
		only_returns();
	}
	return 0;
}
