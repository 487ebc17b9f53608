/* A stream decodes a source's records, keeps the state of tasks, selects, counts, and feeds a sink. */
#pragma once

#include "stream/source.h"
#include "stream/stack_ids.h"
#include "stream/summary.h"
#include "stream/tasks.h"

/* An output format. It gets items of every kind, and ignores those that it has no use for. */
struct pl_sink {
	bool (*item)(struct pl_sink *sink, const struct pl_item *item, GError **error);
	/* The source is idle, so show what there is. May be NULL. */
	bool (*flush)(struct pl_sink *sink, GError **error);
	bool (*finish)(struct pl_sink *sink, const struct pl_summary *summary, GError **error);
	void (*free)(struct pl_sink *sink);
};

static inline void pl_sink_free(struct pl_sink *sink)
{
	sink->free(sink);
}

typedef struct pl_sink pl_sink;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_sink, pl_sink_free)

/* A sink that feeds two others, which it borrows. */
struct pl_sink *pl_sink_pair_new(struct pl_sink *first, struct pl_sink *second);

/* A choice of samples by their times and threads alone. */
struct pl_scope {
	u64 start, end;
	GHashTable *pids, *tids; /* NULL for all */
};

static inline bool pl_scope_has_thread(const struct pl_scope *scope, s32 pid, s32 tid)
{
	return (!scope->pids || g_hash_table_contains(scope->pids, GINT_TO_POINTER(pid))) &&
	       (!scope->tids || g_hash_table_contains(scope->tids, GINT_TO_POINTER(tid)));
}

struct pl_stream {
	struct pl_source *source;
	const struct pl_catalog *catalog;
	struct pl_tasks *tasks;
	struct pl_stacks *stacks;
	struct pl_stack_ids *stack_ids;
	struct pl_notes *notes;
	struct pl_summary summary;
	/* Optional. Asked about each sample but a map's; one that it refuses counts as filtered. */
	bool (*keep)(void *data, const struct pl_item *item);
	void *keep_data;
	bool keeps_some_tasks; /* @keep may take one task's event and refuse another's of the same kind and time */
	const struct pl_scope *scope; /* all that @keep asks, if that can be said so; else NULL */
	/* Private. */
	struct pl_item item;
	u32 next_counter;
	GHashTable *counters;
};

/* Borrows @source, whose catalog must be complete. */
struct pl_stream *pl_stream_new(struct pl_source *source, struct pl_notes *notes);
void pl_stream_free(struct pl_stream *stream);

typedef struct pl_stream pl_stream;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_stream, pl_stream_free)

/* With PL_NEXT_RECORD, @item is valid until the next call, and the tasks already reflect it. */
enum pl_next pl_stream_next(struct pl_stream *stream, const struct pl_item **item, GError **error);
/* Feeds @sink to the end and finishes it. When the source fails, the sink is still finished with what came before. */
bool pl_stream_run(struct pl_stream *stream, struct pl_sink *sink, GError **error);
