/*
 * Each block I/O: who asked for it, where it went, and how long it took.
 *
 * Instead of: biosnoop
 */
#include <vmlinux.h>
#include <probelet.h>

PARAM(u64, min_ms, 0, "Show only I/O that took at least this many milliseconds");

EVENT(io) {
	int by;
	char command[16];
	char disk[32];
	bool write;
	bool failed;
	u64 sector;
	as_size size;
	as_duration took; /* until the I/O is complete, this is the time of its start */
};

HASH(_under_way, struct bio *, struct io, 65536);

/* This runs in the task that asks for the I/O, so only the target's is remembered. */
RAW_TRACEPOINT(block_bio_queue, struct bio *bio)
{
	struct io io = {
		.by = current_pid(),
		.write = BPF_CORE_READ(bio, bi_opf) & 1, /* the operations that write have odd numbers */
		.sector = BPF_CORE_READ(bio, bi_iter.bi_sector),
		.size = BPF_CORE_READ(bio, bi_iter.bi_size),
		.took = bpf_ktime_get_ns(),
	};

	bpf_get_current_comm(io.command, sizeof(io.command));
	read_kernel_str(io.disk, &BPF_CORE_READ(bio, bi_bdev, bd_disk)->disk_name);
	map_put(_under_way, bio, io);
}

static void complete(struct bio *bio, bool failed)
{
	struct io *io = bpf_map_lookup_elem(&_under_way, &bio);

	if (!io)
		return;
	io->took = bpf_ktime_get_ns() - io->took;
	io->failed = failed;
	if (io->took >= min_ms * 1000000)
		submit(io, io);
	map_delete(_under_way, bio);
}

struct bio_chain {
	struct bio *next;
	bool failed;
};

static long complete_next(u32 index, struct bio_chain *chain)
{
	struct bio *bio = chain->next;

	if (!bio)
		return 1;
	complete(bio, chain->failed);
	chain->next = BPF_CORE_READ(bio, bi_next);
	return 0;
}

/* Completions come in an interrupt, on top of whichever task is running. A request carries a chain of bios. */
ANY_TASK RAW_TRACEPOINT(block_rq_complete, struct request *request, u8 status)
{
	struct bio_chain chain = { BPF_CORE_READ(request, bio), status != 0 };

	bpf_loop(65536, complete_next, &chain, 0);
}

/* Stacked devices, such as RAID and the device mapper, have no requests. */
ANY_TASK RAW_TRACEPOINT(block_bio_complete, struct request_queue *queue, struct bio *bio)
{
	complete(bio, BPF_CORE_READ(bio, bi_status) != 0);
}
