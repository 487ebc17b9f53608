/* Reads the parts in which trace's events hold captured memory. They are untrusted bytes. */
#pragma once

#include "base/cursor.h"
#include "trace_events.h"

struct pl_part {
	bool exists;
	u8 slot;
	u8 flags;
	struct pl_cursor bytes;
};

static inline struct pl_part pl_take_captured(struct pl_cursor *data)
{
	struct pl_part part;

	part.slot = pl_take_u8(data);
	part.flags = pl_take_u8(data);
	part.bytes = pl_take_part(data, pl_take_u16(data));
	part.exists = !data->overrun;
	return part;
}

static inline bool pl_part_is_readable(const struct pl_part *part)
{
	return part->exists && !(part->flags & PL_PART_UNREADABLE);
}

/* Keeps no more than @size bytes. */
static inline void pl_shorten_part(struct pl_part *part, size_t size)
{
	if (pl_cursor_left(&part->bytes) > size) {
		part->bytes.end = part->bytes.at + size;
		part->flags |= PL_PART_CUT;
	}
}
