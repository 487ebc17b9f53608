#include "model/value.h"

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

bool pl_value_find(const struct pl_value *value, const char *path, struct pl_value *found)
{
	struct pl_member member;

	if (!value->type || !pl_type_find(value->type, path, &member))
		return false;
	*found = pl_value_member(value, &member);
	return true;
}

unsigned __int128 pl_value_int128(const struct pl_value *value)
{
	u32 width = value->bit_size ?: value->type->size * 8;
	u32 shift = value->bit_offset % 8;
	unsigned __int128 bits = 0;

	if (!width || width > 128 || !pl_value_is_whole(value))
		return 0;

	const u8 *at = value->data + value->bit_offset / 8;
	u32 size = (shift + width + 7) / 8;

	memcpy(&bits, at, MIN(size, sizeof(bits)));
	bits >>= shift;
	if (size > sizeof(bits))
		bits |= (unsigned __int128)at[sizeof(bits)] << (128 - shift);
	bits <<= 128 - width;
	return value->type->is_signed ? (unsigned __int128)((__int128)bits >> (128 - width)) : bits >> (128 - width);
}

double pl_value_float(const struct pl_value *value)
{
	union {
		u64 bits;
		float narrow;
		double wide;
	} number = { pl_value_int(value) };

	return value->type->size == sizeof(float) ? number.narrow : number.wide;
}

const char *pl_value_enumerator(const struct pl_value *value)
{
	u64 mask = value->type->size < 8 ? (UINT64_C(1) << value->type->size * 8) - 1 : UINT64_MAX;
	u64 number = pl_value_int(value);

	for (u32 i = 0; i < value->type->count; i++)
		if (!(((u64)value->type->enumerators[i].value ^ number) & mask))
			return value->type->enumerators[i].name;
	return NULL;
}

const u8 *pl_value_bytes(const struct pl_value *value, size_t *size)
{
	u32 start = value->bit_offset / 8;
	u32 length = value->type->size;

	if (value->type->kind == PL_TYPE_STRING || value->type->kind == PL_TYPE_SEQUENCE) {
		u32 location = pl_value_int(value);

		start = (location & 0xffff) + (value->type->is_relative ? start + sizeof(location) : 0);
		length = location >> 16;
	}
	*size = start < value->size ? MIN(length, value->size - start) : 0;
	return *size ? value->data + start : (const u8 *)"";
}

const char *pl_value_text(const struct pl_value *value, size_t *length)
{
	const char *text = (const char *)pl_value_bytes(value, length);

	*length = strnlen(text, *length);
	return text;
}

u32 pl_value_count(const struct pl_value *value)
{
	size_t size;

	if (value->type->kind == PL_TYPE_ARRAY)
		return value->type->count;
	pl_value_bytes(value, &size);
	return size / value->type->element->size;
}

struct pl_value pl_value_element(const struct pl_value *value, u32 index)
{
	struct pl_value element = *value;

	if (value->type->kind == PL_TYPE_SEQUENCE) {
		size_t size;

		element.data = pl_value_bytes(value, &size);
		element.size = size;
		element.bit_offset = 0;
	}
	element.type = value->type->element;
	element.bit_offset += index * element.type->size * 8;
	return element;
}

bool pl_value_is_zero(const struct pl_value *value)
{
	size_t size;
	const u8 *bytes = pl_value_bytes(value, &size);

	for (size_t i = 0; i < size; i++)
		if (bytes[i])
			return false;
	return true;
}
