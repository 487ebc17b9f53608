#include "live/perf/ring.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include "base/fd.h"
#include "base/clock.h"
#include "kernel/perf.h"
#include "kernel/sysfile.h"
#include "live/perf/event_attr.h"
#include "model/record.h"

#define MAX_RECORD 65536
/* A sample shows in the ring a moment after its time. Nothing says that one is on its way, so a round leaves room. */
#define WRITING_TAKES (2 * PL_MILLISECOND)
/* Giving room back touches a cache line that the producer writes, so it is done for so many records at once. */
#define RELEASE_EVERY 64

/*
 * An interrupt can write a record between another's time stamp and its place in the ring, so the ring is only nearly
 * in order. The entries are the unread records, sorted.
 */
struct pl_ring_entry {
	u64 time;
	u64 position;
	u64 needed_from; /* the lowest position of this entry and those after it */
};

static struct pl_perf_ring *ring_of(struct pl_feed *feed)
{
	return pl_container_of(feed, struct pl_perf_ring, feed);
}

static const void *at(const struct pl_perf_ring *ring, u64 position)
{
	return ring->data + (position & (ring->size - 1));
}

static struct perf_event_header *copy_out(struct pl_perf_ring *ring, u64 position)
{
	const struct perf_event_header *record = at(ring, position);
	size_t before_end = MIN(record->size, ring->size - (position & (ring->size - 1)));

	memcpy(ring->copy, record, before_end);
	memcpy((char *)ring->copy + before_end, ring->data, record->size - before_end);
	return (struct perf_event_header *)ring->copy;
}

static const struct perf_event_header *whole_record(struct pl_perf_ring *ring, u64 position)
{
	const struct perf_event_header *record = at(ring, position);

	return G_LIKELY((position & (ring->size - 1)) + record->size <= ring->size) ? record : copy_out(ring, position);
}

static struct pl_sideband_trailer *trailer_of(struct perf_event_header *record)
{
	return (struct pl_sideband_trailer *)((char *)record + record->size) - 1;
}

static void rename_id(const struct pl_perf_ring *ring, u64 *id)
{
	*id = GPOINTER_TO_SIZE(g_hash_table_lookup(ring->renamed, GSIZE_TO_POINTER(*id))) ?: *id;
}

/* A copy, since the ring is read-only. */
static struct perf_event_header *with_known_id(struct pl_perf_ring *ring, u64 position)
{
	struct perf_event_header *record = copy_out(ring, position);

	if (!ring->renamed)
		return record;
	if (record->type == PERF_RECORD_LOST)
		rename_id(ring, &((struct pl_lost_record *)record)->id);
	rename_id(ring, record->type == PERF_RECORD_SAMPLE ? &((struct pl_perf_sample_head *)record)->id
							   : &trailer_of(record)->id);
	return record;
}

static void add_entry(struct pl_perf_ring *ring, u64 time, u64 position)
{
	size_t place = ring->count;
	u64 needed_from = position;

	if (G_UNLIKELY(ring->count == ring->capacity)) {
		ring->capacity = MAX(2 * ring->capacity, RELEASE_EVERY);
		ring->entries = g_renew(struct pl_ring_entry, ring->entries, ring->capacity);
	}
	for (; place && G_UNLIKELY(ring->entries[place - 1].time > time); place--) {
		ring->entries[place] = ring->entries[place - 1];
		needed_from = ring->entries[place].needed_from;
	}
	ring->entries[place] = (struct pl_ring_entry){ time, position, needed_from };
	ring->count++;
}

static void scan_record(struct pl_perf_ring *ring, u64 position)
{
	const struct perf_event_header *record = whole_record(ring, position);

	if (G_LIKELY(record->type == PERF_RECORD_SAMPLE)) {
		add_entry(ring, ((const struct pl_perf_sample_head *)record)->time, position);
		return;
	}
	if (record->type == PERF_RECORD_LOST) {
		ring->lost += ((const struct pl_lost_record *)record)->count;
		if (ring->is_sideband)
			return;
	}

	u64 time = pl_record_time(ring->catalog, with_known_id(ring, position));

	/* A side-band record that was being written during the last poll counts as just after it. */
	add_entry(ring, ring->is_sideband ? MAX(time, ring->promised) : time, position);
}

static void release(struct pl_perf_ring *ring)
{
	u64 tail = ring->first < ring->count ? ring->entries[ring->first].needed_from : ring->scanned;

	__atomic_store_n(&ring->page->data_tail, tail, __ATOMIC_RELEASE);
}

