/*
 * CTF 1.8 as perf writes it, with its names: a folder with "metadata" and one "perf_stream_N" for each CPU. Typed
 * events keep their structure, and lost events are the packets' events_discarded.
 */
#pragma once

#include "output/ctf/directory.h"
#include "stream/stream.h"

struct pl_ctf_options {
	bool all;	  /* also comm, fork, exit and mmap records */
	bool time_of_day; /* give the clock its offset to the wall clock */
};

/* Borrows @folder and @stream. The caller publishes the folder. */
struct pl_sink *pl_ctf_sink_new(struct pl_ctf_folder *folder, struct pl_stream *stream,
				const struct pl_ctf_options *options, GError **error);
