/* Page faults, by the stack that caused them. */
#include <probelet.h>

COUNTS(faults, as_stack);

#ifdef __TARGET_ARCH_x86
TRACEPOINT(exceptions, page_fault_user)
#else
KPROBE(handle_mm_fault)
#endif
{
	count_add(faults, user_stack(), 1);
}
