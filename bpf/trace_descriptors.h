/* What is behind a descriptor: a path, or a socket and its two ends. */
#pragma once

#include "trace_parts.h"

#define MAX_PATH_STEPS 40
#define MAX_NAME 256
#define AT_FDCWD (-100)
#define SOCKFS_MAGIC 0x534f434b
#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define AF_NETLINK 16

INLINE struct file *file_of(s32 fd)
{
	struct task_struct *task = untyped_task();
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct file *file = NULL;

	if ((u32)fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + (u32)fd);
	return file;
}

/* If @fd is a netlink socket, says so in a part, and raises the limit on the bytes of its messages. */
INLINE void notice_netlink(struct work *work, s32 fd)
{
	struct file *file = file_of(fd);
	struct socket *socket = BPF_CORE_READ(file, private_data);
	struct sock *sock = BPF_CORE_READ(socket, sk);

	/* Another kind of file has something else for its private data. */
	if (BPF_CORE_READ(sock, __sk_common.skc_family) != AF_NETLINK || BPF_CORE_READ(socket, file) != file)
		return;

	struct pl_trace_part *part = part_at(work, FRESH(work->length));

	*part = (struct pl_trace_part){ PL_TRACE_NETLINK_SLOT, 0, sizeof(struct pl_trace_netlink) };
	*(struct pl_trace_netlink *)(part + 1) =
		(struct pl_trace_netlink){ BPF_CORE_READ(sock, sk_protocol), work->limit };
	FRESH(work->length) += sizeof(*part) + sizeof(struct pl_trace_netlink);
	FRESH(work->limit) = PL_TRACE_MAX_PATH;
}

INLINE void read_unix_end(struct pl_trace_socket_end *end, struct unix_sock *sock)
{
	struct unix_address *address = BPF_CORE_READ(sock, addr);
	void *path = (void *)address + bpf_core_field_offset(struct unix_address, name) + sizeof(u16);

	/* A peer has no file before it is accepted, nor after it is closed. */
	end->id = BPF_CORE_READ((struct sock *)sock, sk_socket, file, f_inode, i_ino);
	if (!address)
		return;
	end->size = BPF_CORE_READ(address, len) - sizeof(u16);
	bpf_probe_read_kernel(end->address, at_most(FRESH(end->size), sizeof(end->address)), path);
}

INLINE void put_socket(struct work *work)
{
	struct pl_trace_socket *out = (void *)part_at(work, FRESH(work->length));
	struct file *file = work->file;
	struct socket *socket = BPF_CORE_READ(file, private_data);
	struct sock *sock = BPF_CORE_READ(socket, sk);
	struct sock_common *common = (void *)sock;

	if (!sock)
		return;
	/* A read from NULL clears its destination. */
	bpf_probe_read_kernel(out, sizeof(*out), NULL);
	FRESH(work->length) += sizeof(*out);
	out->family = BPF_CORE_READ(common, skc_family);
	out->protocol = BPF_CORE_READ(sock, sk_protocol);
	if (out->family == AF_INET || out->family == AF_INET6) {
		/* The first is cleared when the connection ends. Only it has a raw socket's protocol. */
		out->local.id = BPF_CORE_READ(common, skc_num)
					?: __builtin_bswap16(BPF_CORE_READ((struct inet_sock *)sock, inet_sport));
		out->peer.id = __builtin_bswap16(BPF_CORE_READ(common, skc_dport));
	}
	if (FRESH(out->family) == AF_INET) {
		bpf_core_read(out->local.address, 4, &common->skc_rcv_saddr);
		bpf_core_read(out->peer.address, 4, &common->skc_daddr);
	} else if (FRESH(out->family) == AF_INET6 && bpf_core_field_exists(common->skc_v6_daddr)) {
		bpf_core_read(out->local.address, 16, &common->skc_v6_rcv_saddr);
		bpf_core_read(out->peer.address, 16, &common->skc_v6_daddr);
	} else if (FRESH(out->family) == AF_UNIX && bpf_core_type_exists(struct unix_sock)) {
		read_unix_end(&out->local, (void *)sock);
		read_unix_end(&out->peer, (void *)BPF_CORE_READ((struct unix_sock *)sock, peer));
	} else if (FRESH(out->family) == AF_NETLINK && bpf_core_type_exists(struct netlink_sock)) {
		out->local.id = BPF_CORE_READ((struct netlink_sock *)sock, portid);
		out->peer.id = BPF_CORE_READ((struct netlink_sock *)sock, dst_portid);
	}
}

