#include "stream/stream.h"

struct pair {
	struct pl_sink sink;
	struct pl_sink *first, *second;
};

static bool give_item(struct pl_sink *sink, const struct pl_item *item, GError **error)
{
	struct pair *pair = pl_container_of(sink, struct pair, sink);

	return pair->first->item(pair->first, item, error) && pair->second->item(pair->second, item, error);
}

static bool flush_one(struct pl_sink *sink, GError **error)
{
	return !sink->flush || sink->flush(sink, error);
}

static bool flush(struct pl_sink *sink, GError **error)
{
	struct pair *pair = pl_container_of(sink, struct pair, sink);

	return flush_one(pair->first, error) && flush_one(pair->second, error);
}

static bool finish(struct pl_sink *sink, const struct pl_summary *summary, GError **error)
{
	struct pair *pair = pl_container_of(sink, struct pair, sink);

	return pair->first->finish(pair->first, summary, error) && pair->second->finish(pair->second, summary, error);
}

static void free_pair(struct pl_sink *sink)
{
	g_free(pl_container_of(sink, struct pair, sink));
}

struct pl_sink *pl_sink_pair_new(struct pl_sink *first, struct pl_sink *second)
{
	struct pair *pair = g_new(struct pair, 1);

	*pair = (struct pair){ { give_item, flush, finish, free_pair }, first, second };
	return &pair->sink;
}
