/*
 * The kernel's own allocations, by slab cache. Those of an interrupt count for the task that it landed on.
 *
 * Instead of: slabratetop
 */
#include <vmlinux.h>
#include <probelet.h>

STATS(bytes, char[32]);

/* Linux 6.1 refuses a program that reads the second argument, so the third is taken from the context. */
RAW_TRACEPOINT(kmem_cache_alloc)
{
	struct kmem_cache *cache = ((struct kmem_cache **)ctx)[2];

	stats_add(bytes, BPF_CORE_READ(cache, name), (as_size)BPF_CORE_READ(cache, size));
}

/* Its fourth argument is the size that the kernel gave. */
RAW_TRACEPOINT(kmalloc)
{
	stats_add(bytes, "kmalloc", ((as_size *)ctx)[3]);
}
