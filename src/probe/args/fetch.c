#include "probe/args/fetch.h"

#include "arch/arch.h"

static void add_constant(struct pl_asm *code, u8 reg, s64 value)
{
	if (!value)
		return;
	pl_asm_set(code, BPF_REG_4, value);
	pl_asm_alu(code, BPF_ADD, reg, BPF_REG_4);
}

static void load_start(struct pl_asm *code, u8 saved, const struct pl_location *location)
{
	if (location->base == PL_NO_REGISTER)
		pl_asm_set(code, BPF_REG_3, 0);
	else
		pl_asm_load(code, 8, BPF_REG_3, saved, (s16)location->base);
	if (location->index != PL_NO_REGISTER) {
		pl_asm_load(code, 8, BPF_REG_4, saved, (s16)location->index);
		pl_asm_alu_imm(code, BPF_MUL, BPF_REG_4, location->scale);
		pl_asm_alu(code, BPF_ADD, BPF_REG_3, BPF_REG_4);
	}
	add_constant(code, BPF_REG_3, location->addend);
}

static void read_thread_pointer(struct pl_asm *code, const struct pl_location *location, s16 slot)
{
	pl_asm_helper(code, BPF_FUNC_get_current_task);
	pl_asm_address(code, BPF_REG_3, BPF_REG_0, (s32)location->thread_pointer);
	pl_asm_address(code, BPF_REG_1, PL_FP, slot);
	pl_asm_set(code, BPF_REG_2, 8);
	pl_asm_helper(code, BPF_FUNC_probe_read_kernel);
}

void pl_fetch_location(struct pl_asm *code, u8 saved, const struct pl_location *location, s16 slot, pl_label failed)
{
	if (location->in_thread)
		read_thread_pointer(code, location, slot);
	load_start(code, saved, location);
	if (location->in_thread) {
		pl_asm_load(code, 8, BPF_REG_4, PL_FP, slot);
		pl_asm_alu(code, BPF_ADD, BPF_REG_3, BPF_REG_4);
	}
	for (u32 i = 0; i < location->read_count; i++) {
		bool is_kernel = location->kernel_reads >> i & 1;

		add_constant(code, BPF_REG_3, location->offsets[i]);
		if (pl_machine.has_pointer_tags)
			pl_asm_untag(code, BPF_REG_3);
		pl_asm_store_imm(code, 8, PL_FP, slot, 0);
		pl_asm_address(code, BPF_REG_1, PL_FP, slot);
		pl_asm_set(code, BPF_REG_2, i + 1 == location->read_count ? location->size : 8);
		pl_asm_helper(code, is_kernel ? BPF_FUNC_probe_read_kernel : BPF_FUNC_probe_read_user);
		pl_asm_jump_imm(code, BPF_JNE, BPF_REG_0, 0, failed);
		pl_asm_load(code, 8, BPF_REG_3, PL_FP, slot);
	}
	add_constant(code, BPF_REG_3, location->final_addend);
	if (location->bit_offset)
		pl_asm_alu_imm(code, BPF_RSH, BPF_REG_3, location->bit_offset);
	pl_asm_extend(code, BPF_REG_3, location->bit_size, location->is_signed);
	pl_asm_store(code, 8, PL_FP, slot, BPF_REG_3);
}

void pl_fetch_arguments_to(const struct pl_site *site, struct pl_asm *code, const struct pl_fetch_context *context,
			   const struct pl_location *locations, u32 count, s16 slot)
{
	for (u32 i = 0; i < count; i++) {
		s16 own = (s16)(slot + 8 * i);

		if (!(site->probe->used_arguments >> i & 1))
			continue;
		if (locations[i].read_count && !*context->unreadable)
			*context->unreadable = pl_asm_label(code);
		pl_fetch_location(code, BPF_REG_6, &locations[i], own, *context->unreadable);
	}
	pl_site_pass_arguments(code, slot);
}

void pl_fetch_arguments(const struct pl_site *site, struct pl_asm *code, const struct pl_fetch_context *context,
			const struct pl_location *locations, u32 count)
{
	pl_fetch_arguments_to(site, code, context, locations, count, pl_asm_alloc(code, 8 * count));
}