void pl_perf_ring_scan(struct pl_perf_ring *ring)
{
	u64 head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);

	/* The tail only advances, so since the last scan the ring has never held more than this. */
	if (head - ring->tail_at_last_scan + MAX_RECORD > ring->size)
		ring->may_have_filled = true;
	ring->tail_at_last_scan = ring->page->data_tail;
	if (ring->first) {
		ring->count -= ring->first;
		memmove(ring->entries, ring->entries + ring->first, ring->count * sizeof(*ring->entries));
		ring->first = 0;
	}
	for (; ring->scanned < head; ring->scanned += ((const struct perf_event_header *)at(ring, ring->scanned))->size)
		scan_record(ring, ring->scanned);
}

static u64 ring_poll(struct pl_feed *feed, u64 now)
{
	struct pl_perf_ring *ring = ring_of(feed);

	pl_perf_ring_scan(ring);
	ring->promised = ring->is_sideband || now == UINT64_MAX ? now : now - WRITING_TAKES;
	return ring->promised;
}

static const struct perf_event_header *record_of(struct pl_perf_ring *ring, const struct pl_ring_entry *entry)
{
	if (G_LIKELY(!ring->is_sideband && !ring->renamed))
		return whole_record(ring, entry->position);

	struct perf_event_header *record = with_known_id(ring, entry->position);

	if (ring->is_sideband)
		trailer_of(record)->time = entry->time;
	return record;
}

static const struct perf_event_header *ring_peek(struct pl_feed *feed, u64 *time)
{
	struct pl_perf_ring *ring = ring_of(feed);

	for (;; ring->first++) {
		if (ring->first % RELEASE_EVERY == 0 || ring->first == ring->count)
			release(ring);
		if (ring->first == ring->count)
			return NULL;

		const struct pl_ring_entry *entry = &ring->entries[ring->first];
		const struct perf_event_header *record = record_of(ring, entry);

		*time = entry->time;
		if (!ring->keep || record->type != PERF_RECORD_SAMPLE || ring->keep(ring->keep_data, ring, record))
			return record;
	}
}

static void ring_advance(struct pl_feed *feed)
{
	ring_of(feed)->first++;
}

static void fail_to_map(int errnum, u64 size, GError **error)
{
	g_autofree char *wanted = g_format_size_full(size, G_FORMAT_SIZE_IEC_UNITS);
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (errnum == EPERM)
		pl_fail(error, PL_ERROR_SYSTEM,
			"buffers of %s for each CPU exceed the locked memory that this user may have: %ju KiB by "
			"'ulimit -l', and %" PRId64 " KiB a CPU by kernel.perf_event_mlock_kb\n"
			"ask for less with -m, raise either limit, or give probelet CAP_IPC_LOCK",
			wanted, (uintmax_t)limit.rlim_cur / 1024,
			pl_sysfile_number("/proc/sys/kernel/perf_event_mlock_kb", 0));
	else
		pl_fail(error, PL_ERROR_SYSTEM, "cannot have buffers of %s for each CPU: %s\nask for less with -m",
			wanted, g_strerror(errnum));
	errno = errnum;
}

struct pl_perf_ring *pl_perf_ring_new(const struct pl_catalog *catalog, int cpu, u64 size, bool is_sideband,
				      GError **error)
{
	struct perf_event_attr attr = pl_dummy_attr();

	attr.watermark = true;
	attr.wakeup_watermark = MIN(size / 4, UINT32_MAX);
	/* BPF can read an interpreter's frames only once the reader has seen that it is mapped. */
	if (is_sideband && pl_catalog_has_copier(catalog, PL_COPIED_BY_BPF))
		attr.wakeup_watermark = 1;

	pl_autofd int fd = pl_perf_open(&attr, 0, cpu, "a perf buffer", error);

	if (fd < 0) {
		errno = EINVAL;
		return NULL;
	}

	char *pages = mmap(NULL, getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (pages == MAP_FAILED) {
		fail_to_map(errno, size, error);
		return NULL;
	}

	struct pl_perf_ring ring = {
		.feed = { ring_poll, ring_peek, ring_advance },
		.fd = g_steal_fd(&fd),
		.cpu = cpu,
		.catalog = catalog,
		.is_sideband = is_sideband,
		.page = (struct perf_event_mmap_page *)pages,
		.data = pages + getpagesize(),
		.size = size,
		.copy = g_malloc(MAX_RECORD),
	};

	return g_memdup2(&ring, sizeof(ring));
}

void pl_perf_ring_free(struct pl_perf_ring *ring)
{
	if (!ring)
		return;
	munmap(ring->page, getpagesize() + ring->size);
	close(ring->fd);
	g_clear_pointer(&ring->renamed, g_hash_table_unref);
	g_free(ring->entries);
	g_free(ring->copy);
	g_free(ring);
}

void pl_perf_ring_rename(struct pl_perf_ring *ring, u64 id, u64 known_id)
{
	if (!ring->renamed)
		ring->renamed = g_hash_table_new(NULL, NULL);
	g_hash_table_insert(ring->renamed, GSIZE_TO_POINTER(id), GSIZE_TO_POINTER(known_id));
}
