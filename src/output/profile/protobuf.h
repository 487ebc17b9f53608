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
