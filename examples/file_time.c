/*
 * File reads, writes and fsyncs: each slow one, and the latency by file system.
 *
 * Instead of: fileslower ext4slower xfsslower btrfsslower f2fsslower nfsslower zfsslower fsslower
 * Instead of: ext4dist xfsdist btrfsdist nfsdist zfsdist fsdist vfsstat vfscount
 */
#include <vmlinux.h>
#include <probelet.h>
#include <errno.h>

PARAM(u64, min_ms, 10, "Show calls that took at least this many milliseconds");

#define S_IFMT 0170000
#define S_IFREG 0100000

static struct file *file_of(int fd)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct file *file = NULL;

	bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(task, files, fdt, fd) + fd);
	return file;
}

SYSCALL_TIME("read, readv, pread*, write, writev, pwrite*, fsync, fdatasync", int fd)
{
	struct file *file = file_of(fd);

	/* Pipes, sockets and terminals are slow because they wait for someone else. */
	if (args->result == -EBADF || (BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) != S_IFREG)
		return;

	as_syscall call = current_syscall();
	const char *file_system = BPF_CORE_READ(file, f_inode, i_sb, s_type, name);
	const char *name = (const char *)BPF_CORE_READ(file, f_path.dentry, d_name.name);

	hist_by(args->took, file_system, call);
	if (args->took >= min_ms * 1000000)
		show(call, args->took, args->result, file_system, name);
}
