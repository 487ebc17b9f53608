#include "live/stacks/unwinding.h"

#include "base/cursor.h"
#include "live/stacks/copies.h"
#include "live/stacks/identities.h"
#include "model/synthesize.h"
#include "stream/statistics.h"

/* In a sample with an ip, which all those with call chains have. */
#define IP_WORD 2

struct pl_unwinding {
	const struct pl_catalog *catalog;
	const struct pl_event *stack_event; /* defines ids; may be NULL */
	struct pl_tasks *tasks;
	struct pl_chain_maker maker;
	struct pl_copies *copies;
	struct pl_identities *identities; /* NULL when no copied stack gets an id */
	struct pl_user_chain chain;	  /* for a stack that @copies does not have */
	struct pl_buffer rows;		  /* of the map that is passing through */
	struct pl_buffer out;
	size_t given; /* of @out */
	u64 truncated, without_python;
};

/* A sample on its way, in the parts that stay. */
struct sample {
	const struct pl_event *event;
	const struct perf_event_header *record;
	size_t head_size;  /* up to the call chain */
	const u64 *period; /* to be put after the head; may be NULL */
	const u64 *entries;
	size_t entry_count;
	const struct pl_user_chain *user; /* to be put after the entries; may be NULL */
	struct pl_cursor middle, rest;	  /* what follows the call chain; a kernel's copy was between the two */
};

struct pl_unwinding *pl_unwinding_new(const struct pl_script_set *scripts, struct pl_notes *notes, GError **error)
{
	const struct pl_codegen *codegen = scripts->codegen;
	struct pl_unwinding *unwinding = g_new0(struct pl_unwinding, 1);
	struct pl_chain_maker *maker = &unwinding->maker;

	unwinding->catalog = codegen->catalog;
	unwinding->stack_event = codegen->stacks ? codegen->stacks->event : NULL;
	maker->tasks = unwinding->tasks = pl_tasks_new(codegen->catalog);
	maker->languages = pl_languages_new(codegen->catalog, maker->tasks,
					    codegen->copies_stacks ? codegen->runtime : NULL, notes, error);
	maker->files = pl_code_files_new(codegen->catalog, maker->tasks, pl_languages_see_file, maker->languages);
	maker->definitions = &unwinding->out;
	unwinding->copies = pl_copies_new(maker);
	if (maker->languages && codegen->has_copied_ids)
		unwinding->identities = pl_identities_new(scripts, error);
	if (maker->languages && (unwinding->identities || !codegen->has_copied_ids))
		return unwinding;
	pl_unwinding_free(unwinding);
	return NULL;
}

void pl_unwinding_free(struct pl_unwinding *unwinding)
{
	if (!unwinding)
		return;
	pl_identities_free(unwinding->identities);
	pl_copies_free(unwinding->copies);
	pl_code_files_free(unwinding->maker.files);
	pl_languages_free(unwinding->maker.languages);
	pl_tasks_free(unwinding->tasks);
	pl_user_chain_clear(&unwinding->chain);
	pl_buffer_clear(&unwinding->rows);
	pl_buffer_clear(&unwinding->out);
	g_free(unwinding);
}

/* How many of the user part's entries the event's max-stack leaves. As in the kernel, a sample's is for both parts. */
static size_t entries_within_limit(const struct sample *sample)
{
	const GArray *entries = sample->user->entries;
	bool counts_kernel = !sample->event->fields || sample->event->stack_copier == PL_COPIED_BY_KERNEL;
	s64 frames = sample->event->attr.sample_max_stack;
	size_t count = 0;

	if (!frames)
		return entries->len;
	for (size_t i = 0; counts_kernel && i < sample->entry_count; i++)
		frames -= sample->entries[i] < PERF_CONTEXT_MAX;
	for (; count < entries->len && frames > 0; count++)
		frames -= g_array_index(entries, u64, count) < PERF_CONTEXT_MAX;
	return count;
}

/* @room is how many entries the record can still take. */
static void put_user_part(struct pl_unwinding *unwinding, const struct sample *sample, size_t room)
{
	const struct pl_user_chain *user = sample->user;
	size_t count = entries_within_limit(sample);
	bool overflows = 1 + count > room;

	if (!count)
		return;
	pl_put_binary(&unwinding->out, u64, PERF_CONTEXT_USER);
	pl_put(&unwinding->out, user->entries->data, (overflows ? room - 2 : count) * sizeof(u64));
	if (overflows)
		pl_put_binary(&unwinding->out, u64, PL_TRUNCATED_ADDRESS);
	unwinding->truncated += overflows || (user->is_truncated && count == user->entries->len);
	unwinding->without_python += user->lacks_python;
}

static struct perf_event_header *put_sample(struct pl_unwinding *unwinding, const struct sample *sample)
{
	struct pl_buffer *out = &unwinding->out;
	size_t start = out->length, tail_size = pl_cursor_left(&sample->middle) + pl_cursor_left(&sample->rest);

