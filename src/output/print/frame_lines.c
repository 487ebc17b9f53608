#include "output/print/frame_lines.h"

#define CACHE_BITS 12
/* Past this, all lines are dropped. C++ names can be long. */
#define BUDGET (4 * 1024 * 1024)

struct line {
	struct pl_frame frame;
	struct pl_buffer text;
};

struct pl_frame_lines {
	struct line lines[1 << CACHE_BITS];
	size_t memory;
	GPtrArray *used; /* so that freeing does not touch the others */
};

struct pl_frame_lines *pl_frame_lines_new(void)
{
	struct pl_frame_lines *cache = g_new0(struct pl_frame_lines, 1);

	cache->used = g_ptr_array_new_with_free_func((GDestroyNotify)pl_buffer_clear);
	return cache;
}

void pl_frame_lines_free(struct pl_frame_lines *cache)
{
	g_ptr_array_unref(cache->used);
	g_free(cache);
}

G_GNUC_NO_INLINE static void make_line(struct pl_frame_lines *cache, struct line *line, const struct pl_frame *frame)
{
	if (cache->memory > BUDGET) {
		g_ptr_array_set_size(cache->used, 0);
		cache->memory = 0;
	}
	if (!line->text.data)
		g_ptr_array_add(cache->used, &line->text);
	cache->memory -= line->text.capacity;
	line->frame = *frame;
	line->text.length = 0;
	pl_print_stack_frame(&(struct pl_printer){ .out = &line->text }, frame);
	pl_put_char(&line->text, '\n');
	pl_buffer_reserve(&line->text, PL_BLOCK);
	cache->memory += line->text.capacity;
}

void pl_frame_lines_print(struct pl_frame_lines *cache, struct pl_buffer *out, const struct pl_frame *frames,
			  size_t count)
{
	for (const struct pl_frame *frame = frames; count--; frame++) {
		struct line *line = &cache->lines[pl_frame_hash(frame) >> (32 - CACHE_BITS)];

		if (!line->text.length || !pl_frame_equal(&line->frame, frame))
			make_line(cache, line, frame);

		char *to = pl_buffer_reserve(out, line->text.length + PL_BLOCK);

		pl_buffer_end_at(out, pl_write_blocks(to, line->text.data, line->text.length));
	}
}
