#include "live/bpf/ring.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "model/synthesize.h"

/* Writers read the tail at each record, so it moves in steps. */
#define RELEASE_STEP 32768
#define SETTLE_SPINS 2000
#define LAST_SETTLE_TIME PL_SECOND
/* Shorter, since many rings may each have a starved writer, and only that writer's record is at stake. */
#define LAST_SETTLE_TIME_WITH_SPARES (100 * PL_MILLISECOND)
#define PREFETCH_DISTANCE 512

/* A sample with neither an ip nor a call chain: the shortest kind, and the one that the maps use. */
struct plain_sample {
	struct pl_ring_sample_start start;
	struct pl_ring_sample_origin origin;
	u32 raw_size;
	u8 raw[];
};

static struct pl_script_ring *ring_of(struct pl_feed *feed)
{
	return pl_container_of(feed, struct pl_script_ring, feed);
}

static bool has_spares(const struct pl_script_ring *ring)
{
	return ring->codegen->runtime->config.has_spare_rings;
}

static void release(struct pl_script_ring *ring)
{
	ring->released = ring->position;
	__atomic_store_n(&ring->control->tail, ring->position, __ATOMIC_RELEASE);
}

/*
 * A writer loads the head, reads the clock, and then swaps the head. This makes the swap fail for every writer that is
 * between those steps, so no record with a time before this call can still be reserved after it.
 */
static void next_generation(struct pl_ring_control *control)
{
	u64 head = __atomic_load_n(&control->head, __ATOMIC_RELAXED), next;

	do {
		u32 generation = (u32)head + 1;

		next = (u64)PL_HEAD_POSITION(head) << PL_HEAD_POSITION_SHIFT | generation;
	} while (!__atomic_compare_exchange_n(&control->head, &head, next, true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));
}

static u32 head_position(const struct pl_script_ring *ring)
{
	return PL_HEAD_POSITION(__atomic_load_n(&ring->control->head, __ATOMIC_ACQUIRE));
}

/* Looks for a moment at which no record is half written, and makes all up to there readable. False if it finds none. */
static bool settle(struct pl_script_ring *ring)
{
	for (int spin = 0; spin < SETTLE_SPINS; spin++) {
		u64 lost = __atomic_load_n(&ring->control->lost, __ATOMIC_ACQUIRE);
		u32 committed = __atomic_load_n(&ring->control->committed, __ATOMIC_ACQUIRE);

		if (committed == head_position(ring)) {
			ring->end = committed;
			ring->lost = lost;
			return true;
		}
	}
	return false;
}

static struct perf_event_header *record_at(const struct pl_script_ring *ring, u32 position)
{
	return (void *)(ring->data + (position & ring->mask));
}

static bool has_ip(const struct perf_event_header *sample)
{
	return sample->misc & PERF_RECORD_MISC_EXACT_IP;
}

static struct pl_ring_sample_origin *origin_of(struct perf_event_header *record)
{
	if (G_UNLIKELY(record->type == PERF_RECORD_COMM))
		return &((struct pl_ring_comm *)record)->origin;

	u64 *after_start = (u64 *)((struct pl_ring_sample_start *)record + 1);

	return (void *)(has_ip(record) ? after_start + 1 : after_start);
}

/*
 * As settle(), for a run with spare rings. There a half-written record is always the last of its ring, so the records
 * before it become readable in either case, and the round goes on without it. Once that record is complete, its time
 * is raised to that of the last round that passed it over, at which its writer was still inside the probe.
 */
static bool settle_or_pass_over(struct pl_script_ring *ring, u64 now)
{
	u32 earlier_end = ring->end;
	bool is_settled = settle(ring);

	if (!is_settled) {
		ring->lost = __atomic_load_n(&ring->control->lost, __ATOMIC_ACQUIRE);
		ring->end = __atomic_load_n(&ring->control->committed, __ATOMIC_ACQUIRE);
	}
	if (ring->passed_over && ring->end != earlier_end) {
		u64 *time = &origin_of(record_at(ring, earlier_end))->time;

		*time = MAX(*time, ring->passed_over);
	}
	ring->passed_over = is_settled ? 0 : now;
	return is_settled;
}

/* Makes readable what the writers have finished. Returns whether that is all that they have reserved. */
static bool catch_up(struct pl_script_ring *ring, u64 now)
{
	return has_spares(ring) ? settle_or_pass_over(ring, now) : settle(ring);
}

