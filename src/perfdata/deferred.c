#include "perfdata/deferred.h"

#include "base/cursor.h"
#include "base/fd.h"
#include "model/record.h"
#include "perfdata/spill_queue.h"

/* The headers of kernels before 6.19 lack these. The two are attr.defer_callchain and attr.defer_output. */
#define DEFERS_CHAINS (UINT64_C(1) << 38)
#define OUTPUTS_CHAINS (UINT64_C(1) << 39)
#define CONTEXT_USER_DEFERRED ((u64)-640)

/*
 * While a sample waits for its chain, it and all later records queue up in the queue. A waiting sample's link is the
 * offset of the last sample before it that has the same cookie. When the chain comes, it is queued too, and all those
 * links are changed to its offset. So a link that points forward leads to a chain.
 */
#define LINK_NOTHING UINT64_MAX		 /* the record is given as it is */
#define LINK_FIRST (UINT64_MAX - 1)	 /* it waits, and no sample before it has its cookie */
#define LINK_NEVER_CAME (UINT64_MAX - 2) /* it waited in vain */

/* A thread's latest stay in the kernel. */
struct stay {
	u64 cookie;
	u64 last_waiting; /* a sample's offset, or LINK_FIRST when none waits */
	/* Once it has come. An interrupt can still take a sample between that and the return to user space. */
	struct perf_event_header *chain;
};

struct joiner {
	struct pl_source source;
	struct pl_source *inner;
	char *name;
	struct pl_notes *notes;
	GHashTable *stays; /* by thread id */
	struct pl_spill_queue queue;
	bool is_blocked; /* the oldest record in the queue waits */
	bool has_ended;
	GError *failure; /* the inner source's, reported after the last record */
	u64 never_came;
	struct pl_spill_entry oldest;
	struct pl_spill_entry chain;
	struct pl_buffer joined;
};

struct chain {
	u64 cookie;
	u64 count;
	const u64 *addresses;
};

/* One that is damaged has no addresses. */
static struct chain chain_in(const struct perf_event_header *record)
{
	struct pl_cursor body = pl_cursor_over(record + 1, record->size - sizeof(*record));
	struct chain chain;

	chain.cookie = pl_take_u64(&body);
	chain.count = pl_take_u64(&body);
	chain.addresses = pl_take_array(&body, chain.count, sizeof(u64));
	if (body.overrun)
		chain.count = 0;
	return chain;
}

static bool is_deferred(const struct pl_item *item)
{
	const struct pl_sample *sample = &item->sample;

	return item->kind == PL_ITEM_SAMPLE && sample->callchain_count >= 2 &&
	       sample->callchain[sample->callchain_count - 2] == CONTEXT_USER_DEFERRED;
}

/* Returns a copy of @item's record, with the addresses of @chain_record in place of the cookie. That may be NULL. */
static const struct perf_event_header *join(struct joiner *joiner, const struct pl_item *item,
					    const struct perf_event_header *chain_record)
{
	const u64 *own = item->sample.callchain;
	const u8 *start = (const u8 *)item->record;
	const u8 *rest = (const u8 *)(own + item->sample.callchain_count);
	struct chain chain = chain_record ? chain_in(chain_record) : (struct chain){};
	/* The cookie's word is free as well. */
	u64 room = (PL_MAX_RECORD_SIZE - item->record->size) / sizeof(u64) + 1;
	u64 user_count = MIN(chain.count, room);
	u64 kernel_count = item->sample.callchain_count - 2;
	u64 count = kernel_count + 1 + user_count;
	const u64 context = PERF_CONTEXT_USER;
	struct pl_buffer *out = &joiner->joined;

	joiner->never_came += !chain_record;
	out->length = 0;
	pl_put(out, start, (const u8 *)(own - 1) - start);
	pl_put(out, &count, sizeof(count));
	pl_put(out, own, kernel_count * sizeof(u64));
	pl_put(out, &context, sizeof(context));
	if (user_count)
		pl_put(out, chain.addresses, user_count * sizeof(u64));
	pl_put(out, rest, start + item->record->size - rest);

	struct perf_event_header *record = (struct perf_event_header *)out->data;

	record->size = out->length;
	return record;
}

static bool enqueue(struct joiner *joiner, const struct perf_event_header *record, u64 link, GError **error)
{
	return pl_spill_queue_push(&joiner->queue, (struct pl_spill_label){ joiner->inner->position, link }, record,
				   error);
}

