#include "perfdata/stored_statistics.h"

#include "stream/statistics.h"

static void put_text(struct pl_buffer *out, const char *text)
{
	pl_put_text(out, text ?: "");
	pl_put_char(out, '\0');
}

void pl_statistics_put(struct pl_buffer *out, const GArray *statistics)
{
	for (guint i = 0; i < statistics->len; i++) {
		const struct pl_statistic *statistic = &g_array_index(statistics, struct pl_statistic, i);

		pl_put_binary(out, u32, statistic->kind);
		pl_put_binary(out, u64, statistic->count);
		pl_put_binary(out, u64, statistic->detail);
		put_text(out, statistic->script);
		put_text(out, statistic->name);
	}
}

static const char *take_text(struct pl_cursor *cursor, GStringChunk *texts)
{
	const char *text = pl_take_string(cursor);

	return text && text[0] ? g_string_chunk_insert(texts, text) : NULL;
}

bool pl_statistics_take(struct pl_cursor *cursor, GArray *statistics, GStringChunk *texts)
{
	g_array_set_size(statistics, 0);
	g_string_chunk_clear(texts);
	while (pl_cursor_left(cursor) && !cursor->overrun) {
		u32 kind = pl_take_u32(cursor);
		struct pl_statistic statistic = { .kind = kind };

		statistic.count = pl_take_u64(cursor);
		statistic.detail = pl_take_u64(cursor);
		statistic.script = take_text(cursor, texts);
		statistic.name = take_text(cursor, texts);
		if (!cursor->overrun && kind < PL_STATISTIC_KIND_COUNT)
			g_array_append_val(statistics, statistic);
	}
	return !cursor->overrun;
}