/* Counts as lost what cannot be read. Without spare rings, that is the most records that the unread part can hold. */
static void abandon(struct pl_script_ring *ring)
{
	u32 unread = head_position(ring) - ring->end;

	ring->lost = __atomic_load_n(&ring->control->lost, __ATOMIC_ACQUIRE);
	ring->lost += has_spares(ring) ? 1 : unread / sizeof(struct plain_sample);
	ring->is_abandoned = true;
}

static void wait_for_last_writers(struct pl_script_ring *ring)
{
	u64 deadline = pl_clock_now() + (has_spares(ring) ? LAST_SETTLE_TIME_WITH_SPARES : LAST_SETTLE_TIME);

	while (!catch_up(ring, ring->horizon)) {
		if (pl_clock_now() > deadline) {
			abandon(ring);
			return;
		}
		g_usleep(100);
	}
}

static u64 ring_poll(struct pl_feed *feed, u64 now)
{
	struct pl_script_ring *ring = ring_of(feed);

	release(ring);
	next_generation(ring->control);
	ring->earlier_horizon = ring->horizon;
	if (now == UINT64_MAX) {
		if (!ring->is_abandoned)
			wait_for_last_writers(ring);
		return now;
	}

	bool has_all = catch_up(ring, now);

	/* A half-written record holds the horizon back, unless the round can pass it over. */
	if (has_all || has_spares(ring))
		ring->horizon = now;
	return ring->horizon;
}

/* A loss happened after the last record, and is shown as early as the order allows. */
static const struct perf_event_header *loss(struct pl_script_ring *ring, u64 count, u64 next_time, u64 *time)
{
	const GPtrArray *channels = ring->codegen->channels;
	/* A script that only holds events has none. */
	const struct pl_event *any = channels->len ? ((struct pl_channel *)channels->pdata[0])->event
						   : pl_catalog_event(ring->codegen->catalog, 0);
	struct pl_item item = { .kind = PL_ITEM_LOST, .count = count };

	ring->pending_loss = count;
	*time = MIN(MAX(ring->last_time, ring->earlier_horizon), next_time);
	item.sample = (struct pl_sample){ .event = any, .time = *time, .cpu = ring->cpu };
	ring->synthesized.length = 0;
	pl_record_synthesize(&ring->synthesized, &item);
	return (const void *)ring->synthesized.data;
}

u8 *pl_put_own_sample(struct pl_buffer *out, u64 id, u64 ids, u64 time, u32 cpu, u32 raw_size)
{
	size_t size = PL_ROUND_UP(offsetof(struct plain_sample, raw) + raw_size, 8);
	struct plain_sample *sample = memset(pl_buffer_reserve(out, size), 0, size);

	sample->start.header.fields = (struct perf_event_header){ PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, size };
	sample->start.id = id;
	sample->origin = (struct pl_ring_sample_origin){ .task = ids, .time = time, .cpu = cpu };
	sample->raw_size = size - offsetof(struct plain_sample, raw);
	out->length += size;
	return sample->raw;
}

u8 *pl_own_sample_raw(const struct perf_event_header *sample)
{
	return ((struct plain_sample *)sample)->raw;
}

/* A print() has an ip exactly when it has a call chain. */
static const u32 *raw_size_of_print(struct perf_event_header *record)
{
	const u64 *word = (const u64 *)(origin_of(record) + 1);

	return (const u32 *)(has_ip(record) ? word + 1 + *word : word);
}

/*
 * The same record, with text in place of the arguments. The text is made at the buffer's start, and the record after
 * it.
 */
static const struct perf_event_header *printed(struct pl_script_ring *ring, struct perf_event_header *sent)
{
	const u32 text_offset = PL_RAW_HEADER_SIZE + sizeof(u32);
	const u32 *sent_size = raw_size_of_print(sent);
	const u8 *arguments = (const u8 *)(sent_size + 1), *tail = arguments + *sent_size;
	size_t head_size = (const u8 *)sent_size - (const u8 *)sent, tail_size = (const u8 *)sent + sent->size - tail;
	struct pl_buffer *buffer = &ring->synthesized;
	u32 format;

	memcpy(&format, arguments + 8, sizeof(format));
	buffer->length = 0;

	bool breaks_line =
		pl_print_format_apply(ring->codegen->formats->pdata[format], arguments + PL_RAW_HEADER_SIZE, buffer);
	u32 length = MIN(buffer->length, PL_MAX_RECORD_SIZE - head_size - tail_size - 2 * text_offset);
	u32 locator = (length + 1) << 16 | text_offset;
	size_t start = PL_ROUND_UP(buffer->length + 1, 8),
	       raw_room = PL_ROUND_UP(sizeof(u32) + text_offset + length + 1, 8);

	pl_put_repeated(buffer, '\0', start - buffer->length);
	pl_put(buffer, sent, head_size);
	pl_put_binary(buffer, u32, raw_room - sizeof(u32));
	pl_put_repeated(buffer, '\0', raw_room - sizeof(u32));
	pl_put(buffer, tail, tail_size);

	struct perf_event_header *record = (void *)(buffer->data + start);
	u8 *raw = (u8 *)record + head_size + sizeof(u32);

	record->size = buffer->length - start;
	memcpy(raw, arguments, 8);
	raw[PL_PRINT_BREAKS_LINE] = breaks_line;
	memcpy(raw + PL_RAW_HEADER_SIZE, &locator, sizeof(locator));
	memcpy(raw + text_offset, buffer->data, length);
	return record;
}

