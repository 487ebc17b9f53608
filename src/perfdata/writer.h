/*
 * Writes a perf.data that stock perf reads. Records must come in time order. The catalog goes before them, so all that
 * was flushed can be read whatever becomes of the writer.
 * The order of calls is: new, start, (write and flush), finish, free.
 */
#pragma once

#include <sys/stat.h>

#include "stream/summary.h"

struct pl_writer_options {
	const char *path;	  /* "-" is standard output, in pipe mode */
	int compression;	  /* a zstd level; 0 for none */
	u64 max_size;		  /* in bytes, of all files together; 0 for no limit */
	u64 switch_size;	  /* start a new file after so many bytes; 0 for never */
	u64 switch_nanoseconds;	  /* or after so long */
	bool switch_on_request;	  /* or at pl_writer_switch() */
	u64 max_files;		  /* of those, the oldest are removed so that only so many stay; 0 for no limit */
	const struct stat *owner; /* NULL, or the file whose owner, group and permissions it gets */
	bool appears_whole;	  /* the file gets its name at the finish, not at the start */
	bool replaces_nothing;	  /* a file of that name is an error, where it would become NAME.old */
};

struct pl_writer;

/* Finds out whether the output can be written, and replaces nothing. */
struct pl_writer *pl_writer_new(const struct pl_writer_options *options, struct pl_notes *notes, GError **error);
void pl_writer_free(struct pl_writer *writer);

typedef struct pl_writer pl_writer;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_writer, pl_writer_free)

/* Call once the run has really started: an older file becomes NAME.old here. Borrows @catalog until finish. */
bool pl_writer_start(struct pl_writer *writer, const struct pl_catalog *catalog, GError **error);
/* Borrows an array of struct pl_statistic. Whenever it has changed, a flush and the end of a file store it. */
void pl_writer_set_statistics(struct pl_writer *writer, const GArray *statistics);
bool pl_writer_write(struct pl_writer *writer, const struct perf_event_header *record, GError **error);
/* Call whenever the source is idle. */
bool pl_writer_flush(struct pl_writer *writer, GError **error);
/* Finishes this file, and goes on in a new one. With any switch option, files are named NAME.TIMESTAMP as by perf. */
bool pl_writer_switch(struct pl_writer *writer, GError **error);
bool pl_writer_finish(struct pl_writer *writer, GError **error);

/* Whether max_size is reached, so that the run should stop. What is written after that is counted as missed. */
bool pl_writer_is_full(const struct pl_writer *writer);
const struct pl_summary *pl_writer_summary(const struct pl_writer *writer);
/* Bytes written, in all files. */
u64 pl_writer_size(const struct pl_writer *writer);
