#include <elf.h>

#include "arch/arch.h"
#include "arch/instruction.h"
#include "arch/operand.h"

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define JUMP_OPCODE 0xe9
#define JUMP_SIZE 5
#define THREAD_SEGMENT "%fs:"
#define TS_COMPAT 0x2

static bool is_only_jump(const u8 *code, size_t size, s64 *distance)
{
	size_t start = size >= strlen(ENDBR64) && memcmp(code, ENDBR64, strlen(ENDBR64)) == 0 ? strlen(ENDBR64) : 0;
	s32 relative;

	if (size != start + JUMP_SIZE || code[start] != JUMP_OPCODE)
		return false;
	memcpy(&relative, code + start + 1, sizeof(relative));
	*distance = relative;
	return true;
}

static bool take_symbol(struct pl_operand_parser *parser, s64 *address)
{
	const char *name = parser->text;
	size_t length = strcspn(name, "+-(");

	parser->text += length;
	return parser->find_symbol(parser->data, name, length, address);
}

/* What stands before the parenthesis: "8", "-16", "table" or "16+table". */
static bool parse_displacement(struct pl_operand_parser *parser)
{
	while (*parser->text && *parser->text != '(') {
		s64 term;

		pl_operand_take_character(parser, '+');
		if (!pl_operand_take_number(parser, &term) && !take_symbol(parser, &term))
			return false;
		parser->operand.displacement = (s64)((u64)parser->operand.displacement + (u64)term);
	}
	return true;
}

/* What follows the parenthesis: "%rbp)", "%rax,%rcx)", "%rax,%rcx,4)" or ",%rax,8)". */
static bool parse_address_registers(struct pl_operand_parser *parser)
{
	struct pl_operand *operand = &parser->operand;

	pl_operand_take_register(parser, &operand->base);
	if (pl_operand_take_character(parser, ',')) {
		if (!pl_operand_take_register(parser, &operand->index))
			return false;
		if (pl_operand_take_character(parser, ',') && !pl_operand_take_number(parser, &operand->scale))
			return false;
	}
	return pl_operand_take_character(parser, ')');
}

static bool take_second_byte(struct pl_operand_parser *parser)
{
	/* In the order of their DWARF numbers. */
	static const char *const names[] = { "%ah", "%dh", "%ch", "%bh" };

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		if (strcmp(parser->text, names[i]) == 0) {
			parser->text += strlen(names[i]);
			parser->operand.base = (int)i;
			parser->operand.bit_offset = 8;
			return true;
		}
	}
	return false;
}

static bool parse_operand(struct pl_operand_parser *parser)
{
	/* A thread-local variable: "%fs:counter@tpoff", and after the colon any other form of memory. */
	if (g_str_has_prefix(parser->text, THREAD_SEGMENT)) {
		parser->text += strlen(THREAD_SEGMENT);
		parser->operand.in_thread = true;
	} else if (*parser->text == '%') {
		/* A register: "%edi", or "%ah". */
		return take_second_byte(parser) || pl_operand_take_register(parser, &parser->operand.base);
	} else if (pl_operand_take_character(parser, '$')) {
		/* A constant: "$5" or "$table". */
		return *parser->text && parse_displacement(parser);
	}
	/* Memory: "8(%rbp)", "(%rax,%rcx,4)", "16+table(%rip)", "table(,%rax,8)" or "table". */
	parser->operand.is_memory = true;
	if (!*parser->text || !parse_displacement(parser))
		return false;
	if (!pl_operand_take_character(parser, '('))
		return true;
	return parse_address_registers(parser);
}

const struct pl_arch pl_arch_x86_64 = {
	.name = "x86_64",
	.display_name = "x86-64",
	.elf_machine = EM_X86_64,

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
	.registers_size = 168,
	.ip = 16,
	.sp = 7,
	.fp = 6,
	.code_address_mask = UINT64_MAX,

	.argument_count = 6,
	.arguments = { 5, 4, 1, 2, 8, 9 },
	.go_argument_count = 9,
	.go_arguments = { 0, 3, 2, 5, 4, 8, 9, 10, 11 },
	.go_float_argument_count = 15,
	.goroutine = 14,
	.result = 0,
	.second_result = 1,
	.sorts_struct_words = true,
	.stack_arguments = 8,
	.result_takes_argument = true,
	.syscalls = {
		.abi = PL_ABI_X86_64,
		.compat_abi = PL_ABI_I386,
		.number_member = "orig_ax",
		.number_offset = 120,
		.argument_offsets = { 112, 104, 96, 56, 72, 64 }, /* di, si, dx, r10, r8, r9 */
		.compat_argument_offsets = { 40, 88, 96, 104, 112, 32 }, /* bx, cx, dx, si, di, bp */
		.compat_member = "status",
		.compat_mask = TS_COMPAT,
		.prefix = "__x64_sys_",
		.compat_prefix = "__ia32_sys_",
	},

	.plt_header_size = 16,
	.plt_entry_size = 16,
	.thread_pointer_member = "fsbase",
	.ifunc_relocation = R_X86_64_IRELATIVE,
	.code = &pl_code_x86_64,
	.is_only_jump = is_only_jump,
	.parse_operand = parse_operand,

	.bpf_target = "x86",
	.multiarch = "x86_64-linux-gnu",
	.signs = {
		.symbol = "pl_built_for_x86",
		.type_names = { "orig_ax", "orig_rax" },
		.offsets = { { 64, 112 }, { 128, 128 }, { 152, 152 } }, /* the arguments and the result; ip; sp */
	},
};