/* Sets the link of each sample that waits in @stay. */
static bool release(struct joiner *joiner, struct stay *stay, u64 link, GError **error)
{
	while (stay->last_waiting != LINK_FIRST) {
		u64 offset = stay->last_waiting;

		if (!pl_spill_queue_read_link(&joiner->queue, offset, &stay->last_waiting, error) ||
		    !pl_spill_queue_set_link(&joiner->queue, offset, link, error))
			return false;
		if (offset == joiner->queue.head)
			joiner->is_blocked = false;
	}
	return true;
}

static void free_stay(void *data)
{
	struct stay *stay = data;

	g_free(stay->chain);
	g_free(stay);
}

static bool end_stay(struct joiner *joiner, s32 tid, GError **error)
{
	struct stay *stay = g_hash_table_lookup(joiner->stays, GINT_TO_POINTER(tid));

	if (stay && !release(joiner, stay, LINK_NEVER_CAME, error))
		return false;
	g_hash_table_remove(joiner->stays, GINT_TO_POINTER(tid));
	return true;
}

/* A new cookie ends the thread's last stay. NULL on failure. */
static struct stay *stay_of(struct joiner *joiner, s32 tid, u64 cookie, GError **error)
{
	struct stay *stay = g_hash_table_lookup(joiner->stays, GINT_TO_POINTER(tid));

	if (stay && stay->cookie == cookie)
		return stay;
	if (!end_stay(joiner, tid, error))
		return NULL;
	stay = g_new(struct stay, 1);
	*stay = (struct stay){ .cookie = cookie, .last_waiting = LINK_FIRST };
	g_hash_table_insert(joiner->stays, GINT_TO_POINTER(tid), stay);
	return stay;
}

static bool take_chain(struct joiner *joiner, const struct pl_item *item, GError **error)
{
	struct stay *stay = stay_of(joiner, item->sample.tid, chain_in(item->record).cookie, error);
	u64 offset = joiner->queue.tail;

	if (!stay)
		return false;
	g_free(stay->chain);
	stay->chain = g_memdup2(item->record, item->record->size);
	if (stay->last_waiting == LINK_FIRST)
		return true;
	if (!enqueue(joiner, item->record, LINK_NOTHING, error))
		return false;
	return release(joiner, stay, offset, error);
}

/* @whole is the joined sample, or NULL when it has to wait. */
static bool take_sample(struct joiner *joiner, const struct pl_item *item, const struct perf_event_header **whole,
			GError **error)
{
	const struct pl_sample *sample = &item->sample;
	struct stay *stay = stay_of(joiner, sample->tid, sample->callchain[sample->callchain_count - 1], error);
	u64 offset = joiner->queue.tail;

	if (!stay)
		return false;
	if (stay->chain) {
		*whole = join(joiner, item, stay->chain);
		return true;
	}
	*whole = NULL;
	if (!enqueue(joiner, item->record, stay->last_waiting, error))
		return false;
	stay->last_waiting = offset;
	return true;
}

/* Leaves in @record what can be given at once, or NULL. */
static bool take(struct joiner *joiner, const struct perf_event_header **record, GError **error)
{
	struct pl_item item;

	/* A damaged record is passed on, for whoever decodes it next to report. */
	if (pl_record_decode(joiner->source.catalog, *record, &item, NULL)) {
		if ((*record)->type == PL_RECORD_CALLCHAIN_DEFERRED) {
			*record = NULL;
			return take_chain(joiner, &item, error);
		}
		if (item.kind == PL_ITEM_EXIT && !end_stay(joiner, item.sample.tid, error))
			return false;
		if (is_deferred(&item) && !take_sample(joiner, &item, record, error))
			return false;
	}
	if (!*record || pl_spill_queue_is_empty(&joiner->queue))
		return true;
	return enqueue(joiner, g_steal_pointer(record), LINK_NOTHING, error);
}

