#include "instance/record_layout.h"

#include "instance/fields.h"
#include "instance/runtime.h"

static void mark(u64 *masks, const struct pl_member *part)
{
	const struct pl_type *type = part->type;

	if (pl_type_is_compound(type)) {
		for (u32 i = 0; i < type->count; i++) {
			struct pl_member member = type->members[i];

			member.bit_offset += part->bit_offset;
			mark(masks, &member);
		}
	} else if (type->kind == PL_TYPE_ARRAY) {
		for (u32 i = 0; i < type->count; i++)
			mark(masks, &(struct pl_member){ "", type->element,
							 part->bit_offset + i * type->element->size * 8, 0 });
	} else {
		for (u32 bit = part->bit_offset; bit < part->bit_offset + (part->bit_size ?: type->size * 8); bit++)
			masks[bit / 64] |= UINT64_C(1) << bit % 64;
	}
}

u64 *pl_type_masks(const struct pl_type *type)
{
	u64 *masks = g_new0(u64, type->size / 8 + 1);

	mark(masks, &(struct pl_member){ .type = type });
	return masks;
}

static bool is_variable(const struct pl_type *type)
{
	return (type->kind == PL_TYPE_CHARS && type->hint == PL_HINT_STRING) ||
	       (type->kind == PL_TYPE_STRUCT && type->hint == PL_HINT_BYTES && type->count == 2 && type->size >= 4);
}

static const struct pl_type *stored_variable(const struct pl_type *source)
{
	static const struct pl_type bytes = { PL_TYPE_SEQUENCE, PL_HINT_BYTES, "u8[]", 4, .element = &pl_type_u8 };

	return source->hint == PL_HINT_BYTES ? &bytes : &pl_type_string;
}

/* Returns where each word of the struct goes in the record. */
static u32 *place_words(struct pl_record_layout *layout, struct pl_types *types)
{
	const struct pl_type *source = layout->source;
	u32 count = PL_ROUND_UP(source->size, 8) / 8, *places = g_new0(u32, count + 1);
	g_autofree u64 *masks = g_new0(u64, count + 1);
	g_autofree bool *dropped = g_new0(bool, count + 1);

	for (const struct pl_member *member = source->members; member < source->members + source->count; member++) {
		u32 start = member->bit_offset / 8;

		if (!is_variable(member->type))
			mark(masks, member);
		else
			for (u32 word = PL_ROUND_UP(start, 8) / 8; word < (start + member->type->size) / 8; word++)
				dropped[word] = true;
	}
	layout->words = pl_types_alloc(types, count * sizeof(*layout->words));
	for (u32 word = 0; word <= count; word++) {
		places[word] = PL_RAW_HEADER_SIZE + layout->word_count * 8;
		if (word < count && !dropped[word])
			layout->words[layout->word_count++] = (struct pl_record_layout_word){ word * 8, masks[word] };
	}
	return places;
}

const struct pl_record_layout *pl_record_layout_new(struct pl_types *types, const struct pl_type *source)
{
	struct pl_record_layout *layout = pl_types_alloc(types, sizeof(*layout));

	layout->source = source;
	layout->variables = pl_types_alloc(types, source->count * sizeof(*layout->variables));

	g_autofree u32 *places = place_words(layout, types);
	struct pl_fields fields = { .size = PL_RAW_HEADER_SIZE + layout->word_count * 8 };

	for (u32 i = 0; i < source->count; i++) {
		struct pl_member member = source->members[i];
		bool is_string = member.type->kind == PL_TYPE_CHARS;

		if (!is_variable(member.type)) {
			member.bit_offset = places[member.bit_offset / 64] * 8 + member.bit_offset % 64;
			pl_fields_place(&fields, member);
			continue;
		}

		/* A string that fills its array still gets a NUL. */
		u32 capacity = is_string ? member.type->size + 1 : member.type->members[1].type->size;
		u32 locator = pl_fields_add(&fields, member.name, stored_variable(member.type));

		layout->variables[layout->variable_count++] =
			(struct pl_record_layout_variable){ member.bit_offset / 8, capacity, locator, is_string };
		layout->max_size += capacity;
	}
	layout->max_size += fields.size;
	layout->stored = pl_fields_finish(&fields, types);
	return layout;
}
