/* What the commands that read a recording share: -i, and the options that select among its events. */
#pragma once

#include "cli/options.h"
#include "stream/stream.h"

struct pl_selection;

/* Starts zeroed, as the settings of pl_input_options. */
struct pl_input {
	const char *path;
	const char *time;
	GPtrArray *pids;
	GPtrArray *tids;
	GPtrArray *events;
	GPtrArray *filters;
	bool lines;
	/* Set by pl_input_open(). */
	struct pl_source *source;
	struct pl_stream *stream;
	struct pl_selection *selection;
};

extern const struct pl_option pl_input_options[];

/* A plain word in @arguments is taken as the file, like -i. */
bool pl_input_open(struct pl_input *input, const struct pl_arguments *arguments, struct pl_notes *notes,
		   GError **error);
/*
 * Another recording, with the --event and --filter of @model. Its times and tasks are others, so those options stay
 * out.
 */
bool pl_input_open_like(struct pl_input *input, const char *path, const struct pl_input *model, GError **error);
/* Notes that --top has no effect, if it was given for a recording without maps. */
void pl_input_note_top(const struct pl_catalog *catalog, u64 top, struct pl_notes *notes);
/* Notes the counts, if anything was lost, filtered or throttled, and the run's statistics. */
void pl_input_note_summary(const struct pl_input *input);
void pl_input_clear(struct pl_input *input);

typedef struct pl_input pl_input;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pl_input, pl_input_clear)
