/* Where a process asks for address space: bytes from mmap(), mremap() and brk(), by stack. */
#include <vmlinux.h>
#include <probelet.h>

struct growth {
	as_syscall call;
	as_stack stack;
};

HASH(_old_break, int, u64, 16384);
STATS(bytes, struct growth);

static void grew(as_size size)
{
	struct growth growth = { current_syscall(), user_stack() };

	stats_add(bytes, growth, size);
}

/* An address may look negative, but is never as close to 0 as an error. */
static bool is_error(long result)
{
	return result < 0 && result > -4096;
}

SYSCALL_EXIT("mmap, mmap2", long result, void *address, u64 size)
{
	if (!is_error(result))
		grew(size);
}

SYSCALL_EXIT(mremap, long result, void *address, u64 old_size, u64 new_size)
{
	if (!is_error(result) && new_size > old_size)
		grew(new_size - old_size);
}

SYSCALL_ENTER(brk)
{
	struct task_struct *task = bpf_get_current_task_btf();

	map_put(_old_break, current_tid(), BPF_CORE_READ(task, mm, brk));
}

SYSCALL_EXIT(brk, u64 new_break)
{
	u64 old_break = map_get(_old_break, current_tid());

	if (map_delete(_old_break, current_tid()) && new_break > old_break)
		grew(new_break - old_break);
}
