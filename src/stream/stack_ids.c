#include "stream/stack_ids.h"

struct pl_stack_ids {
	GHashTable *stacks; /* by id */
	GHashTable *frames; /* each distinct one once, since stacks share most of theirs */
	size_t frame_count;
};

static unsigned int hash_frame(const void *data)
{
	const struct pl_frame *frame = data;

	return g_int64_hash(&frame->ip) ^ g_direct_hash(frame->symbol) ^ frame->line;
}

static gboolean same_frame(const void *left, const void *right)
{
	const struct pl_frame *a = left, *b = right;

	return a->ip == b->ip && a->symbol == b->symbol && a->offset == b->offset && a->dso == b->dso &&
	       a->file == b->file && a->line == b->line && a->kind == b->kind;
}

struct pl_stack_ids *pl_stack_ids_new(void)
{
	struct pl_stack_ids *ids = g_new0(struct pl_stack_ids, 1);

	ids->stacks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	ids->frames = g_hash_table_new_full(hash_frame, same_frame, g_free, NULL);
	return ids;
}

void pl_stack_ids_free(struct pl_stack_ids *ids)
{
	g_hash_table_unref(ids->stacks);
	g_hash_table_unref(ids->frames);
	g_free(ids);
}

void pl_stack_ids_define(struct pl_stack_ids *ids, struct pl_stacks *stacks, const struct pl_sample *sample)
{
	struct pl_value fields = pl_sample_fields(sample);
	struct pl_value id;
	size_t count = 0;

	if (!pl_value_find(&fields, "id", &id) || !pl_type_is_integer(id.type) ||
	    pl_stack_ids_find(ids, pl_value_int(&id)) || g_hash_table_size(ids->stacks) == PL_MAX_STACK_IDS ||
	    ids->frame_count >= PL_MAX_STACK_ID_FRAMES)
		return;

	/* An empty stack stays so: the address of the one hit that defined it says nothing of the others. */
	const struct pl_frame *frames = sample->callchain_count ? pl_stacks_of_sample(stacks, sample, &count) : NULL;
	struct pl_frame **stack = g_new0(struct pl_frame *, count + 1);

	for (size_t i = 0; i < count; i++) {
		stack[i] = g_hash_table_lookup(ids->frames, &frames[i]);
		if (!stack[i])
			g_hash_table_add(ids->frames, stack[i] = g_memdup2(&frames[i], sizeof(*frames)));
	}
	ids->frame_count += count;
	g_hash_table_insert(ids->stacks, GSIZE_TO_POINTER(pl_value_int(&id)), stack);
}

const struct pl_frame *const *pl_stack_ids_find(const struct pl_stack_ids *ids, u64 id)
{
	return g_hash_table_lookup(ids->stacks, GSIZE_TO_POINTER(id));
}
