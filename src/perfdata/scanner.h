/* Splits the data of a perf.data into records, in the order of the file, and unpacks those that are compressed. */
#pragma once

#include <zstd.h>

#include "perfdata/format.h"
#include "perfdata/read_buffer.h"
#include "stream/source.h"

/* Starts with the first three set, and the rest zeroed. */
struct pl_scanner {
	const char *name;
	struct pl_read_buffer input;
	bool swapped;
	u64 offset;	  /* of the last record, or of the compressed one that held it; at the end, of the end */
	bool is_verbatim; /* the last record can be read again at @offset */
	bool is_cut;	  /* the input ended inside a record */
	struct pl_read_buffer *last_buffer; /* which the last record came from */
	/* Private. */
	bool has_idled;
	ZSTD_DCtx *unpacker;
	ZSTD_inBuffer packed;
	bool unpacker_has_more;
	struct pl_read_buffer unpacked;
};

/* The record's header is in this machine's byte order. It is aligned, and valid until the next call. */
enum pl_next pl_scanner_next(struct pl_scanner *scanner, struct perf_event_header **record, GError **error);
/* Takes the bytes that follow a record without being counted in its size. NULL when the input ends first. */
const void *pl_scanner_take_tail(struct pl_scanner *scanner, size_t size);
void pl_scanner_skip_tail(struct pl_scanner *scanner, u64 size);
void pl_scanner_clear(struct pl_scanner *scanner);

/* Sets an error that names the file and the offset, and returns PL_NEXT_ERROR. */
enum pl_next pl_scanner_fail(const struct pl_scanner *scanner, GError **error, const char *problem);
