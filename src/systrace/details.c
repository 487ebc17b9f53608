#include "systrace/details.h"

const struct pl_constants *pl_operations_of(const struct pl_syscall *call, unsigned int *slot)
{
	for (*slot = 0; *slot < PL_SYSCALL_ARGS && call->args[*slot].name; ++*slot) {
		const struct pl_syscall_arg *arg = &call->args[*slot];

		if (arg->detail && arg->detail->is_operation)
			return arg->detail->form ? arg->detail->form->constants : &pl_arg_constants[arg->kind];
	}
	return NULL;
}

void pl_details_of_operation(struct pl_details *details, const struct pl_syscall *call,
			     const struct pl_constant *operation)
{
	unsigned int operation_slot;

	for (unsigned int slot = 0; slot < PL_SYSCALL_ARGS; slot++)
		details->of[slot] = call->args[slot].detail;
	details->of[PL_TRACE_RESULT_SLOT] = NULL;
	details->ignored = 0;
	if (!operation)
		return;
	pl_operations_of(call, &operation_slot);
	if (operation->ignores_rest)
		details->ignored = (1 << PL_SYSCALL_ARGS) - (2 << operation_slot);
	for (const struct pl_detail *detail = operation->details; detail && detail->slot; detail++) {
		details->of[detail->slot] = detail;
		details->ignored &= ~(1 << detail->slot);
	}
}

void pl_details_of_call(struct pl_details *details, const struct pl_syscall *call, const u64 *args)
{
	unsigned int slot;
	const struct pl_constants *operations = args ? pl_operations_of(call, &slot) : NULL;

	pl_details_of_operation(
		details, call, operations ? pl_constant_find(operations->values, args[slot] & operations->mask) : NULL);
	for (slot = 0; args && slot < PL_SYSCALL_ARGS; slot++) {
		const struct pl_detail *detail = details->of[slot];

		if (detail && detail->if_bits && !(args[detail->if_slot] & detail->if_bits))
			details->ignored |= 1 << slot;
	}
}

const struct pl_form *pl_socket_options_at(u32 level)
{
	return pl_constant_form(pl_arg_constants[PL_ARG_SOCKET_LEVEL].values, level);
}
