/*
 * The source of the objects in this directory, which every later release must run. They are never built again.
 *
 *	release_0.1.o	probelet 0.1 on Debian 12: clang 14 and libbpf 1.1
 *	clang_21.o	clang 21 and libbpf 1.7
 */
#include <probelet.h>

struct task_struct {
	int pid;
	int tgid;
} __attribute__((preserve_access_index));

PARAM(long, bonus, 0, "Added to each price");

EVENT(sale) {
	long price;
	bool is_leader;
};

EVENT(visit) {
	int result;
};

USDT("./app", shop, sale, long price)
{
	struct task_struct *task = bpf_get_current_task_btf();

	emit(sale, .price = price + bonus, .is_leader = task->pid == task->tgid);
}

SEC("uretprobe/./app:visit") int leave(struct pt_regs *ctx)
{
	emit(visit, .result = PT_REGS_RC(ctx));
	return 0;
}
