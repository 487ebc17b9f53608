/* Writes the fields of a Protocol Buffers message. */
#pragma once

#include "base/buffer.h"

static inline void pl_put_varint(struct pl_buffer *out, u64 value)
{
	for (; value >= 0x80; value >>= 7)
		pl_put_char(out, (char)(value | 0x80));
	pl_put_char(out, (char)value);
}

static inline void pl_protobuf_number(struct pl_buffer *out, u32 field, u64 value)
{
	pl_put_varint(out, field << 3);
	pl_put_varint(out, value);
}

/* Moves @content, which is a message, a string or packed numbers, into a field of @out. */
static inline void pl_protobuf_move(struct pl_buffer *out, u32 field, struct pl_buffer *content)
{
	pl_put_varint(out, field << 3 | 2);
	pl_put_varint(out, content->length);
	pl_put(out, content->data, content->length);
	content->length = 0;
}

static inline void pl_protobuf_fixed64(struct pl_buffer *out, u32 field, u64 value)
{
	pl_put_varint(out, field << 3 | 1);
	pl_put_binary(out, u64, GUINT64_TO_LE(value));
}

/*
 * Starts a field whose content is then appended to @out, which must be a buffer that grows. Returns where the content
 * starts, for pl_protobuf_close().
 */
static inline size_t pl_protobuf_open(struct pl_buffer *out, u32 field)
{
	pl_put_varint(out, field << 3 | 2);
	pl_put_char(out, 0);
	return out->length;
}

/* Fills in the length. One byte was left for it, so a content of more than 127 bytes moves up. */
static inline void pl_protobuf_close(struct pl_buffer *out, size_t start)
{
	size_t length = out->length - start, extra = (g_bit_storage(length) - 1) / 7;

	if (extra) {
		pl_buffer_reserve(out, extra);
		memmove(out->data + start + extra, out->data + start, length);
		out->length += extra;
	}
	for (size_t i = 0; i <= extra; i++, length >>= 7)
		out->data[start - 1 + i] = (char)(i < extra ? length | 0x80 : length);
}