/* Leaves in @record the queue's oldest, or NULL if that must wait or is itself a chain. */
static bool take_oldest(struct joiner *joiner, const struct perf_event_header **record, GError **error)
{
	struct pl_spill_queue *queue = &joiner->queue;
	struct pl_spill_entry *oldest = &joiner->oldest;
	struct pl_item item;

	*record = NULL;
	if (!pl_spill_queue_read(queue, queue->head, oldest, error))
		return false;

	u64 link = oldest->label.link;
	/* The oldest sample that waits is the first of its stay, but at the end the others are given up on too. */
	bool waits = link == LINK_FIRST || link < queue->head;
	bool has_chain = !waits && link < queue->tail;

	if (waits && !joiner->has_ended) {
		joiner->is_blocked = true;
		return true;
	}
	if (has_chain && !pl_spill_queue_read(queue, link, &joiner->chain, error))
		return false;
	pl_spill_queue_pop(queue, oldest);
	joiner->source.position = oldest->label.position;
	if (link != LINK_NOTHING) {
		if (!pl_record_decode(joiner->source.catalog, &oldest->record, &item, error))
			return false;
		*record = join(joiner, &item, has_chain ? &joiner->chain.record : NULL);
	} else if (oldest->record.type != PL_RECORD_CALLCHAIN_DEFERRED) {
		*record = &oldest->record;
	}
	return true;
}

static enum pl_next finish(struct joiner *joiner, GError **error)
{
	if (joiner->never_came)
		pl_note(joiner->notes, "%s: samples whose deferred user stack is not in the file: %" PRIu64,
			joiner->name, joiner->never_came);
	if (!joiner->failure)
		return PL_NEXT_END;
	g_propagate_error(error, g_error_copy(joiner->failure));
	return PL_NEXT_ERROR;
}

static enum pl_next read_inner(struct joiner *joiner, const struct perf_event_header **record)
{
	struct pl_source *inner = joiner->inner;
	enum pl_next next = inner->next(inner, record, &joiner->failure);

	joiner->source.position = inner->position;
	joiner->source.cut = inner->cut;
	joiner->source.is_compressed = inner->is_compressed;
	if (next == PL_NEXT_END || next == PL_NEXT_ERROR) {
		joiner->has_ended = true;
		joiner->is_blocked = false;
	}
	return next;
}

static enum pl_next next_record(struct pl_source *source, const struct perf_event_header **result, GError **error)
{
	struct joiner *joiner = pl_container_of(source, struct joiner, source);
	const struct perf_event_header *record = NULL;

	while (!record) {
		if (!pl_spill_queue_is_empty(&joiner->queue) && !joiner->is_blocked) {
			if (!take_oldest(joiner, &record, error))
				return PL_NEXT_ERROR;
			continue;
		}
		if (joiner->has_ended)
			return finish(joiner, error);

		enum pl_next next = read_inner(joiner, &record);

		if (next == PL_NEXT_IDLE)
			return next;
		if (next != PL_NEXT_RECORD)
			record = NULL;
		else if (!take(joiner, &record, error))
			return PL_NEXT_ERROR;
	}
	*result = record;
	return PL_NEXT_RECORD;
}

static void free_joiner(struct pl_source *source)
{
	struct joiner *joiner = pl_container_of(source, struct joiner, source);

	pl_source_free(joiner->inner);
	g_hash_table_unref(joiner->stays);
	pl_close(&joiner->queue.fd);
	pl_buffer_clear(&joiner->joined);
	g_clear_error(&joiner->failure);
	g_free(joiner->name);
	g_free(joiner);
}

/* Returns whether any event had them. A copy of the joined records must not claim to be deferred. */
static bool clear_deferral_flags(struct pl_catalog *catalog)
{
	bool had_any = false;

	for (guint i = 0; i < catalog->events->len; i++) {
		struct perf_event_attr *attr = &pl_catalog_event(catalog, i)->attr;
		u8 *place = (u8 *)attr + offsetof(struct perf_event_attr, read_format) + sizeof(attr->read_format);
		u64 flags;

		memcpy(&flags, place, sizeof(flags));
		had_any |= (flags & (DEFERS_CHAINS | OUTPUTS_CHAINS)) != 0;
		flags &= ~(DEFERS_CHAINS | OUTPUTS_CHAINS);
		memcpy(place, &flags, sizeof(flags));
	}
	return had_any;
}

struct pl_source *pl_deferred_join(struct pl_source *source, const char *name, struct pl_notes *notes)
{
	if (!clear_deferral_flags(source->catalog))
		return source;

	struct joiner *joiner = g_new0(struct joiner, 1);

	joiner->source = *source;
	joiner->source.next = next_record;
	joiner->source.free = free_joiner;
	joiner->inner = source;
	joiner->name = g_strdup(name);
	joiner->notes = notes;
	joiner->stays = g_hash_table_new_full(NULL, NULL, NULL, free_stay);
	joiner->queue.fd = -1;
	return &joiner->source;
}
