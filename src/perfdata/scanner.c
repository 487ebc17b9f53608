#include "perfdata/scanner.h"

#include <poll.h>

#include "base/cursor.h"

#define UNPACKED_CAPACITY (256 * 1024)

enum pl_next pl_scanner_fail(const struct pl_scanner *scanner, GError **error, const char *problem)
{
	pl_fail(error, PL_ERROR_DATA, "%s is damaged at offset %" PRIu64 ": %s", scanner->name, scanner->offset,
		problem);
	return PL_NEXT_ERROR;
}

static inline struct perf_event_header read_header(const struct pl_scanner *scanner,
						   const struct pl_read_buffer *buffer)
{
	struct perf_event_header header;

	memcpy(&header, buffer->data + buffer->start, sizeof(header));
	if (G_UNLIKELY(scanner->swapped))
		header = (struct perf_event_header){ GUINT32_SWAP_LE_BE(header.type), GUINT16_SWAP_LE_BE(header.misc),
						     GUINT16_SWAP_LE_BE(header.size) };
	return header;
}

/* How many bytes @buffer must hold for its next record to be looked at. */
static inline size_t needed(const struct pl_scanner *scanner, const struct pl_read_buffer *buffer)
{
	const size_t least = sizeof(struct perf_event_header);

	return pl_read_buffer_held(buffer) < least ? least : MAX(read_header(scanner, buffer).size, least);
}

static inline bool holds_record(const struct pl_scanner *scanner, const struct pl_read_buffer *buffer)
{
	return pl_read_buffer_held(buffer) >= needed(scanner, buffer);
}

static inline enum pl_next take_record(struct pl_scanner *scanner, struct pl_read_buffer *buffer,
				       struct perf_event_header **record, GError **error)
{
	struct perf_event_header header = read_header(scanner, buffer);

	if (G_UNLIKELY(header.size < sizeof(header) || (header.size % sizeof(u64) && header.type < PL_RECORD_ATTR)))
		return pl_scanner_fail(scanner, error, "a record has an impossible size");
	*record = pl_read_buffer_take(buffer, header.size);
	scanner->last_buffer = buffer;
	if (G_UNLIKELY(scanner->swapped))
		**record = header;
	return PL_NEXT_RECORD;
}

static enum pl_next start_unpacking(struct pl_scanner *scanner, const struct perf_event_header *record, GError **error)
{
	struct pl_cursor body = pl_cursor_over(record + 1, record->size - sizeof(*record));

	body.swapped = scanner->swapped;
	if (record->type == PL_RECORD_COMPRESSED2)
		body = pl_take_part(&body, pl_take_u64(&body));
	if (body.overrun)
		return pl_scanner_fail(scanner, error, "a compressed record is shorter than it says");
	if (!scanner->unpacker)
		scanner->unpacker = ZSTD_createDCtx();
	scanner->packed = (ZSTD_inBuffer){ body.at, pl_cursor_left(&body), 0 };
	scanner->unpacker_has_more = true;
	return PL_NEXT_RECORD;
}

/* PL_NEXT_END means that it needs another compressed record. */
static enum pl_next next_unpacked(struct pl_scanner *scanner, struct perf_event_header **record, GError **error)
{
	struct pl_read_buffer *buffer = &scanner->unpacked;

	while (!holds_record(scanner, buffer)) {
		if (!scanner->unpacker_has_more)
			return PL_NEXT_END;
		pl_read_buffer_compact(buffer, UNPACKED_CAPACITY);

		ZSTD_outBuffer output = { buffer->data, buffer->capacity, buffer->end };
		size_t status = ZSTD_decompressStream(scanner->unpacker, &output, &scanner->packed);

		if (ZSTD_isError(status))
			return pl_scanner_fail(scanner, error, ZSTD_getErrorName(status));
		buffer->end = output.pos;
		scanner->unpacker_has_more = scanner->packed.pos < scanner->packed.size || output.pos == output.size;
	}
	scanner->is_verbatim = false;
	return take_record(scanner, buffer, record, error);
}

static enum pl_next read_on(struct pl_scanner *scanner, GError **error)
{
	struct pl_read_buffer *input = &scanner->input;

	while (!holds_record(scanner, input)) {
		scanner->has_idled = input->is_pipe && !scanner->has_idled &&
				     !poll(&(struct pollfd){ .fd = input->fd, .events = POLLIN }, 1, 0);
		if (scanner->has_idled)
			return PL_NEXT_IDLE;
		if (pl_read_buffer_fill(input, needed(scanner, input)))
			continue;
		if (input->errnum) {
			pl_fail_errno(error, input->errnum, "cannot read %s at offset %" PRIu64, scanner->name,
				      scanner->offset);
			return PL_NEXT_ERROR;
		}
		scanner->is_cut |= pl_read_buffer_peek(input, 1) || pl_read_buffer_held(&scanner->unpacked);
		return PL_NEXT_END;
	}
	return PL_NEXT_RECORD;
}

enum pl_next pl_scanner_next(struct pl_scanner *scanner, struct perf_event_header **record, GError **error)
{
	for (;;) {
		enum pl_next next = scanner->unpacker ? next_unpacked(scanner, record, error) : PL_NEXT_END;

		if (next != PL_NEXT_END)
			return next;
		scanner->offset = scanner->input.offset;
		scanner->is_verbatim = !scanner->input.is_pipe && !scanner->swapped;
		next = G_LIKELY(holds_record(scanner, &scanner->input)) ? PL_NEXT_RECORD : read_on(scanner, error);
		if (next == PL_NEXT_RECORD)
			next = take_record(scanner, &scanner->input, record, error);
		if (next != PL_NEXT_RECORD ||
		    ((*record)->type != PL_RECORD_COMPRESSED && (*record)->type != PL_RECORD_COMPRESSED2))
			return next;
		if (start_unpacking(scanner, *record, error) == PL_NEXT_ERROR)
			return PL_NEXT_ERROR;
	}
}

/* Perf never compresses a record that has a tail, and reading one would move the packed bytes. */
static void drop_packed(struct pl_scanner *scanner)
{
	scanner->unpacker_has_more = false;
}

const void *pl_scanner_take_tail(struct pl_scanner *scanner, size_t size)
{
	drop_packed(scanner);
	if (pl_read_buffer_peek(&scanner->input, size))
		return pl_read_buffer_take(&scanner->input, size);
	pl_scanner_skip_tail(scanner, size);
	return NULL;
}

void pl_scanner_skip_tail(struct pl_scanner *scanner, u64 size)
{
	drop_packed(scanner);
	scanner->is_cut |= !pl_read_buffer_skip(&scanner->input, size);
}

void pl_scanner_clear(struct pl_scanner *scanner)
{
	pl_read_buffer_release(&scanner->input);
	pl_read_buffer_release(&scanner->unpacked);
	ZSTD_freeDCtx(g_steal_pointer(&scanner->unpacker));
}
