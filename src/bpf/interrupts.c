#include "bpf/interrupts.h"

#include <bpf/btf.h>

#include "base/fd.h"
#include "bpf/program.h"
#include "kernel/btf_member.h"

/* The lowest bit of the soft interrupts' byte, and all that counts hard ones and NMIs above it. */
#define IN_INTERRUPT 0x7fff0100

void pl_code_in_interrupt(struct pl_asm *code, const struct pl_preempt_count *count)
{
	if (count->variable) {
		pl_asm_raw(code, PL_LOAD_IMM64, BPF_REG_1, BPF_PSEUDO_BTF_ID, 0, (s32)count->variable);
		pl_asm_raw(code, 0, 0, 0, 0, 0);
		pl_asm_helper(code, BPF_FUNC_this_cpu_ptr);
	} else {
		pl_asm_helper(code, BPF_FUNC_get_current_task_btf);
	}
	pl_asm_load(code, 4, BPF_REG_0, BPF_REG_0, (s16)count->offset);
	pl_asm_alu_imm(code, BPF_AND, BPF_REG_0, IN_INTERRUPT);
}

static u32 find_variable(const struct btf *btf, const char *name)
{
	return MAX(btf__find_by_name_kind(btf, name, BTF_KIND_VAR), 0);
}

/* arm64 has it at the start of the task. x86-64 has a variable, which was part of pcpu_hot for some releases. */
static bool locate(const struct btf *btf, struct pl_preempt_count *count)
{
	if (pl_btf_member_offset(btf, pl_btf_struct(btf, "thread_info"), "preempt_count", &count->offset))
		return true;
	count->variable = find_variable(btf, "__preempt_count");
	if (count->variable)
		return true;
	count->variable = find_variable(btf, "pcpu_hot");
	return count->variable &&
	       pl_btf_member_offset(btf, pl_btf_struct(btf, "pcpu_hot"), "preempt_count", &count->offset);
}

struct pl_preempt_count pl_preempt_count_find(const struct btf *kernel_btf)
{
	struct pl_preempt_count count = { 0 };
	g_autoptr(pl_asm) trial = pl_asm_new("in interrupt");

	if (!locate(kernel_btf, &count))
		return count;
	pl_code_in_interrupt(trial, &count);
	pl_asm_return(trial, 0);

	pl_autofd int program = pl_program_try(&(struct pl_program_attr){ .type = BPF_PROG_TYPE_TRACEPOINT }, trial);

	count.is_known = program >= 0;
	return count;
}
