#include "symbols/registers.h"

#include <elf.h>

#if defined(__x86_64__)

const struct pl_machine pl_machine = {
	.elf_machine = EM_X86_64,
	.name = "x86_64",
	.register_count = 17,
	.registers = {
		{ " rax eax ax al ", 80, 0 },
		{ " rdx edx dx dl ", 96, 3 },
		{ " rcx ecx cx cl ", 88, 2 },
		{ " rbx ebx bx bl ", 40, 1 },
		{ " rsi esi si sil ", 104, 4 },
		{ " rdi edi di dil ", 112, 5 },
		{ " rbp ebp bp bpl ", 32, 6 },
		{ " rsp esp sp spl ", 152, 7 },
		{ " r8 r8d r8w r8b ", 72, 16 },
		{ " r9 r9d r9w r9b ", 64, 17 },
		{ " r10 r10d r10w r10b ", 56, 18 },
		{ " r11 r11d r11w r11b ", 48, 19 },
		{ " r12 r12d r12w r12b ", 24, 20 },
		{ " r13 r13d r13w r13b ", 16, 21 },
		{ " r14 r14d r14w r14b ", 8, 22 },
		{ " r15 r15d r15w r15b ", 0, 23 },
		{ " rip ", 128, 8 },
	},
	.ip = 16,
	.sp = 7,
	.fp = 6,
	.argument_count = 6,
	.arguments = { 5, 4, 1, 2, 8, 9 },
	.go_argument_count = 9,
	.go_arguments = { 0, 3, 2, 5, 4, 8, 9, 10, 11 },
	.result = 0,
	.stack_arguments = 8,
	.result_takes_argument = true,
	.code_address_mask = UINT64_MAX,
};

#elif defined(__aarch64__)

#define X(n)                                      \
	{                                         \
		" x" #n " w" #n " ", 8 * (n), (n) \
	}

const struct pl_machine pl_machine = {
	.elf_machine = EM_AARCH64,
	.name = "aarch64",
	.register_count = 33,
	.registers = {
		X(0), X(1), X(2), X(3), X(4), X(5), X(6), X(7), X(8), X(9), X(10),
		X(11), X(12), X(13), X(14), X(15), X(16), X(17), X(18), X(19), X(20),
		X(21), X(22), X(23), X(24), X(25), X(26), X(27), X(28), X(29), X(30),
		{ " sp ", 248, 31 },
		{ " pc ", 256, 32 },
	},
	.ip = 32,
	.sp = 31,
	.fp = 29,
	.argument_count = 8,
	.arguments = { 0, 1, 2, 3, 4, 5, 6, 7 },
	.go_argument_count = 16,
	.go_arguments = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 },
	.result = 0,
	.stack_arguments = 0,
	.result_takes_argument = false,
	.code_address_mask = PL_ARM64_CODE_ADDRESS_MASK,
	.link_register_mask = UINT64_C(1) << PL_ARM64_LINK_REGISTER,
	.has_pointer_tags = true,
};

#endif

int pl_register_by_name(const char *name, size_t length)
{
	g_autofree char *word = g_strdup_printf(" %.*s ", (int)length, name);

	for (u32 i = 0; i < pl_machine.register_count; i++)
		if (strstr(pl_machine.registers[i].names, word))
			return (int)i;
	return -1;
}

u64 pl_register_mask(void)
{
	u64 mask = 0;

	for (u32 i = 0; i < pl_machine.register_count; i++)
		mask |= UINT64_C(1) << pl_machine.registers[i].perf_index;
	return mask;
}
