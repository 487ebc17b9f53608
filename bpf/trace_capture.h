/*
 * Copies what a call's arguments point to into an event's data, as a plan says. What changes along the way lives in
 * struct work and not in registers: the verifier then finds all paths through a loop alike, and checks each turn once.
 */
#pragma once

#include "trace_events.h"
#include "trace_kernel.h"

#define INLINE static inline __attribute__((always_inline))
#define FRESH(x) (*(volatile __typeof__(x) *)&(x))
#define ROLLED _Pragma("nounroll")

#define DATA_ROOM (4 * PL_TRACE_MAX_PATH) /* a part starts within this */
#define DATA_SIZE (DATA_ROOM + PL_TRACE_MAX_PATH + 64)
#define MAX_ARGUMENTS 128
#define MAX_VECTORS 8
#define MAX_PATH_STEPS 40
#define MAX_NAME 256
#define MAX_ADDRESS 128
#define AT_FDCWD (-100)

struct work {
	u64 words[4]; /* as last read from the process */
	u64 result;
	u64 bytes_left; /* of a vector's contents */
	u32 word_size;
	u32 open_part; /* where the part starts that is being filled with others */
	u32 size;
	u32 slot;
	u32 flags;
	u32 list_slot;
	u32 wanted;	/* a bit for each slot */
	u32 unreadable; /* likewise */
	struct {
		struct dentry *dentry;
		struct vfsmount *mount;
	} at, root;
	/* The event's other fields go here, so that all the events share the rest. */
	u8 head[76];
	u32 length;
	u8 bytes[DATA_SIZE];
};

INLINE u64 at_most(u64 value, u64 limit)
{
	if (__builtin_constant_p(value))
		return value < limit ? value : limit;
	/* Keeps the compiler from checking one copy of the value and using another. */
	asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(value) : "i"(limit));
	return value;
}

/* has_room() keeps @offset in range. The mask tells the verifier so, without a branch to follow. */
INLINE struct pl_trace_part *part_at(struct work *work, u32 offset)
{
	return (void *)&work->bytes[offset % DATA_ROOM];
}

INLINE bool has_room(struct work *work, u32 size)
{
	return FRESH(work->length) + size < DATA_ROOM;
}

INLINE void end_part(struct work *work, struct pl_trace_part *part, u32 flags, u32 size)
{
	*part = (struct pl_trace_part){ FRESH(work->slot), flags, size };
	FRESH(work->length) += sizeof(*part) + size;
}

INLINE void mark_unreadable(struct work *work)
{
	FRESH(work->unreadable) |= 1 << FRESH(work->slot);
}

INLINE void put_unreadable(struct work *work, struct pl_trace_part *part)
{
	mark_unreadable(work);
	end_part(work, part, PL_PART_UNREADABLE, 0);
}

/* Puts @size bytes, or only @limit of them. */
INLINE void put_bytes(struct work *work, u64 address, u64 size, u32 limit)
{
	struct pl_trace_part *part = part_at(work, FRESH(work->length));

	part->flags = size > limit ? PL_PART_CUT : 0;
	FRESH(work->size) = size > limit ? limit : size;
	if (bpf_probe_read_user(part + 1, at_most(FRESH(work->size), PL_TRACE_MAX_PATH), (void *)address))
		put_unreadable(work, part);
	else
		end_part(work, part, FRESH(part->flags), FRESH(work->size));
}

INLINE void put_string(struct work *work, u64 address, u32 limit)
{
	struct pl_trace_part *part = part_at(work, FRESH(work->length));
	long size = bpf_probe_read_user_str(part + 1, at_most(limit, PL_TRACE_MAX_PATH) + 2, (void *)address);

	if (size < 0)
		put_unreadable(work, part);
	else if (size > limit + 1)
		end_part(work, part, PL_PART_CUT, limit);
	else /* the size counts the NUL, but Linux 6.1 and 6.12 give 0 for an empty string */
		end_part(work, part, 0, size ? size - 1 : 0);
}

INLINE void open_part(struct work *work)
{
	FRESH(work->open_part) = FRESH(work->length);
	FRESH(work->length) += sizeof(struct pl_trace_part);
	FRESH(work->flags) = PL_PART_CUT;
}

