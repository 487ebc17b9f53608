/* Reads a script's maps into the samples that model/map_rows.h describes. */
#pragma once

#include "base/buffer.h"
#include "instance/instance.h"

struct pl_map_dump {
	const struct pl_codegen *codegen;
	const char *script_path;
	const struct pl_table *table;
	const struct pl_event *event;
	const struct pl_type *key, *value; /* as the samples have them; @key may be NULL */
	u32 unit_offset, key_offset, value_offset;
	u32 elapsed_offset; /* 0 without that field */
	u64 start_time;	    /* of the run */
	int iterator;	    /* a link, or -1 */
};

/* Adds the map's event to the catalog. */
struct pl_map_dump *pl_map_dump_new(struct pl_instance *instance, const struct pl_table *table, bool is_periodic,
				    GError **error);
void pl_map_dump_free(struct pl_map_dump *dump);
/* From now on the map is read as live/bpf/map_iterator.h describes, where the kernel can. */
void pl_map_dump_use_iterator(struct pl_map_dump *dump, const struct btf *kernel_btf);
bool pl_map_dump_write(const struct pl_map_dump *dump, u64 time, struct pl_buffer *out, GError **error);

bool pl_map_dump_is_last_row(const struct perf_event_header *row);
/*
 * Writes the @records of one dump again, with the rows of equal keys as one. It uses them as its memory. Returns how
 * many rows of a HASH it has added to others, since only the script knows whether that makes sense.
 */
u64 pl_map_dump_merge(const struct pl_map_dump *dump, struct pl_buffer *records, struct pl_buffer *out);
