/*
 * Outstanding allocations: bytes from malloc and its kin not yet freed, by stack.
 *
 * Instead of: memleak
 */
#include <probelet.h>

PARAM(char[512], library, "*", "The file that has the allocator; * is the one that the program uses");

struct place {
	u64 pid;
	void *address;
};

struct block {
	s64 size;
	as_stack stack;
};

struct call {
	u64 size;
	u64 depth;     /* one of these functions may call another, and only the outermost counts */
	void **result; /* where posix_memalign puts the address */
	void *old;     /* the block that realloc was given, which stays if that fails */
	struct block old_block;
};

HASH(_calls, int, struct call, 16384);
HASH(_blocks, struct place, struct block, 262144);
COUNTS(bytes, as_stack);

static void keep(void *address, struct block block)
{
	struct place place = { current_pid(), address };

	if (!bpf_map_update_elem(&_blocks, &place, &block, BPF_ANY))
		count_add(bytes, block.stack, block.size);
}

static struct block release(void *address)
{
	struct place place = { current_pid(), address };
	struct block *known = bpf_map_lookup_elem(&_blocks, &place), block = {};

	if (known) {
		block = *known;
		count_add(bytes, block.stack, -block.size);
		bpf_map_delete_elem(&_blocks, &place);
	}
	return block;
}

/* The old block goes now, because another thread may get its address before realloc has returned. */
static void begin(u64 size, void **result, void *old)
{
	int thread = current_tid();
	struct call first = { size, 1, result, old }, *outer = bpf_map_lookup_elem(&_calls, &thread);

	if (old)
		first.old_block = release(old);
	if (outer)
		outer->depth++;
	else
		bpf_map_update_elem(&_calls, &thread, &first, BPF_ANY);
}

static void end(void *returned)
{
	int thread = current_tid();
	struct call *call = bpf_map_lookup_elem(&_calls, &thread);
	void *address = returned;

	if (!call || --call->depth)
		return;
	if (call->result) {
		address = NULL;
		if (!(int)(long)returned)
			bpf_probe_read_user(&address, sizeof(address), call->result);
	}
	if (address)
		keep(address, (struct block){ call->size, user_stack() });
	else if (call->size && call->old_block.size)
		keep(call->old, call->old_block);
	bpf_map_delete_elem(&_calls, &thread);
}

/* clang-format off */
UPROBE("$library", malloc, u64 size)                                       { begin(size, NULL, NULL); }
UPROBE("$library", calloc, u64 count, u64 size)                            { begin(count * size, NULL, NULL); }
UPROBE("$library", realloc, void *old, u64 size)                           { begin(size, NULL, old); }
UPROBE("$library", aligned_alloc, u64 alignment, u64 size)                 { begin(size, NULL, NULL); }
UPROBE("$library", posix_memalign, void **result, u64 alignment, u64 size) { begin(size, result, NULL); }
UPROBE("$library", free, void *address)                                    { release(address); }

URETPROBE("$library", malloc, void *returned)         { end(returned); }
URETPROBE("$library", calloc, void *returned)         { end(returned); }
URETPROBE("$library", realloc, void *returned)        { end(returned); }
URETPROBE("$library", aligned_alloc, void *returned)  { end(returned); }
URETPROBE("$library", posix_memalign, void *returned) { end(returned); }
/* clang-format on */
