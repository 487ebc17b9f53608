/*
 * CTF 1.8 as perf writes it, with its names: a directory with "metadata" and one "perf_stream_N" for each CPU. Typed
 * events keep their structure, and lost events are the packets' events_discarded.
 */
#pragma once

#include "output/ctf/directory.h"
#include "stream/stream.h"

struct pl_ctf_options {
	bool all;	  /* also comm, fork, exit and mmap records */
	bool time_of_day; /* give the clock its offset to the wall clock */
};

/* Borrows @directory and @stream. The caller publishes the directory. */
struct pl_sink *pl_ctf_sink_new(struct pl_ctf_directory *directory, struct pl_stream *stream,
				const struct pl_ctf_options *options, GError **error);
