/* Outstanding allocations: bytes from malloc and its kin not yet freed, by stack. */
#include <probelet.h>

PARAM(char[512], library, "libc.so.6", "The file that has the allocator");

struct call {
	u64 size;
	u64 depth;     /* one of these functions may call another, and only the outermost counts */
	void **result; /* where posix_memalign puts the address */
};

struct place {
	u64 pid;
	void *address;
};

struct block {
	s64 size;
	as_stack stack;
};

HASH(_calls, int, struct call, 16384);
HASH(_blocks, struct place, struct block, 262144);
COUNTS(bytes, as_stack);

static void begin(u64 size, void **result)
{
	int thread = current_tid();
	struct call first = { size, 1, result }, *outer = bpf_map_lookup_elem(&_calls, &thread);

	if (outer)
		outer->depth++;
	else
		bpf_map_update_elem(&_calls, &thread, &first, BPF_ANY);
}

static void end(void *returned)
{
	int thread = current_tid();
	struct call *call = bpf_map_lookup_elem(&_calls, &thread);
	struct place place = { current_pid(), returned };

	if (!call || --call->depth)
		return;
	if (call->result) {
		place.address = NULL;
		if (!(int)(long)returned)
			bpf_probe_read_user(&place.address, sizeof(place.address), call->result);
	}
	if (place.address) {
		struct block block = { call->size, user_stack() };

		if (!bpf_map_update_elem(&_blocks, &place, &block, BPF_ANY))
			count_add(bytes, block.stack, block.size);
	}
	bpf_map_delete_elem(&_calls, &thread);
}

static void release(void *address)
{
	struct place place = { current_pid(), address };
	struct block *block = bpf_map_lookup_elem(&_blocks, &place);

	if (!block)
		return;
	count_add(bytes, block->stack, -block->size);
	bpf_map_delete_elem(&_blocks, &place);
}

/* clang-format off */
UPROBE("$library", malloc, u64 size)                                       { begin(size, NULL); }
UPROBE("$library", calloc, u64 count, u64 size)                            { begin(count * size, NULL); }
UPROBE("$library", realloc, void *old, u64 size)                           { release(old); begin(size, NULL); }
UPROBE("$library", aligned_alloc, u64 alignment, u64 size)                 { begin(size, NULL); }
UPROBE("$library", posix_memalign, void **result, u64 alignment, u64 size) { begin(size, result); }
UPROBE("$library", free, void *address)                                    { release(address); }

URETPROBE("$library", malloc, void *returned)         { end(returned); }
URETPROBE("$library", calloc, void *returned)         { end(returned); }
URETPROBE("$library", realloc, void *returned)        { end(returned); }
URETPROBE("$library", aligned_alloc, void *returned)  { end(returned); }
URETPROBE("$library", posix_memalign, void *returned) { end(returned); }
/* clang-format on */
