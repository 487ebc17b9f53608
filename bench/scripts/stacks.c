#include <probelet.h>

COUNTS(calls, as_stack);

SYSCALL_ENTER(getpgid)
{
	count_add(calls, user_stack(), 1);
}
