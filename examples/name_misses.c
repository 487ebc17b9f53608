/*
 * File names that were not in the directory cache, so that the file system had to look.
 *
 * Instead of: dcsnoop dcstat
 */
#include <vmlinux.h>
#include <probelet.h>

struct missed_name {
	char comm[16];
	char folder[64];
	char name[64];
};

COUNTS(misses, struct missed_name, 16384);

/* Each look-up that goes to the file system first makes a new entry for the cache here. */
KPROBE(d_alloc_parallel, struct dentry *parent, const struct qstr *part)
{
	struct missed_name miss = {};
	u64 length = BPF_CORE_READ(part, len);

	if (length >= sizeof(miss.name))
		length = sizeof(miss.name) - 1;
	bpf_get_current_comm(miss.comm, sizeof(miss.comm));
	read_kernel_str(miss.folder, BPF_CORE_READ(parent, d_name.name));
	/* The name is one part of a path, and has no NUL of its own. */
	bpf_probe_read_kernel(miss.name, length, BPF_CORE_READ(part, name));
	count_add(misses, miss, 1);
}
