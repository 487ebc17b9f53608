/*
 * Functions whose first instructions decide whether a probe can move. Each is called with (10 + i, 20 + i, ...) for i
 * from 0 to 2, and some are also entered further in. Prints each one's name, and the offsets of the
 * breakpoints among its first eight bytes.
 */
/* build: -O1 */
/* build heads_fixed: -O1 -no-pie -fno-pie -DFIXED */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __x86_64__

#define BREAKPOINT 0xcc
#define FUNCTION(name, code)                                                                                    \
	asm(".text; .p2align 4; .globl " #name "; .type " #name ", @function; " #name ": .cfi_startproc\n" code \
	    "\n.cfi_endproc; .size " #name ", . - " #name);                                                     \
	long name(long, long, long, long, long, long, long)
#define REST "push %rbx; .cfi_adjust_cfa_offset 8; pop %rbx; .cfi_adjust_cfa_offset -8; mov %rsi, %rax; ret"
#define FAR_AWAY asm(".text; .fill 300, 1, 0x90")

FUNCTION(head_plain, "endbr64;" REST);
FUNCTION(head_compares, "endbr64; test %rdi, %rdi; je 1f; 1:" REST);
FUNCTION(head_overwrites, "endbr64; xor %edi, %edi;" REST);
FUNCTION(head_lowers,
	 "sub $8, %rsp; .cfi_adjust_cfa_offset 8; call helper; add $8, %rsp; .cfi_adjust_cfa_offset -8; ret");
FUNCTION(head_loops_to_entry, "1: endbr64; test %rdx, %rdx; je 2f; dec %rdx; jmp 1b; 2:" REST);
FUNCTION(head_ends_in_tail_call, "endbr64; jmp helper");
FUNCTION(helper, "endbr64;" REST);
FUNCTION(head_faults, "endbr64; mov (%rdi), %rax;" REST);
FUNCTION(head_loops_inside, "endbr64; 1: test %rdx, %rdx; je 2f; dec %rdx; jmp 1b; 2:" REST);
FUNCTION(head_switches, "endbr64; 1: test %rdx, %rdx; je 2f; dec %rdx; lea 3f(%rip), %rcx; movslq (%rcx), %rax;"
			"add %rcx, %rax; jmp *%rax; 2:" REST "; .section .rodata; 3: .long 1b - 3b; .text");
FUNCTION(head_entered_nearby, "endbr64; .Lnearby:" REST);
FUNCTION(enter_nearby, "jmp .Lnearby");
FUNCTION(head_entered_from_afar, "endbr64; .Lafar:" REST);
FUNCTION(head_entered_by_pointer, "endbr64; .Lpointed:" REST "; .data; .p2align 3; .Lpointer: .quad .Lpointed; .text");
FUNCTION(head_entered_by_address, "endbr64; .Laddressed:" REST);
FAR_AWAY;
FUNCTION(enter_from_afar, "jmp .Lafar");
FUNCTION(enter_by_pointer, "jmp *.Lpointer(%rip)");
#ifdef FIXED
FUNCTION(enter_by_address, "mov $.Laddressed, %eax; jmp *%rax");
#else
FUNCTION(enter_by_address, "lea .Laddressed(%rip), %rax; jmp *%rax");
#endif

#define ROW(name)           \
	{                   \
#name, name \
	}

static const struct {
	const char *name;
	long (*call)(long, long, long, long, long, long, long);
} functions[] = {
	ROW(head_plain),
	ROW(head_compares),
	ROW(head_overwrites),
	ROW(head_lowers),
	ROW(head_loops_to_entry),
	ROW(head_ends_in_tail_call),
	ROW(head_faults),
	ROW(head_loops_inside),
	ROW(head_switches),
	ROW(head_entered_nearby),
	ROW(head_entered_from_afar),
	ROW(head_entered_by_pointer),
	ROW(head_entered_by_address),
	ROW(enter_nearby),
	ROW(enter_from_afar),
	ROW(enter_by_pointer),
	ROW(enter_by_address),
};

static sigjmp_buf after_fault;

static void leave_fault(int number)
{
	siglongjmp(after_fault, 1);
}

static void call(size_t index, long i)
{
	if (!sigsetjmp(after_fault, 1) && functions[index].call(10 + i, 20 + i, 2, 0, 0, 0, 70 + i) != 20 + i)
		abort();
}

int main(void)
{
	signal(SIGSEGV, leave_fault);
	for (size_t index = 0; index < sizeof(functions) / sizeof(*functions); index++) {
		const volatile unsigned char *code = (const void *)functions[index].call;

		for (long i = 0; i < 3; i++)
			call(index, i);
		fprintf(stderr, "breakpoints %s", functions[index].name);
		for (int offset = 0; offset < 8; offset++)
			if (code[offset] == BREAKPOINT)
				fprintf(stderr, " %d", offset);
		fprintf(stderr, "\n");
	}
	return 0;
}

#else

int main(void)
{
	return 0;
}

#endif
