/*
 * The busiest files: bytes read and written, and the reads that missed the page cache.
 *
 * Instead of: filetop cachestat cachetop
 */
#include <vmlinux.h>
#include <probelet.h>

#define S_IFMT 0170000
#define S_IFREG 0100000

struct file_user {
	char comm[16];
	char name[64];
	u64 inode;
};

HASH(_fetched_before, int, u64, 65536);
STATS(reads, struct file_user, 16384);
STATS(writes, struct file_user, 16384);
STATS(cache_misses, struct file_user, 16384);

static struct file *file_of(int fd)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct file *file = NULL;

	bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(task, files, fdt, fd) + fd);
	return file;
}

/* Fills @user, unless @fd is no regular file. */
static bool describe(int fd, struct file_user *user)
{
	struct file *file = file_of(fd);

	if ((BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) != S_IFREG)
		return false;
	bpf_get_current_comm(user->comm, sizeof(user->comm));
	read_kernel_str(user->name, BPF_CORE_READ(file, f_path.dentry, d_name.name));
	user->inode = BPF_CORE_READ(file, f_inode, i_ino);
	return true;
}

/* The kernel counts what each thread has had fetched from storage. A read that raises the count has missed. */
static u64 fetched_so_far(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return BPF_CORE_READ(task, ioac.read_bytes);
}

SYSCALL_ENTER("read, readv, pread*")
{
	map_put(_fetched_before, current_tid(), fetched_so_far());
}

SYSCALL_EXIT("read, readv, pread*", long result, int fd)
{
	as_size fetched = fetched_so_far() - map_get(_fetched_before, current_tid());
	bool saw_entry = map_delete(_fetched_before, current_tid());
	struct file_user user = {};

	if (!saw_entry || result < 0 || !describe(fd, &user))
		return;
	stats_add(reads, user, (as_size)result);
	if (fetched)
		stats_add(cache_misses, user, fetched);
}

SYSCALL_EXIT("write, writev, pwrite*", long result, int fd)
{
	struct file_user user = {};

	if (result >= 0 && describe(fd, &user))
		stats_add(writes, user, (as_size)result);
}
