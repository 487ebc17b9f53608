#include "filter/stream_filter.h"

#include "filter/bind.h"
#include "filter/evaluate.h"

struct pl_stream_filter {
	struct pl_filter *parsed;
	GPtrArray *tests; /* by event index */
	struct pl_surroundings around;
};

static bool parse(struct pl_stream_filter *filter, const GPtrArray *texts, GError **error)
{
	for (guint i = 0; i < texts->len; i++) {
		if (!pl_filter_add(&filter->parsed, texts->pdata[i], error))
			return false;
		if (filter->parsed->scripts->len)
			return pl_fail(error, PL_ERROR_USAGE,
				       "%s: a filter in C runs in the kernel, so only record takes it; "
				       "use an expression here",
				       (const char *)texts->pdata[i]);
	}
	return true;
}

struct pl_stream_filter *pl_stream_filter_new(const struct pl_stream *stream, const GPtrArray *texts, GError **error)
{
	g_autoptr(pl_stream_filter) filter = g_new0(struct pl_stream_filter, 1);
	const GPtrArray *events = stream->catalog->events;

	filter->tests = g_ptr_array_new_with_free_func((GDestroyNotify)pl_predicate_unref);
	filter->around = (struct pl_surroundings){ stream->tasks, stream->stacks, stream->notes };
	if (!parse(filter, texts, error) ||
	    !pl_filter_check_names(filter->parsed, events, PL_FILTER_RECORDED, stream->notes, error))
		return NULL;
	for (guint i = 0; i < events->len; i++) {
		struct pl_predicate *test = pl_filter_bind(filter->parsed, events->pdata[i], PL_FILTER_RECORDED, error);

		if (!test)
			return NULL;
		g_ptr_array_add(filter->tests, test);
	}
	return g_steal_pointer(&filter);
}

void pl_stream_filter_free(struct pl_stream_filter *filter)
{
	if (!filter)
		return;
	g_ptr_array_unref(filter->tests);
	pl_filter_free(filter->parsed);
	g_free(filter);
}

bool pl_stream_filter_keep(void *filter, const struct pl_item *item)
{
	const struct pl_stream_filter *self = filter;

	return pl_predicate_passes(self->tests->pdata[item->sample.event->index], item, &self->around);
}
