/* The formats that "probelet convert" writes. formats.def lists them, and the command makes its options from that. */
#pragma once

#include "base/buffer.h"
#include "output/ctf/ctf.h"

struct pl_export_format {
	const char *option; /* without its dashes; NULL ends the table */
	const char *help;
	const char *binary_name; /* what to call it when it must not go to a terminal; NULL for text */
	/* A format has one of these two. They borrow their arguments. */
	struct pl_sink *(*to_file)(struct pl_buffer *out, struct pl_stream *stream);
	struct pl_sink *(*to_directory)(struct pl_ctf_directory *directory, struct pl_stream *stream,
					const struct pl_ctf_options *options, GError **error);
};

extern const struct pl_export_format pl_export_formats[];

#define PL_DIRECTORY_FORMAT(option, sink_new, help)
#define PL_FILE_FORMAT(option, sink_new, help, binary_name) \
	struct pl_sink *sink_new(struct pl_buffer *out, struct pl_stream *stream);
#include "output/formats.def"
#undef PL_DIRECTORY_FORMAT
#undef PL_FILE_FORMAT
