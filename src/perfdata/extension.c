#include "perfdata/extension.h"

#define MAGIC UINT64_C(0x54454c45424f5250) /* "PROBELET" */
/* The newest perf refuses a PL_RECORD_EVENT_TYPE that is smaller. */
#define MIN_EXTENSION_SIZE 80

/* @size bytes follow, and padding. */
struct piece {
	struct perf_event_header header;
	u64 magic;
	u16 version;
	u8 kind;
	u8 has_more; /* the next piece goes on with it */
	u32 size;
};

void pl_extension_put(struct pl_buffer *out, enum pl_extension_kind kind, const void *data, size_t size)
{
	const char *at = data;

	do {
		size_t taken = MIN(size, PL_MAX_RECORD_SIZE - sizeof(struct piece));
		size_t used = sizeof(struct piece) + taken;
		struct piece piece = {
			.header = { PL_RECORD_EVENT_TYPE, 0, MAX(PL_ROUND_UP(used, sizeof(u64)), MIN_EXTENSION_SIZE) },
			.magic = MAGIC,
			.version = PL_FORMAT_VERSION,
			.kind = kind,
			.has_more = taken < size,
			.size = taken,
		};

		pl_put(out, &piece, sizeof(piece));
		pl_put(out, at, taken);
		pl_put_repeated(out, 0, piece.header.size - used);
		at += taken;
		size -= taken;
	} while (size);
}

enum pl_extension_kind pl_extension_take(struct pl_extension_reader *reader, const struct perf_event_header *record,
					 GError **error)
{
	const struct piece *piece = (const struct piece *)record;

	if (record->size < sizeof(*piece) || piece->magic != MAGIC)
		return PL_EXTENSION_NONE;
	if (!reader->has_more)
		reader->contents.length = 0;
	if (piece->version > PL_FORMAT_VERSION) {
		pl_fail(error, PL_ERROR_UNSUPPORTED,
			"is in format version %u, and this probelet reads up to version %d; use a newer one",
			piece->version, PL_FORMAT_VERSION);
	} else if (piece->size > record->size - sizeof(*piece)) {
		pl_fail(error, PL_ERROR_DATA, "a record is shorter than it says");
	} else if (reader->contents.length + piece->size > PL_MAX_DESCRIPTION_SIZE) {
		pl_fail(error, PL_ERROR_DATA, "the list of events passes the limit of %d MiB",
			PL_MAX_DESCRIPTION_SIZE >> 20);
	} else {
		pl_put(&reader->contents, piece + 1, piece->size);
		reader->has_more = piece->has_more;
		return piece->has_more ? PL_EXTENSION_NONE : piece->kind;
	}
	return PL_EXTENSION_NONE;
}