INLINE void put_name(struct work *work, struct dentry *dentry)
{
	long size = bpf_probe_read_kernel_str(part_at(work, FRESH(work->length)), MAX_NAME,
					      BPF_CORE_READ(dentry, d_name.name));

	if (size > 0)
		FRESH(work->length) += size;
}

/* Takes one step towards the root: over a name, or over a mount. Returns false once there. */
INLINE bool climb(struct work *work)
{
	struct dentry *dentry = FRESH(work->at.dentry);
	struct vfsmount *at = FRESH(work->at.mount);

	if (dentry == work->root.dentry && at == work->root.mount)
		return false;
	if (dentry != BPF_CORE_READ(at, mnt_root)) {
		work->at.dentry = BPF_CORE_READ(dentry, d_parent);
		if (work->at.dentry == dentry)
			return false;
		put_name(work, dentry);
		return true;
	}

	struct mount *mount = (void *)at - bpf_core_field_offset(struct mount, mnt);
	struct mount *parent = BPF_CORE_READ(mount, mnt_parent);

	work->at.dentry = BPF_CORE_READ(mount, mnt_mountpoint);
	work->at.mount = (void *)parent + bpf_core_field_offset(struct mount, mnt);
	return parent != mount;
}

static long take_step(u32 index, struct job *job)
{
	struct work *work = job->work;

	if (FRESH(work->length) - work->outer.start > PL_TRACE_MAX_PATH - MAX_NAME || !has_room(work, 0))
		return STOP;
	if (climb(work))
		return GO_ON;
	work->outer.flags &= ~PL_PART_CUT;
	return STOP;
}

INLINE void put_pseudo_file(struct work *work, struct dentry *dentry)
{
	struct pl_trace_pseudo_file *file = (void *)part_at(work, FRESH(work->length));

	file->magic = BPF_CORE_READ(dentry, d_sb, s_magic);
	file->inode = BPF_CORE_READ(dentry, d_inode, i_ino);
	FRESH(work->length) += sizeof(*file);
	put_name(work, dentry);
	work->outer.flags = PL_PART_PSEUDO;
	if (file->magic == SOCKFS_MAGIC && has_room(work, 0))
		put_socket(work);
}

INLINE bool find_descriptor(struct work *work, s32 fd, bool is_directory)
{
	struct task_struct *task = untyped_task();

	work->root.dentry = (void *)BPF_CORE_READ(task, fs, root.dentry);
	work->root.mount = (void *)BPF_CORE_READ(task, fs, root.mnt);
	if (is_directory && fd == AT_FDCWD) {
		work->at.dentry = BPF_CORE_READ(task, fs, pwd.dentry);
		work->at.mount = BPF_CORE_READ(task, fs, pwd.mnt);
		work->file = NULL;
		return true;
	}

	struct file *file = work->file = file_of(fd);

	work->at.dentry = BPF_CORE_READ(file, f_path.dentry);
	work->at.mount = BPF_CORE_READ(file, f_path.mnt);
	return FRESH(work->at.dentry);
}

INLINE void put_descriptor(struct job *job, s32 fd, bool is_directory)
{
	struct work *work = job->work;

	if (!find_descriptor(work, fd, is_directory))
		return;

	struct dentry *dentry = FRESH(work->at.dentry);
	struct vfsmount *mount = FRESH(work->at.mount);
	bool is_alone = BPF_CORE_READ(dentry, d_parent) == dentry;

	open_part(work, &work->outer);
	if (is_alone && dentry != BPF_CORE_READ(mount, mnt_root)) {
		put_pseudo_file(work, dentry);
	} else {
		if (!is_alone && !BPF_CORE_READ(dentry, d_hash.pprev))
			work->outer.flags |= PL_PART_DELETED;
		bpf_loop(MAX_PATH_STEPS, take_step, job, 0);
	}
	close_part(work, &work->outer);
}
