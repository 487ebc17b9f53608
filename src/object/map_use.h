/* What a script's code does with each of its maps: what a libbpf program's loader knows without being told. */
#pragma once

#include "object/script.h"

enum pl_map_part {
	PL_PART_KEY,
	PL_PART_VALUE, /* or the record that is sent to it */
};

/* A place in a map that gets a result of bpf_get_stackid(), or an array there that is indexed by a log2(). */
struct pl_found_field {
	enum pl_map_part part;
	u32 offset;
	enum pl_hint hint;
};

struct pl_map_use {
	bool is_updated, is_deleted_from;
	bool holds_times;	    /* each value is one reading of a clock */
	bool has_stack_fields;	    /* of a stack-trace map: its ids were seen to go into another map */
	GArray *fields;		    /* struct pl_found_field */
	const struct pl_type *sent; /* of an output map: the one struct that is sent to it, or NULL */
	GPtrArray *sent_names;	    /* the names of all structs that are */
};

/*
 * A struct pl_map_use for each name in the ".maps" section, once the script's maps are listed. The types are made in
 * @types.
 */
GHashTable *pl_map_uses_find(const struct pl_script *script, struct pl_types *types);
