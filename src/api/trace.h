/* What stands behind the opaque types of <probelet/probelet.h>. */
#pragma once

#include <probelet/probelet.h>

#include "base/buffer.h"
#include "live/config.h"
#include "stream/stream.h"

struct probelet_event {
	struct probelet_trace *trace;
	const struct pl_item *item;
};

struct probelet_trace {
	struct pl_source *source;
	struct pl_stream *stream; /* NULL when the trace could not be opened */
	GError *error;
	bool has_started;
	bool has_ended;
	struct probelet_event event;
	struct pl_buffer json; /* the last text that was handed out */
	GHashTable *fields;    /* an event class to its GArray of struct pl_member, made at the first use */
	GPtrArray *tables;     /* by event class: struct pl_columns, or NULL */
	struct pl_sink *maps;  /* prints into @results */
	struct pl_buffer results;
	struct pl_notes notes;
	GQueue warnings;
	char *taken_warning;
	/* For a loop in Python. */
	struct pl_batch *batch;
	u64 batch_count;
	enum probelet_step batch_step; /* what followed the last batch */
	/* For a script. */
	struct pl_session *session;
	struct pl_event_spec *script;
	struct pl_live_config config;
	struct pl_live_requests requests;
	int exit_status;
};

/* Terminates what was appended to @trace->json, and hands it out. The next text takes its place. */
static inline const char *pl_trace_take_json(struct probelet_trace *trace)
{
	pl_put_char(&trace->json, '\0');
	trace->json.length = 0;
	return trace->json.data;
}