	pl_put(out, sample->record, sample->head_size);
	if (sample->period)
		pl_put(out, sample->period, sizeof(u64));

	size_t count_at = out->length;

	pl_put_binary(out, u64, 0);
	pl_put(out, sample->entries, sample->entry_count * sizeof(u64));
	if (sample->user)
		put_user_part(unwinding, sample,
			      (PL_MAX_RECORD_SIZE - (out->length - start) - tail_size) / sizeof(u64));

	u64 count = (out->length - count_at) / sizeof(u64) - 1;

	memcpy(out->data + count_at, &count, sizeof(count));
	pl_put(out, sample->middle.at, pl_cursor_left(&sample->middle));
	pl_put(out, sample->rest.at, pl_cursor_left(&sample->rest));

	struct perf_event_header *record = (void *)(out->data + start);

	record->size = out->length - start;
	/* A return probe's stack starts in the caller. */
	if (sample->user && sample->user->ip && !sample->entry_count && sample->event->stack_copier == PL_COPIED_BY_BPF)
		((u64 *)record)[IP_WORD] = sample->user->ip;
	return record;
}

static struct pl_cursor rest_of(const struct perf_event_header *record, const void *from)
{
	return pl_cursor_over(from, (const u8 *)record + record->size - (const u8 *)from);
}

/* The runtime has one layout, which shared.h shows. For a sampled event, its raw record holds only the period. */
static struct sample take_apart_from_bpf(struct pl_unwinding *unwinding, const struct pl_event *event,
					 const struct perf_event_header *record)
{
	static const u64 one_hit = 1;
	const size_t head_size =
		sizeof(struct pl_ring_sample_start) + sizeof(u64) + sizeof(struct pl_ring_sample_origin);
	const u64 *chain = (const u64 *)record + head_size / sizeof(u64), *after = chain + 1 + chain[0];
	struct sample sample = { event, record, head_size, .entries = chain + 1, .entry_count = chain[0] };
	bool has_raw = event->attr.sample_type & PERF_SAMPLE_RAW;

	if (has_raw)
		sample.rest = rest_of(record, after);
	if (event->attr.sample_type & PERF_SAMPLE_PERIOD)
		sample.period = has_raw ? &one_hit : after + (sizeof(u32) + PL_RAW_HEADER_SIZE) / sizeof(u64);
	if (sample.entry_count < PL_COPY_ENTRIES)
		return sample;

	const struct pl_copy_entries *copy = (const struct pl_copy_entries *)after - 1;

	if (copy->mark != PL_CONTEXT_COPIED)
		return sample;
	sample.entry_count -= PL_COPY_ENTRIES;
	sample.user = pl_copies_find(unwinding->copies, copy->cookie);
	if (!sample.user) {
		pl_user_chain_make_truncated(&unwinding->chain, copy->ip);
		sample.user = &unwinding->chain;
	}
	return sample;
}

static size_t count_kernel_entries(const struct pl_sample *decoded)
{
	size_t count = 0;

	while (count < decoded->callchain_count && decoded->callchain[count] != PERF_CONTEXT_USER)
		count++;
	return count;
}

/* The kernel has put the user registers and the stack after the raw record, where the catalog's attr has none. */
static const void *start_of_copy(const struct pl_sample *decoded)
{
	if (decoded->branches)
		return decoded->branches + decoded->branch_count;
	if (decoded->raw)
		return decoded->raw + PL_ROUND_UP(sizeof(u32) + decoded->raw_size, sizeof(u64)) - sizeof(u32);
	return decoded->callchain + decoded->callchain_count;
}

/* A 32-bit program keeps the kernel's walk of its frame pointers. */
static struct sample take_apart_from_kernel(struct pl_unwinding *unwinding, const struct pl_sample *decoded,
					    const struct perf_event_header *record)
{
	const u8 *chain_end = (const u8 *)(decoded->callchain + decoded->callchain_count),
		 *copy = start_of_copy(decoded);
	struct sample sample = {
		decoded->event,
		record,
		(const u8 *)(decoded->callchain - 1) - (const u8 *)record,
		.entries = decoded->callchain,
		.entry_count = decoded->callchain_count,
		.middle = pl_cursor_over(chain_end, copy - chain_end),
		.rest = rest_of(record, copy),
	};
	u64 abi = pl_take_u64(&sample.rest);
	const u64 *registers = abi ? pl_take_array(&sample.rest, pl_machine.register_count, sizeof(u64)) : NULL;
	u64 size = pl_take_u64(&sample.rest);
	struct pl_stack_piece piece = { .bytes = pl_take(&sample.rest, size) };
	struct pl_unwinder unwinder = { .pieces = &piece, .piece_count = 1 };

	piece.size = size ? pl_take_u64(&sample.rest) : 0;
	if (abi != PERF_SAMPLE_REGS_ABI_64 || sample.rest.overrun ||
	    !pl_unwind_start(&unwinder, pl_register_mask(), registers))
		return sample;
	sample.entry_count = count_kernel_entries(decoded);
	/* In the middle of exec or exit, a process has no stack. */
	if (!piece.size)
		return sample;

	const struct pl_ring_sample_origin origin = { .task = (u32)decoded->pid | (u64)decoded->tid << 32,
						      .time = decoded->time };

	piece.address = unwinder.sp;
	pl_user_chain_make(&unwinding->chain, &unwinding->maker, &origin, NULL, &unwinder);
	sample.user = &unwinding->chain;
	return sample;
}

