#include "output/timeline/pftrace/packets.h"

#include <zlib.h>

#include "base/escape.h"
#include "output/timeline/pftrace/fields.h"

#define TABLE_BUDGET (16 * 1024 * 1024)
#define ENTRY_OVERHEAD 48 /* of the allocator and the hash table */
/* Perfetto asks for less than 512 KB in a compressed packet. */
#define BLOCK_SIZE (256 * 1024)
/* No list of InternedData has this number, so the same table can hold the tracks that have been described. */
#define DESCRIBED_TRACKS 0

struct entry {
	u32 sequence;
	u32 list;
	size_t length;
	const char *fields;
	u64 id;
};

struct pl_packets {
	struct pl_buffer *out;
	struct pl_buffer block;	   /* whole packets, and then the open one */
	struct pl_buffer interned; /* what the open one adds to the tables */
	struct pl_buffer scratch;
	size_t packet_start;
	u32 sequence;	     /* of the open packet */
	GHashTable *entries; /* struct entry */
	GHashTable *started; /* the sequences that have begun since the tables were emptied */
	size_t table_size;
	u64 last_ids[INTERNED_LIST_LIMIT];
};

static unsigned int hash_entry(const void *data)
{
	const struct entry *entry = data;
	u32 hash = entry->sequence * INTERNED_LIST_LIMIT + entry->list;

	for (size_t i = 0; i < entry->length; i++)
		hash = (hash ^ (u8)entry->fields[i]) * 16777619; /* FNV-1a */
	return hash;
}

static gboolean is_same_entry(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return a->sequence == b->sequence && a->list == b->list && a->length == b->length &&
	       (!a->length || !memcmp(a->fields, b->fields, a->length));
}

static const struct entry *add_entry(struct pl_packets *packets, const struct entry *wanted)
{
	struct entry *entry = g_malloc(sizeof(*entry) + wanted->length);

	*entry = *wanted;
	entry->fields = (const char *)(entry + 1);
	if (wanted->length)
		memcpy(entry + 1, wanted->fields, wanted->length);
	entry->id = ++packets->last_ids[entry->list];
	packets->table_size += sizeof(*entry) + entry->length + ENTRY_OVERHEAD;
	g_hash_table_add(packets->entries, entry);
	return entry;
}

u64 pl_packet_intern(struct pl_packets *packets, u32 list, struct pl_buffer *fields)
{
	struct entry wanted = { packets->sequence, list, fields->length, fields->data, 0 };
	const struct entry *entry = g_hash_table_lookup(packets->entries, &wanted);

	if (!entry) {
		size_t start = pl_protobuf_open(&packets->interned, list);

		entry = add_entry(packets, &wanted);
		pl_protobuf_number(&packets->interned, INTERNED_ID, entry->id);
		pl_put(&packets->interned, fields->data, fields->length);
		pl_protobuf_close(&packets->interned, start);
	}
	fields->length = 0;
	return entry->id;
}

u64 pl_packet_intern_text(struct pl_packets *packets, u32 list, const char *text, size_t length)
{
	size_t start = pl_protobuf_open(&packets->scratch, INTERNED_TEXT);

	pl_put(&packets->scratch, text, length);
	pl_protobuf_close(&packets->scratch, start);
	return pl_packet_intern(packets, list, &packets->scratch);
}

u64 pl_packet_intern_bytes(struct pl_packets *packets, u32 list, const char *bytes, size_t length)
{
	pl_packet_put_text(&packets->scratch, INTERNED_TEXT, bytes, length);
	return pl_packet_intern(packets, list, &packets->scratch);
}

bool pl_packets_is_new_track(struct pl_packets *packets, u64 uuid)
{
	struct entry wanted = { PL_MAIN_SEQUENCE, DESCRIBED_TRACKS, sizeof(uuid), (const char *)&uuid, 0 };

	if (g_hash_table_contains(packets->entries, &wanted))
		return false;
	add_entry(packets, &wanted);
	return true;
}

void pl_packet_put_text(struct pl_buffer *packet, u32 field, const char *bytes, size_t length)
{
	size_t start = pl_protobuf_open(packet, field);

	pl_put_recoverable(packet, bytes, length);
	pl_protobuf_close(packet, start);
}

