/* A moving view of part of a file, or of a pipe. Several can share a file. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"

/* Starts with the first five set, and the rest zeroed. It allocates at the first read. */
struct pl_read_buffer {
	int fd;
	bool is_pipe;
	u64 offset; /* of the next byte */
	u64 limit;  /* where the part ends */
	size_t capacity;
	int errnum;
	/* Private. */
	u8 *data;
	size_t start;
	size_t end;
};

/* Moves what is held to the front, with room for @size bytes in all. */
void pl_read_buffer_compact(struct pl_read_buffer *buffer, size_t size);
bool pl_read_buffer_fill(struct pl_read_buffer *buffer, size_t size);
/* Passes over any number of bytes. False when the input ends first. */
bool pl_read_buffer_skip(struct pl_read_buffer *buffer, u64 size);
/* Frees the memory. A buffer on a file can be read on afterwards. */
void pl_read_buffer_release(struct pl_read_buffer *buffer);

static inline size_t pl_read_buffer_held(const struct pl_read_buffer *buffer)
{
	return buffer->end - buffer->start;
}

/* The next @size bytes, not aligned, without passing them. NULL when the input ends first, or fails. */
static inline void *pl_read_buffer_peek(struct pl_read_buffer *buffer, size_t size)
{
	return G_LIKELY(pl_read_buffer_held(buffer) >= size) || pl_read_buffer_fill(buffer, size)
		       ? buffer->data + buffer->start
		       : NULL;
}

/* Passes @size bytes that are held, and returns them aligned. They are valid until the next call. */
static inline void *pl_read_buffer_take(struct pl_read_buffer *buffer, size_t size)
{
	u8 *bytes = buffer->data + buffer->start;
	size_t excess = buffer->start % sizeof(u64);

	buffer->start += size;
	buffer->offset += size;
	return G_LIKELY(!excess) ? bytes : memmove(bytes - excess, bytes, size);
}

/* The next record, if it is a sample that is held whole and aligned; otherwise NULL. */
static inline const struct perf_event_header *pl_read_buffer_held_sample(const struct pl_read_buffer *buffer)
{
	if (pl_read_buffer_held(buffer) < sizeof(struct perf_event_header) || buffer->start % sizeof(u64))
		return NULL;

	const struct perf_event_header *record = (const void *)(buffer->data + buffer->start);
	bool is_whole = record->size && record->size % sizeof(u64) == 0 && record->size <= pl_read_buffer_held(buffer);

	return record->type == PERF_RECORD_SAMPLE && is_whole ? record : NULL;
}

/* A file without a name under $TMPDIR, for what cannot be read twice; -1 on failure. */
int pl_open_scratch_file(GError **error);
