/*
 * How a script's struct becomes a raw record: after the header its 8-byte words, without their padding bits and
 * without those that lie inside a STRING or BYTES; then a locator for each of those; then their used parts.
 */
#pragma once

#include "model/type.h"

#define PL_MAX_EVENT_SIZE 32768

struct pl_record_layout_word {
	u32 source; /* its offset in the struct */
	u64 mask;
};

struct pl_record_layout_variable {
	u32 source;
	u32 capacity;
	u32 locator; /* its offset in the record */
	bool is_string;
};

struct pl_record_layout {
	const struct pl_type *source, *stored;
	struct pl_record_layout_word *words;
	struct pl_record_layout_variable *variables;
	u32 word_count, variable_count;
	u32 max_size; /* of the record */
};

/* It lives as long as @types. */
const struct pl_record_layout *pl_record_layout_new(struct pl_types *types, const struct pl_type *source);

/* A mask for each 8-byte word of @type, with the bits that are not padding. The caller frees it. */
u64 *pl_type_masks(const struct pl_type *type);
