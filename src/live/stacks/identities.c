#include "live/stacks/identities.h"

#include <sys/mman.h>

#include "live/bpf/map_dump.h"
#include "stream/statistics.h"

#define MEMO_SIZE ((size_t)PL_MEMO_BUCKETS * PL_MEMO_BUCKET_SIZE * sizeof(struct pl_memo_entry))

struct event_ids {
	GArray *offsets;		/* u32: of the ids in the raw record */
	const struct pl_map_dump *dump; /* if it is a map */
	u64 added_rows;			/* in its latest dump */
};

struct pl_identities {
	const struct pl_catalog *catalog;
	struct event_ids *events;
	GHashTable *first_ids; /* by a hash of the frames */
	GHashTable *aliases;   /* any other id to the first */
	struct pl_memo_entry *memo;
	u32 evictions;
};

static bool list_id(void *offsets, const struct pl_member *leaf)
{
	u32 offset = leaf->bit_offset / 8;

	if (leaf->type->hint == PL_HINT_STACK && leaf->type->size == sizeof(u64))
		g_array_append_val(offsets, offset);
	return true;
}

struct pl_identities *pl_identities_new(const struct pl_script_set *scripts, GError **error)
{
	const struct pl_catalog *catalog = scripts->codegen->catalog;
	struct pl_identities identities = { catalog, .memo = pl_runtime_share(scripts->codegen->runtime, "stack_memo",
									      MEMO_SIZE, error) };

	if (!identities.memo)
		return NULL;
	identities.first_ids = g_hash_table_new(NULL, NULL);
	identities.aliases = g_hash_table_new(NULL, NULL);
	identities.events = g_new0(struct event_ids, catalog->events->len);
	for (u32 i = 0; i < catalog->events->len; i++) {
		identities.events[i].offsets = g_array_new(false, false, sizeof(u32));
		if (pl_catalog_event(catalog, i)->fields)
			pl_type_walk_leaves(pl_catalog_event(catalog, i)->fields, false, list_id,
					    identities.events[i].offsets);
	}
	for (guint i = 0; i < scripts->dumps->len; i++) {
		const struct pl_map_dump *dump = scripts->dumps->pdata[i];

		identities.events[dump->event->index].dump = dump;
	}
	return g_memdup2(&identities, sizeof(identities));
}

void pl_identities_free(struct pl_identities *identities)
{
	if (!identities)
		return;
	for (u32 i = 0; i < identities->catalog->events->len; i++)
		g_array_unref(identities->events[i].offsets);
	g_free(identities->events);
	g_hash_table_unref(identities->first_ids);
	g_hash_table_unref(identities->aliases);
	munmap(identities->memo, MEMO_SIZE);
	g_free(identities);
}

static struct pl_memo_entry *entry_for(struct pl_identities *identities, u64 key)
{
	struct pl_memo_entry *bucket = identities->memo + PL_MEMO_BUCKET_OF(key) * PL_MEMO_BUCKET_SIZE;

	/* A bucket fills from its start, and no entry is ever emptied. */
	for (u32 i = 0; i < PL_MEMO_BUCKET_SIZE; i++)
		if (!bucket[i].value || (bucket[i].check ^ bucket[i].value) == key)
			return &bucket[i];
	return &bucket[identities->evictions++ % PL_MEMO_BUCKET_SIZE];
}

static void memorize(struct pl_identities *identities, u64 key, u64 value)
{
	struct pl_memo_entry *entry = entry_for(identities, key);

	__atomic_store_n(&entry->check, key ^ value, __ATOMIC_RELAXED);
	__atomic_store_n(&entry->value, value, __ATOMIC_RELAXED);
}

static u64 step_of(const struct pl_unwind_input *input, u64 sp)
{
	u64 place = input->is_register ? pl_machine.registers[input->place].offset / sizeof(u64) : input->place - sp;

	return place << PL_STEP_PLACE_SHIFT | PL_STEP_IS_SET | (input->is_register ? PL_STEP_IN_REGISTER : 0) |
	       (input->is_pointer ? PL_STEP_IS_POINTER : 0);
}

/* Any stack that has the same words in those places unwinds in the same way. */
static void teach(struct pl_identities *identities, const struct pl_user_chain *user, u64 id)
{
	u64 key = user->root;

	for (guint i = 0; i < user->inputs->len; i++) {
		const struct pl_unwind_input *input = &g_array_index(user->inputs, struct pl_unwind_input, i);
		u64 step = step_of(input, user->sp);

		memorize(identities, key, step);
		key = pl_memo_next_key(key, step, input->value, user->sp);
	}
	memorize(identities, key, id);
}

bool pl_identities_define(struct pl_identities *identities, u64 id, const u64 *kernel_entries, size_t count,
			  const struct pl_user_chain *user)
{
	u64 hash = user->identity;

	/* Its copy was lost. */
	if (!user->root)
		return true;
	for (size_t i = 0; i < count; i++)
		hash = pl_mix(hash, kernel_entries[i], PL_ID_MULTIPLIER);

	u64 first = GPOINTER_TO_SIZE(g_hash_table_lookup(identities->first_ids, GSIZE_TO_POINTER(hash)));

	if (first)
		g_hash_table_insert(identities->aliases, GSIZE_TO_POINTER(id), GSIZE_TO_POINTER(first));
	else
		g_hash_table_insert(identities->first_ids, GSIZE_TO_POINTER(hash), GSIZE_TO_POINTER(id));
	teach(identities, user, first ?: id);
	return !first;
}

bool pl_identities_are_in(const struct pl_identities *identities, const struct pl_event *event)
{
	return identities->events[event->index].offsets->len;
}

void pl_identities_replace(const struct pl_identities *identities, const struct pl_event *event,
			   struct perf_event_header *sample)
{
	const GArray *offsets = identities->events[event->index].offsets;
	struct pl_item item;

	if (!pl_record_decode(identities->catalog, sample, &item, NULL))
		return;
	for (guint i = 0; i < offsets->len; i++) {
		u32 offset = g_array_index(offsets, u32, i);
		u64 id;

		if (offset + sizeof(id) > item.sample.raw_size)
			continue;
		memcpy(&id, item.sample.raw + offset, sizeof(id));
		id = GPOINTER_TO_SIZE(g_hash_table_lookup(identities->aliases, GSIZE_TO_POINTER(id))) ?: id;
		memcpy((u8 *)item.sample.raw + offset, &id, sizeof(id));
	}
}

void pl_identities_take_row(struct pl_identities *identities, const struct pl_event *event,
			    const struct perf_event_header *row, struct pl_buffer *rows, struct pl_buffer *out)
{
	struct event_ids *own = &identities->events[event->index];

	pl_put(rows, row, row->size);
	pl_identities_replace(identities, event, (void *)(rows->data + rows->length - row->size));
	if (!pl_map_dump_is_last_row(row))
		return;
	own->added_rows = pl_map_dump_merge(own->dump, rows, out);
	pl_buffer_clear(rows);
}

void pl_identities_count(const struct pl_identities *identities, GArray *statistics)
{
	for (u32 i = 0; i < identities->catalog->events->len; i++) {
		const struct event_ids *own = &identities->events[i];

		if (own->dump)
			pl_statistics_add(statistics,
					  (struct pl_statistic){ PL_STATISTIC_ADDED_ROWS, own->dump->script_path,
								 own->dump->table->name, .count = own->added_rows });
	}
}
