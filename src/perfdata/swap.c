#include "perfdata/swap.h"

#include "model/record.h"
#include "perfdata/format.h"

#define PAIRS_OF_U32 (PERF_SAMPLE_TID | PERF_SAMPLE_CPU)

/* In a layout, a digit is an integer of so many bytes, and a dot is four bytes that have no order. */
static const char *const layouts[] = {
	[PERF_RECORD_MMAP] = "44888",	     [PERF_RECORD_LOST] = "88",	       [PERF_RECORD_COMM] = "44",
	[PERF_RECORD_EXIT] = "44448",	     [PERF_RECORD_THROTTLE] = "888",   [PERF_RECORD_UNTHROTTLE] = "888",
	[PERF_RECORD_FORK] = "44448",	     [PERF_RECORD_LOST_SAMPLES] = "8", [PERF_RECORD_SWITCH_CPU_WIDE] = "44",
	[PERF_RECORD_MMAP2] = "44888448844", [PERF_RECORD_CGROUP] = "8",
};

static const u64 sample_words[] = {
	PERF_SAMPLE_IDENTIFIER, PERF_SAMPLE_IP,	       PERF_SAMPLE_TID, PERF_SAMPLE_TIME,   PERF_SAMPLE_ADDR,
	PERF_SAMPLE_ID,		PERF_SAMPLE_STREAM_ID, PERF_SAMPLE_CPU, PERF_SAMPLE_PERIOD, 0,
};
static const u64 trailer_words[] = {
	PERF_SAMPLE_TID,
	PERF_SAMPLE_TIME,
	PERF_SAMPLE_ID,
	PERF_SAMPLE_STREAM_ID,
	PERF_SAMPLE_CPU,
	PERF_SAMPLE_IDENTIFIER,
	0,
};

static void reverse(const void *data, size_t size)
{
	u8 *bytes = (u8 *)data;

	for (size_t i = 0; bytes && i < size / 2; i++) {
		u8 byte = bytes[i];

		bytes[i] = bytes[size - 1 - i];
		bytes[size - 1 - i] = byte;
	}
}

static void swap_layout(struct pl_cursor *cursor, const char *layout)
{
	for (; *layout; layout++)
		if (*layout == '.')
			pl_take(cursor, sizeof(u32));
		else
			reverse(pl_take(cursor, *layout - '0'), *layout - '0');
}

/* Swaps the next word, and returns it. */
static u64 swap_word(struct pl_cursor *cursor)
{
	swap_layout(&(struct pl_cursor){ .at = cursor->at, .end = cursor->end }, "8");
	return pl_take_u64(cursor);
}

static void swap_words(struct pl_cursor *cursor, u64 count)
{
	while (count-- && !cursor->overrun)
		swap_word(cursor);
}

/* A big-endian compiler fills a word with bitfields from the top. Those after @widths are of one bit. */
static u64 mirror_bitfields(u64 word, const char *widths)
{
	u64 result = 0;

	for (unsigned int at = 0, width; at < 64; at += width) {
		width = *widths ? *widths++ : 1;
		result |= (word << at >> (64 - width)) << at;
	}
	return result;
}

void pl_take_attr(struct pl_cursor *cursor, u64 size, struct perf_event_attr *attr)
{
	const void *bytes = pl_take(cursor, size);
	u64 *flags = (u64 *)&attr->read_format + 1;
	struct pl_cursor fields = pl_cursor_over(attr, sizeof(*attr));

	*attr = (struct perf_event_attr){};
	if (bytes)
		memcpy(attr, bytes, MIN(size, sizeof(*attr)));
	if (!cursor->swapped)
		return;
	swap_layout(&fields, "448888844888844842244888");
	*flags = mirror_bitfields(*flags, "\1\1\1\1\1\1\1\1\1\1\1\1\1\1\1\2");
}

static void swap_value(const struct pl_value *value)
{
	const struct pl_type *type = value->type;

	if (!pl_value_is_whole(value) || type->kind == PL_TYPE_CHARS)
		return;
	if (type->kind != PL_TYPE_ARRAY)
		reverse(value->data + value->bit_offset / 8, type->size);
	if ((type->kind != PL_TYPE_ARRAY && type->kind != PL_TYPE_SEQUENCE) || type->element->size == 1)
		return;
	for (u32 i = 0, count = pl_value_count(value); i < count; i++) {
		struct pl_value element = pl_value_element(value, i);

		swap_value(&element);
	}
}

