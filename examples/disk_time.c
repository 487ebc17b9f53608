/*
 * Block I/O latency by disk, from submission to completion.
 *
 * Instead of: biolatency
 */
#include <vmlinux.h>
#include <probelet.h>

struct where {
	char disk[32];
	bool write;
};

HASH(_submitted, u64, u64, 65536);
HIST(microseconds, struct where);

/* This runs in the task that asks for the I/O, so only the target's is remembered. */
RAW_TRACEPOINT(block_bio_queue, struct bio *bio)
{
	u64 now = bpf_ktime_get_ns();

	bpf_map_update_elem(&_submitted, &bio, &now, BPF_ANY);
}

static void complete(struct bio *bio)
{
	u64 *submitted = bpf_map_lookup_elem(&_submitted, &bio);

	if (!submitted)
		return;

	/* The operations that write have odd numbers. */
	struct where where = { .write = BPF_CORE_READ(bio, bi_opf) & 1 };

	read_kernel_str(where.disk, &BPF_CORE_READ(bio, bi_bdev, bd_disk)->disk_name);
	hist_add(microseconds, where, (bpf_ktime_get_ns() - *submitted) / 1000);
	bpf_map_delete_elem(&_submitted, &bio);
}

static long complete_and_advance(u32 index, struct bio **cursor)
{
	struct bio *bio = *cursor;

	if (!bio)
		return 1;
	complete(bio);
	*cursor = BPF_CORE_READ(bio, bi_next);
	return 0;
}

/* Completions come in an interrupt, on top of whichever task is running. A request carries a chain of bios. */
ANY_TASK RAW_TRACEPOINT(block_rq_complete, struct request *request)
{
	struct bio *cursor = BPF_CORE_READ(request, bio);

	bpf_loop(65536, complete_and_advance, &cursor, 0);
}

/* Stacked devices, such as RAID and the device mapper, have no requests. */
ANY_TASK RAW_TRACEPOINT(block_bio_complete, struct request_queue *queue, struct bio *bio)
{
	complete(bio);
}
