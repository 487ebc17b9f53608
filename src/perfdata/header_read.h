/* Builds a catalog from what perf says about a recording: in its header, or in pipe mode in its first records. */
#pragma once

#include "base/cursor.h"
#include "perfdata/format.h"
#include "perfdata/read_buffer.h"

/* Starts with the first three set, and the rest zeroed. */
struct pl_header_reader {
	const char *name;
	struct pl_catalog *catalog;
	struct pl_read_buffer *input;
	struct pl_file_header header; /* in this machine's byte order */
	bool swapped;
	bool is_pipe_mode;
	bool is_cut;
	bool has_data_files; /* its samples are in data.0, data.1 and so on beside it */
	u64 unknown_features;
};

/* Reads the header at the start of the input. What is no perf.data is named for what it is. */
bool pl_header_read_start(struct pl_header_reader *reader, GError **error);
/* File mode. In a file that @is_ours, the second takes only what the catalog lacks. It goes on past a bad feature. */
bool pl_header_read_attrs(struct pl_header_reader *reader, u64 file_size, GError **error);
bool pl_header_read_features(struct pl_header_reader *reader, u64 file_size, bool is_ours, GError **error);
/* Learns from the body of an ATTR, EVENT_UPDATE or FEATURE record. It ignores the others. */
bool pl_header_take_record(struct pl_header_reader *reader, u32 type, struct pl_cursor *body, GError **error);
/* Names the events that still have no name, and checks that their samples can be told apart. */
bool pl_header_finish(struct pl_header_reader *reader, GError **error);