INLINE void close_part(struct work *work)
{
	u32 start = FRESH(work->open_part);
	struct pl_trace_part *part = part_at(work, start);

	*part = (struct pl_trace_part){ FRESH(work->slot), FRESH(work->flags),
					FRESH(work->length) - start - sizeof(*part) };
}

/* Reads a pointer or a long of the process. A failure ends the open part. */
INLINE bool read_word(struct work *work, u32 into, u64 address, u32 index)
{
	u64 size = FRESH(work->word_size) & (4 | 8);

	work->words[into] = 0;
	if (!bpf_probe_read_user(&work->words[into], size, (void *)(address + index * size)))
		return true;
	FRESH(work->flags) = PL_PART_UNREADABLE;
	mark_unreadable(work);
	return false;
}

INLINE void put_argv(struct work *work, u64 address)
{
	ROLLED for (u32 i = 0; i <= MAX_ARGUMENTS; i++)
	{
		if (!read_word(work, 0, address, i))
			return;
		if (!work->words[0]) {
			FRESH(work->flags) = 0;
			return;
		}
		if (i == MAX_ARGUMENTS || !has_room(work, 0))
			return;
		put_string(work, work->words[0], PL_TRACE_MAX_PATH);
	}
}

INLINE void put_vectors(struct work *work, u64 address, u64 count, u32 limit)
{
	FRESH(work->words[2]) = count;
	ROLLED for (u32 i = 0; i < MAX_VECTORS && i < FRESH(work->words[2]); i++)
	{
		u32 size = 2 * FRESH(work->word_size);

		if (!has_room(work, 64) || !read_word(work, 0, address, 2 * i) ||
		    !read_word(work, 1, address, 2 * i + 1))
			return;
		put_bytes(work, address + (u64)i * size, size, size);

		u64 used = work->words[1] < work->bytes_left ? work->words[1] : work->bytes_left;

		FRESH(work->bytes_left) -= used;
		put_bytes(work, work->words[0], used, limit);
	}
	if (FRESH(work->words[2]) <= MAX_VECTORS)
		FRESH(work->flags) = 0;
}

/* Leaves the message's vectors and their count in words 2 and 3. */
INLINE bool put_message_header(struct work *work, u64 address)
{
	u32 size = 7 * FRESH(work->word_size);

	if (!read_word(work, 0, address, 0) || !read_word(work, 1, address, 1) || !read_word(work, 2, address, 2) ||
	    !read_word(work, 3, address, 3))
		return false;
	put_bytes(work, address, size, size);
	put_bytes(work, work->words[0], work->words[0] ? (u32)work->words[1] : 0, MAX_ADDRESS);
	return true;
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

INLINE void put_pseudo_file(struct work *work, struct dentry *dentry)
{
	struct pl_trace_pseudo_file *file = (void *)part_at(work, FRESH(work->length));

	file->magic = BPF_CORE_READ(dentry, d_sb, s_magic);
	file->inode = BPF_CORE_READ(dentry, d_inode, i_ino);
	FRESH(work->length) += sizeof(*file);
	put_name(work, dentry);
	FRESH(work->flags) = PL_PART_PSEUDO;
}

INLINE bool find_descriptor(struct work *work, s32 fd, bool is_directory)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct fdtable *table = task->files->fdt;
	struct file *file = NULL;

	work->root.dentry = (void *)BPF_CORE_READ(task, fs, root.dentry);
	work->root.mount = (void *)BPF_CORE_READ(task, fs, root.mnt);
	if (is_directory && fd == AT_FDCWD) {
		work->at.dentry = BPF_CORE_READ(task, fs, pwd.dentry);
		work->at.mount = BPF_CORE_READ(task, fs, pwd.mnt);
		return true;
	}
	if ((u32)fd < table->max_fds)
		bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + (u32)fd);
	work->at.dentry = BPF_CORE_READ(file, f_path.dentry);
	work->at.mount = BPF_CORE_READ(file, f_path.mnt);
	return FRESH(work->at.dentry);
}

INLINE void put_path(struct work *work)
{
	struct dentry *dentry = FRESH(work->at.dentry);
	struct vfsmount *mount = FRESH(work->at.mount);
	bool is_alone = BPF_CORE_READ(dentry, d_parent) == dentry;

	if (is_alone && dentry != BPF_CORE_READ(mount, mnt_root))
		return put_pseudo_file(work, dentry);
	if (!is_alone && !BPF_CORE_READ(dentry, d_hash.pprev))
		FRESH(work->flags) |= PL_PART_DELETED;
	ROLLED for (u32 i = 0; i < MAX_PATH_STEPS; i++)
	{
		if (FRESH(work->length) - FRESH(work->open_part) > PL_TRACE_MAX_PATH - MAX_NAME || !has_room(work, 0))
			return;
		if (!climb(work)) {
			FRESH(work->flags) &= ~PL_PART_CUT;
			return;
		}
	}
}

