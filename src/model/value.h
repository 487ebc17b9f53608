/* Typed values inside a raw record, or inside a map's key or value. No access goes outside those bytes. */
#pragma once

#include "model/type.h"

struct pl_value {
	const struct pl_type *type;
	const u8 *data; /* all the bytes; a STRING's or SEQUENCE's offset counts from here */
	u32 size;
	u32 bit_offset;
	u32 bit_size; /* 0 unless it is a bitfield */
};

static inline struct pl_value pl_value_of(const struct pl_type *type, const void *data, u32 size)
{
	return (struct pl_value){ .type = type, .data = data, .size = size };
}

/* @member is one of the type's own, or comes from pl_members, pl_type_walk_leaves() or pl_type_find(). */
static inline struct pl_value pl_value_member(const struct pl_value *value, const struct pl_member *member)
{
	return (struct pl_value){ member->type, value->data, value->size, value->bit_offset + member->bit_offset,
				  member->bit_size };
}

/* A part of @value, by a path as pl_type_find() takes it. @value may be without a type. */
bool pl_value_find(const struct pl_value *value, const char *path, struct pl_value *found);

/* False when the bytes end before the value does. Such a number reads as 0, and such text is cut. */
static inline bool pl_value_is_whole(const struct pl_value *value)
{
	return (u64)value->bit_offset + (value->bit_size ?: (u64)value->type->size * 8) <= (u64)value->size * 8;
}

/* INT, BOOL or ENUM, sign-extended when its type is signed. */
unsigned __int128 pl_value_int128(const struct pl_value *value);

/* The integer of 4 or 8 bytes at @at. */
static inline u64 pl_value_word(const struct pl_type *type, const u8 *at)
{
	u64 wide;
	u32 narrow;

	if (type->size == sizeof(wide)) {
		memcpy(&wide, at, sizeof(wide));
		return wide;
	}
	memcpy(&narrow, at, sizeof(narrow));
	return type->is_signed ? (u64)(s32)narrow : narrow;
}

/* The low 64 bits of pl_value_int128(). */
static inline u64 pl_value_int(const struct pl_value *value)
{
	if (G_LIKELY(!value->bit_size && (value->type->size == 8 || value->type->size == 4) &&
		     pl_value_is_whole(value)))
		return pl_value_word(value->type, value->data + value->bit_offset / 8);
	return pl_value_int128(value);
}

double pl_value_float(const struct pl_value *value);
/* The name of an ENUM's value, or NULL when it has none. */
const char *pl_value_enumerator(const struct pl_value *value);
/* CHARS or STRING: the text before the first NUL. It need not be terminated. */
const char *pl_value_text(const struct pl_value *value, size_t *length);
/* The bytes that hold any value; for a STRING or SEQUENCE, those that it points to. */
const u8 *pl_value_bytes(const struct pl_value *value, size_t *size);
/* Whether all those bytes are zero. */
bool pl_value_is_zero(const struct pl_value *value);
/* ARRAY or SEQUENCE. */
u32 pl_value_count(const struct pl_value *value);
struct pl_value pl_value_element(const struct pl_value *value, u32 index);
