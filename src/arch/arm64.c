#include <elf.h>

#include "arch/arch.h"
#include "arch/instruction.h"
#include "arch/operand.h"

#define TIF_32BIT (1 << 22)
#define MAX_INDEX_SHIFT 4

/* DWARF, perf and struct pt_regs all number x0 to x30 alike. */
#define X(n)                                      \
	{                                         \
		" x" #n " w" #n " ", 8 * (n), (n) \
	}

/* What follows an index register's comma: "lsl 3" or "lsl #3". */
static bool parse_shift(struct pl_operand_parser *parser)
{
	s64 bits;

	parser->text += strspn(parser->text, " ");
	if (!g_str_has_prefix(parser->text, "lsl"))
		return false;
	parser->text += strlen("lsl");
	pl_operand_take_character(parser, '#');
	if (!pl_operand_take_number(parser, &bits) || bits < 0 || bits > MAX_INDEX_SHIFT)
		return false;
	parser->operand.scale = 1 << bits;
	return true;
}

/* What follows the bracket: "sp]", "sp, 16]", "sp, #16]", "x0, x1]" or "x0, x1, lsl 3]". */
static bool parse_memory(struct pl_operand_parser *parser)
{
	struct pl_operand *operand = &parser->operand;

	operand->is_memory = true;
	if (!pl_operand_take_register(parser, &operand->base))
		return false;
	if (pl_operand_take_character(parser, ',') && !pl_operand_take_register(parser, &operand->index)) {
		pl_operand_take_character(parser, '#');
		if (!pl_operand_take_number(parser, &operand->displacement))
			return false;
	}
	if (operand->index != PL_NO_OPERAND_REGISTER && pl_operand_take_character(parser, ',') && !parse_shift(parser))
		return false;
	return pl_operand_take_character(parser, ']');
}

static bool parse_operand(struct pl_operand_parser *parser)
{
	/* Memory: "[sp, 16]". */
	if (pl_operand_take_character(parser, '['))
		return parse_memory(parser);
	/* A register: "x0". */
	if (pl_operand_take_register(parser, &parser->operand.base))
		return true;
	/* A constant: "5", "$5", or the register that is always 0. */
	if (strcmp(parser->text, "xzr") == 0 || strcmp(parser->text, "wzr") == 0)
		parser->text = "0";
	pl_operand_take_character(parser, '$');
	return pl_operand_take_number(parser, &parser->operand.displacement);
}

const struct pl_arch pl_arch_arm64 = {
	.name = "aarch64",
	.display_name = "arm64",
	.elf_machine = EM_AARCH64,

	.register_count = 33,
	.registers = {
		X(0), X(1), X(2), X(3), X(4), X(5), X(6), X(7), X(8), X(9), X(10),
		X(11), X(12), X(13), X(14), X(15), X(16), X(17), X(18), X(19), X(20),
		X(21), X(22), X(23), X(24), X(25), X(26), X(27), X(28), X(29), X(30),
		{ " sp ", 248, 31 },
		{ " pc ", 256, 32 },
	},
	.registers_size = 280,
	.ip = 32,
	.sp = 31,
	.fp = 29,
	.has_link_register = true,
	.link_register = 30,
	.signal_return = "__kernel_rt_sigreturn",
	.signal_registers = 312,
	.code_address_mask = (UINT64_C(1) << 48) - 1,
	.has_pointer_tags = true,

	.argument_count = 8,
	.arguments = { 0, 1, 2, 3, 4, 5, 6, 7 },
	.go_argument_count = 16,
	.go_arguments = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 },
	.go_float_argument_count = 16,
	.goroutine = 28,
	.result = 0,
	.second_result = 1,
	.stack_arguments = 0,
	.result_takes_argument = false,
	.syscalls = {
		.abi = PL_ABI_ARM64,
		.compat_abi = PL_ABI_ARM,
		.number_member = "syscallno",
		.number_offset = 280,
		.argument_offsets = { 272, 8, 16, 24, 32, 40 }, /* orig_x0, x1 to x5 */
		.compat_argument_offsets = { 272, 8, 16, 24, 32, 40 },
		.compat_member = "flags",
		.compat_mask = TIF_32BIT,
		.prefix = "__arm64_sys_",
	},

	.plt_header_size = 32,
	.plt_entry_size = 16,
	.thread_pointer_member = "uw", /* which starts with it */
	.ifunc_relocation = R_AARCH64_IRELATIVE,
	.code = &pl_code_arm64,
	.parse_operand = parse_operand,

	.bpf_target = "arm64",
	.multiarch = "aarch64-linux-gnu",
	.signs = {
		.symbol = "pl_built_for_arm64",
		.type_names = { "user_pt_regs", "orig_x0" },
		.offsets = { { 0, 24 }, { 40, 56 }, { 232, 256 } }, /* arguments, but for x86-64's bp; x29 to pc */
	},
};
