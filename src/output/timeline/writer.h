/* What a timeline asks of a file format. The timeline decides what goes on which track, and a writer only encodes it.
 */
#pragma once

#include "base/buffer.h"
#include "stream/stream.h"

/* Something that happened at one moment. */
struct pl_timeline_mark {
	const struct pl_task *task;
	const char *category; /* a constant */
	const char *name;     /* untrusted bytes */
	size_t name_length;
	u64 time;
	const struct pl_buffer *arguments; /* the members of a JSON object, each after a comma; may be NULL */
	/* An arrow leads from the mark that starts it to the one that ends it. Its number is never 0. */
	u64 starts_arrow;
	u64 ends_arrow;
};

enum pl_track_kind {
	PL_TRACK_THREAD,
	PL_TRACK_STATES,   /* of a thread */
	PL_TRACK_LIFETIME, /* of a process */
	PL_TRACK_SIDE,	   /* in a process, for slices that are not on their thread's track */
	PL_TRACK_CPU,
	PL_TRACK_RECORDING, /* for what concerns all tracks */
};

struct pl_track {
	enum pl_track_kind kind;
	const struct pl_task *task; /* NULL for the last two kinds */
	u64 number;		    /* of a side track or a CPU */
};

struct pl_timeline_process {
	struct pl_task task; /* its main thread */
	s32 parent;	     /* 0 when its start was not recorded */
	u64 start;	     /* or else that of the recording */
	char *command_line;  /* untrusted bytes; NULL when it was not recorded */
};

/* Calls need not come in the order of their times. */
struct pl_timeline_writer {
	/* Before a thread's first mark, and whenever it has a new name. */
	void (*name_thread)(struct pl_timeline_writer *writer, const struct pl_task *task, u64 time);
	/* Once, when all is known about it. NULL for a format that names a process after its main thread. */
	void (*name_process)(struct pl_timeline_writer *writer, const struct pl_timeline_process *process);
	void (*instant)(struct pl_timeline_writer *writer, struct pl_track track, const struct pl_timeline_mark *mark);
	/* From @start to the mark's time. */
	void (*slice)(struct pl_timeline_writer *writer, struct pl_track track, u64 start,
		      const struct pl_timeline_mark *mark);
	/* One end of a slice on a side track. */
	void (*edge)(struct pl_timeline_writer *writer, struct pl_track track, bool is_start,
		     const struct pl_timeline_mark *mark);
	void (*counter)(struct pl_timeline_writer *writer, const struct pl_timeline_mark *mark, s64 value);
	/* A sample of a profile. NULL for a format that shows those as instants. */
	void (*sample)(struct pl_timeline_writer *writer, const struct pl_sample *sample);
	void (*finish)(struct pl_timeline_writer *writer, const struct pl_summary *summary, u64 time);
	void (*free)(struct pl_timeline_writer *writer);
	bool shows_states; /* and arrows */
	/* A slice is stored as two edges, and a reader pairs those by their times alone. */
	bool pairs_edges_by_time;
};

/* These borrow their arguments. */
struct pl_timeline_writer *pl_trace_event_writer_new(struct pl_buffer *out, struct pl_stream *stream);
struct pl_timeline_writer *pl_pftrace_writer_new(struct pl_buffer *out, struct pl_stream *stream);
