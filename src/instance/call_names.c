#include "instance/call_names.h"

#include "syscall/table.h"

struct pl_call_names *pl_call_names_new(void)
{
	struct pl_call_names *table = g_new0(struct pl_call_names, 1);

	for (int is_compat = 0; is_compat < 2; is_compat++) {
		for (int number = 0; number < PL_SYSCALL_SLOTS; number++) {
			const struct pl_syscall *call =
				pl_syscall_by_number(is_compat ? PL_ABI_COMPAT : PL_ABI_NATIVE, number);

			g_strlcpy(table->names[is_compat][number], call ? call->name : "unknown", PL_CALL_NAME_SIZE);
		}
	}
	return table;
}
