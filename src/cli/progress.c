#include "cli/progress.h"

#include <stdio.h>
#include <unistd.h>

#define FIRST_DELAY_US 500000
#define DELAY_US 100000
#define RECORDS_PER_LOOK 256 /* at the clock */
#define BAR "##############################"
#define BAR_WIDTH ((int)sizeof(BAR) - 1)

/* Stands between the stream and its source, so that it moves also while a selection lets nothing through. */
struct progress {
	struct pl_source source;
	struct pl_source *inner;
	struct pl_notes notes; /* as they were */
	u64 records;
	u64 bytes; /* in those records */
	s64 due;
	bool is_shown;
};

static void erase(struct progress *progress)
{
	if (progress->is_shown)
		fputs("\r\033[K", stderr);
	progress->is_shown = false;
}

static void draw(struct progress *progress)
{
	const struct pl_source *source = progress->inner;
	/* The position jumps about while runs of records are merged, which a compressed file's does not. */
	u64 position = source->is_compressed ? source->position : progress->bytes;
	g_autofree char *read = g_format_size(position);

	if (source->size) {
		double done = MIN((double)position / (double)source->size, 1);

		fprintf(stderr, "\r[%-*.*s] %3d%%  %s\033[K", BAR_WIDTH, (int)(done * BAR_WIDTH), BAR,
			(int)(done * 100), read);
	} else {
		fprintf(stderr, "\r%s\033[K", read);
	}
	progress->is_shown = true;
	progress->due = g_get_monotonic_time() + DELAY_US;
}

static enum pl_next next_record(struct pl_source *source, const struct perf_event_header **record, GError **error)
{
	struct progress *progress = pl_container_of(source, struct progress, source);
	enum pl_next next = progress->inner->next(progress->inner, record, error);

	source->cut = progress->inner->cut;
	source->position = progress->inner->position;
	if (next == PL_NEXT_RECORD)
		progress->bytes += (*record)->size;
	if (++progress->records % RECORDS_PER_LOOK == 0 && g_get_monotonic_time() >= progress->due)
		draw(progress);
	return next;
}

static void say(void *data, const char *text)
{
	struct progress *progress = data;

	erase(progress);
	progress->notes.say(progress->notes.data, text);
}

bool pl_run_with_progress(struct pl_stream *stream, struct pl_sink *sink, GError **error)
{
	if (!isatty(STDERR_FILENO))
		return pl_stream_run(stream, sink, error);

	struct progress progress = {
		.source = { .catalog = stream->source->catalog, .next = next_record },
		.inner = stream->source,
		.notes = *stream->notes,
		.due = g_get_monotonic_time() + FIRST_DELAY_US,
	};

	stream->source = &progress.source;
	stream->notes->say = say;
	stream->notes->data = &progress;

	bool done = pl_stream_run(stream, sink, error);

	erase(&progress);
	stream->source = progress.inner;
	stream->notes->say = progress.notes.say;
	stream->notes->data = progress.notes.data;
	return done;
}
