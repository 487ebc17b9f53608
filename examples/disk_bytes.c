/*
 * Who uses the disks: the bytes and sizes of block I/O, by process or by stack.
 *
 * Instead of: biotop bitesize biostacks
 */
#include <vmlinux.h>
#include <probelet.h>

PARAM(bool, stacks, false, "Also add up the bytes by the stack that asked for them");

struct disk_user {
	char comm[16];
	char disk[32];
	bool write;
};

STATS(bytes, struct disk_user);
HIST(sizes, struct disk_user);
COUNTS(bytes_by_stack, as_stack);

/* This runs in the task that asks for the I/O, before the block layer merges or splits it. */
RAW_TRACEPOINT(block_bio_queue, struct bio *bio)
{
	as_size size = BPF_CORE_READ(bio, bi_iter.bi_size);
	/* The operations that write have odd numbers. */
	struct disk_user user = { .write = BPF_CORE_READ(bio, bi_opf) & 1 };

	bpf_get_current_comm(user.comm, sizeof(user.comm));
	read_kernel_str(user.disk, &BPF_CORE_READ(bio, bi_bdev, bd_disk)->disk_name);
	stats_add(bytes, user, size);
	hist_add(sizes, user, size);
	if (stacks)
		count_add(bytes_by_stack, whole_stack(), size);
}
