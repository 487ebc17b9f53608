#include <vmlinux.h>
#include <probelet.h>

EVENT(call) {
	int parent;
};

SYSCALL_ENTER(getpgid)
{
	emit(call, .parent = bpf_get_current_task_btf()->real_parent->tgid);
}
