/*
 * Files deleted, and how long each lived if it was created during the run.
 *
 * Instead of: filelife filegone
 */
#include <vmlinux.h>
#include <probelet.h>

#define FMODE_CREATED 0x100000

/* A file system reuses an inode's number, but with another generation. */
struct identity {
	u64 number;
	u32 generation;
	u32 device;
};

HASH(_created, struct identity, u64, 262144);

static struct file *file_of(int fd)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct file *file = NULL;

	bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(task, files, fdt, fd) + fd);
	return file;
}

static __always_inline struct identity identity_of(struct inode *inode)
{
	return (struct identity){ BPF_CORE_READ(inode, i_ino), BPF_CORE_READ(inode, i_generation),
				  BPF_CORE_READ(inode, i_sb, s_dev) };
}

SYSCALL_EXIT("open, openat, openat2, creat", int fd)
{
	struct file *file = file_of(fd);

	if (fd >= 0 && BPF_CORE_READ(file, f_mode) & FMODE_CREATED)
		map_put(_created, identity_of(BPF_CORE_READ(file, f_inode)), bpf_ktime_get_ns());
}

/* The kernel calls this once a name is gone. The target's files are shown whoever deletes them. */
ANY_TASK KPROBE(d_delete, struct dentry *dentry)
{
	struct identity file = identity_of(BPF_CORE_READ(dentry, d_inode));
	u64 created = map_get(_created, file);
	as_duration lived = created ? bpf_ktime_get_ns() - created : 0;
	const char *name = (const char *)BPF_CORE_READ(dentry, d_name.name);

	if (created || is_target((u32)bpf_get_current_pid_tgid()))
		show(lived, name);
	map_delete(_created, file);
}
