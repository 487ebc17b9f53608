#include "arch/instruction.h"

#include <capstone/capstone.h>

#include "arch/arch.h"

struct pl_decoder {
	csh handle;
	cs_insn *decoded;
	bool is_known; /* Capstone knew the last instruction, and @decoded has it */
};

struct pl_decoder *pl_decoder_new(void)
{
	struct pl_decoder *decoder = g_new0(struct pl_decoder, 1);

	if (cs_open(pl_machine.code->capstone_arch, pl_machine.code->capstone_mode, &decoder->handle) != CS_ERR_OK)
		g_error("Capstone was built without %s", pl_machine.display_name);
	cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
	decoder->decoded = cs_malloc(decoder->handle);
	return decoder;
}

void pl_decoder_free(struct pl_decoder *decoder)
{
	cs_free(decoder->decoded, 1);
	cs_close(&decoder->handle);
	g_free(decoder);
}

bool pl_decode(struct pl_decoder *decoder, const u8 *code, size_t size, u64 address, struct pl_instruction *instruction)
{
	const struct pl_arch_code *arch = pl_machine.code;

	*instruction = (struct pl_instruction){ 0 };
	decoder->is_known = cs_disasm_iter(decoder->handle, &code, &size, &address, decoder->decoded);
	if (!decoder->is_known)
		return arch->describe_unknown && arch->describe_unknown(code, size, instruction);
	instruction->size = decoder->decoded->size;
	arch->describe(decoder->decoded, instruction);
	return true;
}

bool pl_decoded_only_computes(const struct pl_decoder *decoder, u64 *changed)
{
	const struct pl_arch_code *arch = pl_machine.code;

	return decoder->is_known && arch->only_computes && arch->only_computes(decoder->decoded, changed);
}