static void write_block(struct pl_packets *packets)
{
	struct pl_buffer *block = &packets->block, *packet = &packets->scratch;
	uLongf size = compressBound(block->length);
	size_t start = pl_protobuf_open(packet, PACKET_COMPRESSED_PACKETS);
	Bytef *room = (Bytef *)pl_buffer_reserve(packet, size);

	if (compress2(room, &size, (Bytef *)block->data, block->length, Z_BEST_SPEED) == Z_OK) {
		packet->length += size;
		pl_protobuf_close(packet, start);
		pl_protobuf_move(packets->out, TRACE_PACKET, packet);
	} else {
		/* zlib had no memory. The packets are as valid as they are. */
		pl_put(packets->out, block->data, block->length);
	}
	block->length = packet->length = 0;
}

static void open_packet(struct pl_packets *packets, u64 time, u32 flags)
{
	packets->packet_start = pl_protobuf_open(&packets->block, TRACE_PACKET);
	pl_protobuf_number(&packets->block, PACKET_TIMESTAMP, time);
	pl_protobuf_number(&packets->block, PACKET_SEQUENCE_ID, packets->sequence);
	pl_protobuf_number(&packets->block, PACKET_SEQUENCE_FLAGS, flags);
}

static void start_sequence(struct pl_packets *packets, const char *sampled_event, u64 time)
{
	struct pl_buffer *packet = &packets->block;

	open_packet(packets, time, SEQUENCE_STATE_CLEARED);
	if (sampled_event) {
		size_t defaults = pl_protobuf_open(packet, PACKET_DEFAULTS);
		size_t of_samples = pl_protobuf_open(packet, DEFAULTS_PERF_SAMPLE);
		size_t timebase = pl_protobuf_open(packet, SAMPLE_DEFAULTS_TIMEBASE);

		pl_packet_put_text(packet, TIMEBASE_NAME, sampled_event, strlen(sampled_event));
		pl_protobuf_close(packet, timebase);
		pl_protobuf_close(packet, of_samples);
		pl_protobuf_close(packet, defaults);
	}
	pl_packet_end(packets);
}

static void empty_tables(struct pl_packets *packets)
{
	g_hash_table_remove_all(packets->entries);
	g_hash_table_remove_all(packets->started);
	memset(packets->last_ids, 0, sizeof(packets->last_ids));
	packets->table_size = 0;
}

struct pl_buffer *pl_packet_begin(struct pl_packets *packets, u32 sequence, const char *sampled_event, u64 time)
{
	if (packets->table_size > TABLE_BUDGET)
		empty_tables(packets);
	packets->sequence = sequence;
	if (g_hash_table_add(packets->started, GUINT_TO_POINTER(sequence)))
		start_sequence(packets, sampled_event, time);
	open_packet(packets, time, SEQUENCE_NEEDS_STATE);
	return &packets->block;
}

void pl_packet_end(struct pl_packets *packets)
{
	if (packets->interned.length)
		pl_protobuf_move(&packets->block, PACKET_INTERNED_DATA, &packets->interned);
	pl_protobuf_close(&packets->block, packets->packet_start);
	if (packets->block.length >= BLOCK_SIZE)
		write_block(packets);
}

void pl_packets_finish(struct pl_packets *packets)
{
	if (packets->block.length)
		write_block(packets);
}

struct pl_packets *pl_packets_new(struct pl_buffer *out)
{
	struct pl_packets *packets = g_new0(struct pl_packets, 1);

	packets->out = out;
	packets->entries = g_hash_table_new_full(hash_entry, is_same_entry, g_free, NULL);
	packets->started = g_hash_table_new(NULL, NULL);
	return packets;
}

void pl_packets_free(struct pl_packets *packets)
{
	g_hash_table_unref(packets->entries);
	g_hash_table_unref(packets->started);
	pl_buffer_clear(&packets->block);
	pl_buffer_clear(&packets->interned);
	pl_buffer_clear(&packets->scratch);
	g_free(packets);
}