INLINE void put_plain(struct work *work, const struct pl_trace_capture *how, u64 value, u64 next)
{
	u64 size = how->size;

	if (how->method == PL_CAPTURE_STRING)
		return put_string(work, value, how->size);
	if (how->method == PL_CAPTURE_ADDRESS) {
		work->words[0] = 0;
		if (bpf_probe_read_user(&work->words[0], sizeof(u32), (void *)next))
			return;
		size = work->words[0];
	} else if (how->method != PL_CAPTURE_FIXED) {
		/* A count that is an int may have anything in its upper half. */
		size = (u64)((u32)next ?: next ? ~0U : 0) * how->unit;
		if (how->method == PL_CAPTURE_RETURNED && size > work->result)
			size = work->result;
	}
	FRESH(work->words[0]) = size;
	put_bytes(work, value, FRESH(work->words[0]), how->size);
}

INLINE void put_list(struct work *work, const struct pl_trace_capture *how, u64 value, u64 next)
{
	if (how->method == PL_CAPTURE_ARGV)
		return put_argv(work, value);
	work->words[2] = value;
	work->words[3] = (u32)next;
	if (how->method == PL_CAPTURE_IOVEC || put_message_header(work, value))
		put_vectors(work, FRESH(work->words[2]), FRESH(work->words[3]), how->size);
}

/* @values are the arguments, the result, and one more. @slots has a bit for each to capture. */
INLINE void capture(struct work *work, const struct pl_trace_plan *plan, const u64 *values, u32 slots, bool with_paths)
{
	FRESH(work->list_slot) = PL_TRACE_SLOTS;
	FRESH(work->wanted) = slots;
	ROLLED for (u32 slot = 0; slot < PL_TRACE_SLOTS; slot++)
	{
		const struct pl_trace_capture *how = &plan->slots[slot];

		if (!(FRESH(work->wanted) & 1 << slot) || !has_room(work, 32))
			continue;
		FRESH(work->slot) = slot;
		if (how->method == PL_CAPTURE_FD || how->method == PL_CAPTURE_DIRFD) {
			if (with_paths && find_descriptor(work, values[slot], how->method == PL_CAPTURE_DIRFD)) {
				open_part(work);
				put_path(work);
				close_part(work);
			}
		} else if (values[slot] && how->method >= PL_CAPTURE_ARGV) {
			FRESH(work->list_slot) = slot;
		} else if (values[slot]) {
			put_plain(work, how, values[slot], values[slot + 1]);
		}
	}

	/* A list comes last, so that its loop is not inside the other, and so that it takes only the room that is left.
	 */
	if (FRESH(work->list_slot) >= PL_TRACE_ARGS || !has_room(work, 256))
		return;

	u64 list = at_most(FRESH(work->list_slot), PL_TRACE_ARGS - 1);

	FRESH(work->slot) = list;
	open_part(work);
	put_list(work, &plan->slots[list], values[list], values[list + 1]);
	close_part(work);
}

/* After exec the caller's memory is gone, but the new program's stack has the same strings. */
INLINE void capture_from_image(struct work *work, const struct pl_trace_plan *plan, u32 slots)
{
	struct mm_struct *image = bpf_get_current_task_btf()->mm;

	ROLLED for (u32 slot = 0; slot < PL_TRACE_ARGS; slot++)
	{
		struct pl_trace_part *part = part_at(work, FRESH(work->length));

		if (!(slots & 1 << slot) || !has_room(work, 0))
			continue;
		FRESH(work->slot) = slot;
		if (plan->slots[slot].method == PL_CAPTURE_ARGV)
			put_bytes(work, image->arg_start, image->arg_end - image->arg_start, PL_TRACE_MAX_PATH);
		else if (plan->slots[slot].method == PL_CAPTURE_STRING)
			put_string(work, image->env_end, PL_TRACE_MAX_PATH);
		else
			continue;
		part->flags |= PL_PART_FROM_IMAGE;
	}
}