static bool defines_known_stack(struct pl_unwinding *unwinding, const struct sample *sample)
{
	u64 id;

	if (sample->event != unwinding->stack_event || !sample->user)
		return false;
	memcpy(&id, sample->rest.at + sizeof(u32) + PL_RAW_HEADER_SIZE, sizeof(id));
	return !pl_identities_define(unwinding->identities, id, sample->entries, sample->entry_count, sample->user);
}

/* Returns the sample that it has put into the output, if any. */
static struct perf_event_header *put_with_chain(struct pl_unwinding *unwinding, const struct pl_event *event,
						const struct perf_event_header *record)
{
	struct pl_item item;
	struct sample sample;

	if (event->stack_copier == PL_COPIED_BY_BPF)
		sample = take_apart_from_bpf(unwinding, event, record);
	else if (pl_record_decode(unwinding->catalog, record, &item, NULL))
		sample = take_apart_from_kernel(unwinding, &item.sample, record);
	else
		return NULL;
	return defines_known_stack(unwinding, &sample) ? NULL : put_sample(unwinding, &sample);
}

static bool holds_ids(const struct pl_unwinding *unwinding, const struct pl_event *event)
{
	return unwinding->identities && pl_identities_are_in(unwinding->identities, event);
}

/*
 * These return whether @record goes on as it is. What takes its place, or must precede a later one, is in the output.
 */
static bool take_sample(struct pl_unwinding *unwinding, const struct perf_event_header *record)
{
	const struct pl_event *event = pl_record_event(unwinding->catalog, record);
	struct pl_buffer *out = &unwinding->out;
	struct perf_event_header *copy;

	if (!event || (event->stack_copier == PL_NOT_COPIED && !holds_ids(unwinding, event)))
		return true;
	if (event->stack_copier != PL_NOT_COPIED) {
		copy = put_with_chain(unwinding, event, record);
	} else if (event->role == PL_ROLE_MAP) {
		pl_identities_take_row(unwinding->identities, event, record, &unwinding->rows, out);
		return false;
	} else {
		pl_put(out, record, record->size);
		copy = (void *)(out->data + out->length - record->size);
	}
	if (copy && holds_ids(unwinding, event))
		pl_identities_replace(unwinding->identities, event, copy);
	return false;
}

static bool take_record(struct pl_unwinding *unwinding, const struct perf_event_header *record)
{
	struct pl_item item;

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		return take_sample(unwinding, record);
	case PL_RECORD_HOLD:
		return true;
	case PL_RECORD_STACK_PIECE:
		pl_copies_take_piece(unwinding->copies, (const void *)record);
		return false;
	case PL_RECORD_PYTHON_CODE:
		pl_languages_add_code(unwinding->maker.languages, unwinding->maker.files, (const void *)record);
		return false;
	default:
		if (pl_record_decode(unwinding->catalog, record, &item, NULL)) {
			pl_tasks_update(unwinding->tasks, &item);
			pl_languages_update(unwinding->maker.languages, unwinding->maker.files, &item);
		}
		return true;
	}
}

const struct perf_event_header *pl_unwinding_next(struct pl_unwinding *unwinding, struct pl_merge *merge)
{
	const struct perf_event_header *record;

	while (unwinding->given == unwinding->out.length) {
		unwinding->given = unwinding->out.length = 0;
		record = pl_merge_next(merge);
		if (!record || take_record(unwinding, record))
			return record;
	}
	record = (const void *)(unwinding->out.data + unwinding->given);
	unwinding->given += record->size;
	return record;
}

void pl_unwinding_settle_maps(struct pl_unwinding *unwinding, const struct pl_buffer *rows, struct pl_buffer *out)
{
	g_auto(pl_buffer) one_map = {};

	pl_record_for_each(row, rows) {
		const struct pl_event *event = pl_record_event(unwinding->catalog, row);

		if (holds_ids(unwinding, event))
			pl_identities_take_row(unwinding->identities, event, row, &one_map, out);
		else
			pl_put(out, row, row->size);
	}
}

void pl_unwinding_count(const struct pl_unwinding *unwinding, GArray *statistics)
{
	pl_statistics_add(statistics,
			  (struct pl_statistic){ PL_STATISTIC_TRUNCATED_STACKS, .count = unwinding->truncated });
	pl_statistics_add(statistics, (struct pl_statistic){ PL_STATISTIC_UNREAD_PYTHON_STACKS,
							     .count = unwinding->without_python });
	if (unwinding->identities)
		pl_identities_count(unwinding->identities, statistics);
}