static void swap_raw(struct pl_cursor *cursor, const struct pl_event *event)
{
	swap_layout(&(struct pl_cursor){ .at = cursor->at, .end = cursor->end }, "4");

	struct pl_cursor raw = pl_take_part(cursor, pl_take_u32(cursor));
	struct pl_value fields = pl_value_of(event->fields, raw.at, pl_cursor_left(&raw));

	pl_take(cursor, pl_cursor_left(cursor) % sizeof(u64));
	if (!event->format || !event->fields)
		return;
	swap_layout(&raw, "2114");
	for (u32 i = 0; i < event->fields->count; i++) {
		struct pl_value member = pl_value_member(&fields, &event->fields->members[i]);

		swap_value(&member);
	}
}

static void swap_named_words(struct pl_cursor *cursor, const u64 *words, u64 has)
{
	for (; *words; words++)
		if (has & *words)
			swap_layout(cursor, *words & PAIRS_OF_U32 ? "44" : "8");
}

static void swap_branches(struct pl_cursor *cursor, u64 format)
{
	u64 count = swap_word(cursor);

	swap_words(cursor, !!(format & PERF_SAMPLE_BRANCH_HW_INDEX));
	for (u64 i = 0; i < count && pl_cursor_left(cursor) >= sizeof(struct perf_branch_entry); i++) {
		swap_words(cursor, 2);

		u64 *flags = (u64 *)cursor->at;

		*flags = mirror_bitfields(swap_word(cursor), "\1\1\1\1\20\4\2\4\3");
	}
	swap_words(cursor, format & PL_BRANCH_COUNTERS ? count : 0);
}

static void swap_sample(const struct pl_catalog *catalog, const struct pl_event *event,
			struct perf_event_header *record)
{
	struct pl_cursor cursor = pl_cursor_over(record + 1, record->size - sizeof(*record));
	u64 has = event->attr.sample_type, format = event->attr.read_format;
	struct pl_item item;

	swap_named_words(&cursor, sample_words, has);
	if (has & PERF_SAMPLE_READ) {
		u64 count = format & PERF_FORMAT_GROUP ? swap_word(&cursor) : 1;

		swap_words(&cursor, __builtin_popcountll(format & PL_READ_TIMES) +
					    count * (1 + __builtin_popcountll(format & PL_READ_EXTRAS)));
	}
	if (has & PERF_SAMPLE_CALLCHAIN)
		swap_words(&cursor, swap_word(&cursor));
	if (has & PERF_SAMPLE_RAW)
		swap_raw(&cursor, event);
	if (has & PERF_SAMPLE_BRANCH_STACK)
		swap_branches(&cursor, event->attr.branch_sample_type);
	/* The rest is words, but for two copies of memory, which are put back. */
	swap_words(&cursor, UINT64_MAX);
	if (!(has & (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_AUX)) || !pl_record_decode(catalog, record, &item, NULL))
		return;
	cursor = pl_cursor_over(item.sample.user_stack, PL_ROUND_UP(item.sample.user_stack_size, sizeof(u64)));
	swap_words(&cursor, UINT64_MAX);
	cursor = pl_cursor_over(item.sample.aux, PL_ROUND_UP(item.sample.aux_size, sizeof(u64)));
	swap_words(&cursor, UINT64_MAX);
}

static void swap_deferred_chain(struct pl_cursor *cursor)
{
	swap_word(cursor); /* the cookie */
	swap_words(cursor, swap_word(cursor));
}

static const struct pl_event *find_event(const struct pl_catalog *catalog, struct perf_event_header *record)
{
	struct pl_cursor body = pl_cursor_over(record + 1, record->size - sizeof(*record));

	swap_words(&(struct pl_cursor){ .at = body.at, .end = body.end }, UINT64_MAX);

	const struct pl_event *event = pl_record_event(catalog, record);

	swap_words(&body, UINT64_MAX);
	return event ?: pl_catalog_event(catalog, 0);
}

void pl_swap_record(const struct pl_catalog *catalog, struct perf_event_header *record)
{
	const struct pl_event *event = find_event(catalog, record);
	struct pl_cursor body = pl_cursor_over(record + 1, record->size - sizeof(*record));
	size_t trailer_size = pl_trailer_size(&event->attr);

	if (record->type == PERF_RECORD_SAMPLE)
		return swap_sample(catalog, event, record);
	if (record->type == PERF_RECORD_MMAP2 && record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
		swap_layout(&body, "44888......44");
	else if (record->type == PL_RECORD_CALLCHAIN_DEFERRED)
		swap_deferred_chain(&body);
	else if (record->type < G_N_ELEMENTS(layouts) && layouts[record->type])
		swap_layout(&body, layouts[record->type]);
	if (trailer_size > pl_cursor_left(&body))
		return;
	body.at = body.end - trailer_size;
	swap_named_words(&body, trailer_words, event->attr.sample_type);
}