static bool is_print(const struct perf_event_header *record)
{
	return ((const struct pl_ring_sample_start *)record)->id & PL_ID_PRINT && record->type == PERF_RECORD_SAMPLE;
}

static const struct perf_event_header *ring_peek(struct pl_feed *feed, u64 *time)
{
	struct pl_script_ring *ring = ring_of(feed);

	ring->pending_loss = 0;
	if (G_UNLIKELY(ring->position - ring->released > MIN(RELEASE_STEP, ring->mask / 8)))
		release(ring);
	if (G_UNLIKELY(ring->position == ring->end)) {
		if (ring->lost > ring->lost_reported)
			return loss(ring, ring->lost - ring->lost_reported, UINT64_MAX, time);
		return NULL;
	}

	struct perf_event_header *record = record_at(ring, ring->position);
	struct pl_ring_sample_origin *origin = origin_of(record);

	__builtin_prefetch((u8 *)record + PREFETCH_DISTANCE);
	if (G_UNLIKELY(origin->lost_before)) {
		/* The record has only the count's lower half. */
		s32 unreported = (s32)(origin->lost_before - (u32)ring->lost_reported);

		if (unreported > 0)
			return loss(ring, unreported, origin->time, time);
		origin->lost_before = 0;
	}
	*time = origin->time;
	if (G_UNLIKELY(is_print(record)))
		return printed(ring, record);
	return record;
}

static void ring_advance(struct pl_feed *feed)
{
	struct pl_script_ring *ring = ring_of(feed);

	if (G_UNLIKELY(ring->pending_loss)) {
		ring->lost_reported += ring->pending_loss;
		return;
	}

	struct perf_event_header *record = record_at(ring, ring->position);

	ring->last_time = origin_of(record)->time;
	ring->position += record->size;
}

/* Adds a ring for each entry of the runtime's map @name. */
static bool map_rings(struct pl_script_rings *rings, struct pl_ring_memory *memory, const struct pl_codegen *codegen,
		      const char *name, GError **error)
{
	const struct pl_map *map = pl_script_map(codegen->runtime->script, name);
	size_t size = (size_t)map->value_size * map->entries;
	u8 *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, map->fd, 0);

	if (start == MAP_FAILED)
		return pl_fail_errno(error, errno, "cannot map %zu MiB of buffers; ask for smaller ones with -m",
				     size >> 20);
	*memory = (struct pl_ring_memory){ start, size };
	for (u32 i = 0; i < map->entries; i++) {
		struct pl_ring_control *control = (void *)(start + (size_t)i * map->value_size);

		rings->rings[rings->count++] = (struct pl_script_ring){
			.feed = { ring_poll, ring_peek, ring_advance },
			.codegen = codegen,
			.control = control,
			.data = (u8 *)(control + 1),
			.mask = map->value_size - sizeof(*control) - PL_RING_SLACK - 1,
			.cpu = memory == &rings->own ? i : 0,
			.horizon = pl_clock_now(),
		};
	}
	return true;
}

bool pl_script_rings_map(struct pl_script_rings *rings, const struct pl_codegen *codegen, GError **error)
{
	const struct pl_runtime_config *config = &codegen->runtime->config;

	rings->rings = g_new(struct pl_script_ring, config->ring_count + PL_SPARE_RINGS);
	if (!map_rings(rings, &rings->own, codegen, "rings", error))
		return false;
	if (!config->has_spare_rings)
		return true;
	return map_rings(rings, &rings->spare, codegen, "spare_rings", error);
}

void pl_script_rings_clear(struct pl_script_rings *rings)
{
	for (u32 i = 0; i < rings->count; i++)
		pl_buffer_clear(&rings->rings[i].synthesized);
	g_free(rings->rings);
	if (rings->own.start)
		munmap(rings->own.start, rings->own.size);
	if (rings->spare.start)
		munmap(rings->spare.start, rings->spare.size);
}
