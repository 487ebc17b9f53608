#include "model/record.h"

#include <sys/mman.h>

#include "base/cursor.h"

#define FIRST_USER_RECORD 64

#define TRAILER_FIELDS                                                                                   \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | \
	 PERF_SAMPLE_IDENTIFIER)
#define RARE_FIELDS (~(u64)(PL_SAMPLE_WORDS | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW))

/* Baseline x86-64 has no instruction for this, and few bits are ever set. */
static int count_bits(u64 bits)
{
	int count = 0;

	for (; bits; bits &= bits - 1)
		count++;
	return count;
}

static inline int id_position(const struct perf_event_attr *attr, bool is_sample)
{
	u64 type = attr->sample_type;

	if (!is_sample && !attr->sample_id_all)
		return -1;
	if (type & PERF_SAMPLE_IDENTIFIER)
		return 0;
	if (!(type & PERF_SAMPLE_ID))
		return -1;
	if (is_sample)
		return !!(type & PERF_SAMPLE_IP) + !!(type & PERF_SAMPLE_TID) + !!(type & PERF_SAMPLE_TIME) +
		       !!(type & PERF_SAMPLE_ADDR);
	return count_bits(type & (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
}

int pl_id_position(const struct perf_event_attr *attr, bool is_sample)
{
	return id_position(attr, is_sample);
}

int pl_time_position(const struct perf_event_attr *attr)
{
	u64 type = attr->sample_type;

	if (!(type & PERF_SAMPLE_TIME))
		return -1;
	return !!(type & PERF_SAMPLE_IDENTIFIER) + !!(type & PERF_SAMPLE_IP) + !!(type & PERF_SAMPLE_TID);
}

size_t pl_trailer_size(const struct perf_event_attr *attr)
{
	return attr->sample_id_all ? count_bits(attr->sample_type & TRAILER_FIELDS) * sizeof(u64) : 0;
}

static struct pl_cursor body_of(const struct perf_event_header *record)
{
	return pl_cursor_over(record + 1, record->size - sizeof(*record));
}

/* The word at @position, as pl_id_position() counts; 0 when there is none. */
static u64 word_at(const struct perf_event_header *record, int position)
{
	const u64 *words = (const u64 *)(record + 1);
	int count = record->size / (int)sizeof(u64) - 1;

	if (position < 0 || position >= count)
		return 0;
	return words[record->type == PERF_RECORD_SAMPLE ? position : count - 1 - position];
}

const struct pl_event *pl_record_event_by_id(const struct pl_catalog *catalog, const struct perf_event_header *record)
{
	if (!catalog->events->len)
		return NULL;

	const struct pl_event *first = pl_catalog_event(catalog, 0);
	u64 id = word_at(record, id_position(&first->attr, record->type == PERF_RECORD_SAMPLE));

	return id ? pl_catalog_find_id(catalog, id) : first;
}

/* Any event will do for a record that is no sample, but for the layout of its trailer. */
static const struct pl_event *layout_event(const struct pl_catalog *catalog, const struct perf_event_header *record)
{
	const struct pl_event *event = pl_record_event(catalog, record);

	if (event || record->type == PERF_RECORD_SAMPLE || !catalog->events->len)
		return event;
	return pl_catalog_event(catalog, 0);
}

u64 pl_record_time(const struct pl_catalog *catalog, const struct perf_event_header *record)
{
	const struct pl_event *event = layout_event(catalog, record);
	u64 type = event ? event->attr.sample_type : 0;

	if (!(type & PERF_SAMPLE_TIME))
		return 0;
	if (record->type == PERF_RECORD_SAMPLE)
		return word_at(record, pl_time_position(&event->attr));
	if (!event->attr.sample_id_all || record->type >= FIRST_USER_RECORD)
		return 0;
	return word_at(record, count_bits(type & TRAILER_FIELDS & ~(PERF_SAMPLE_TID | PERF_SAMPLE_TIME)));
}

u32 pl_sample_counter_count(const struct pl_sample *sample, u64 read_format)
{
	if (!sample->read_count)
		return 0;
	return read_format & PERF_FORMAT_GROUP ? sample->read[0] : 1;
}

u64 pl_sample_counter(const struct pl_sample *sample, u64 read_format, u32 index, u64 *id)
{
	size_t times = count_bits(read_format & PL_READ_TIMES);
	bool is_group = read_format & PERF_FORMAT_GROUP;
	size_t at = is_group ? 1 + times + (size_t)index * (1 + count_bits(read_format & PL_READ_EXTRAS)) : 0;

	*id = read_format & PERF_FORMAT_ID ? sample->read[at + 1 + (is_group ? 0 : times)] : 0;
	return sample->read[at];
}

static inline void take_if(struct pl_cursor *cursor, u64 wanted, u64 *field)
{
	if (wanted)
		*field = pl_take_u64(cursor);
}

static inline void take_task(struct pl_cursor *cursor, struct pl_sample *sample)
{
	sample->pid = (s32)pl_take_u32(cursor);
	sample->tid = (s32)pl_take_u32(cursor);
}

/* Bytes, and their padding up to the next word. */
static inline const u8 *take_padded(struct pl_cursor *cursor, u64 size)
{
	const u8 *bytes = pl_take(cursor, size);

	pl_take(cursor, pl_cursor_left(cursor) % sizeof(u64));
	return bytes;
}

/* Takes the cursor by value, so that take_common_fields() can keep its own in registers. */
G_GNUC_NO_INLINE static struct pl_cursor take_counters(struct pl_cursor rest, u64 format, struct pl_sample *sample)
{
	struct pl_cursor *cursor = &rest;
	const u8 *start = cursor->at;
	u64 count = format & PERF_FORMAT_GROUP ? pl_take_u64(cursor) : 1;

	pl_take_array(cursor, count_bits(format & PL_READ_TIMES), sizeof(u64));
	pl_take_array(cursor, count, (1 + count_bits(format & PL_READ_EXTRAS)) * sizeof(u64));
	sample->read = (const u64 *)start;
	sample->read_count = (cursor->at - start) / sizeof(u64);
	return rest;
}

static void take_branches(struct pl_cursor *cursor, u64 format, struct pl_sample *sample)
{
	u64 count = pl_take_u64(cursor);

	if (format & PERF_SAMPLE_BRANCH_HW_INDEX)
		pl_take_u64(cursor);
	sample->branches = pl_take_array(cursor, count, sizeof(*sample->branches));
	sample->branch_count = count;
	if (format & PL_BRANCH_COUNTERS)
		pl_take_array(cursor, count, sizeof(u64));
}

static void take_registers(struct pl_cursor *cursor, u64 mask, struct pl_registers *registers)
{
	registers->abi = pl_take_u64(cursor);
	if (registers->abi == PERF_SAMPLE_REGS_ABI_NONE)
		return;
	registers->mask = mask;
	registers->values = pl_take_array(cursor, count_bits(mask), sizeof(u64));
}

static void take_user_stack(struct pl_cursor *cursor, struct pl_sample *sample)
{
	u64 size = pl_take_u64(cursor);

	if (!size)
		return;
	sample->user_stack = take_padded(cursor, size);

	u64 filled = pl_take_u64(cursor);

	sample->user_stack_size = MIN(filled, size);
}

G_GNUC_NO_INLINE static bool take_rare_fields(struct pl_cursor rest, const struct perf_event_attr *attr,
					      struct pl_sample *sample)
{
	struct pl_cursor *cursor = &rest;
	u64 has = sample->has;

	if (has & PERF_SAMPLE_BRANCH_STACK)
		take_branches(cursor, attr->branch_sample_type, sample);
	if (has & PERF_SAMPLE_REGS_USER)
		take_registers(cursor, attr->sample_regs_user, &sample->user_registers);
	if (has & PERF_SAMPLE_STACK_USER)
		take_user_stack(cursor, sample);
	take_if(cursor, has & PERF_SAMPLE_WEIGHT_TYPE, &sample->weight);
	take_if(cursor, has & PERF_SAMPLE_DATA_SRC, &sample->data_src);
	take_if(cursor, has & PERF_SAMPLE_TRANSACTION, &sample->transaction);
	if (has & PERF_SAMPLE_REGS_INTR)
		take_registers(cursor, attr->sample_regs_intr, &sample->interrupt_registers);
	take_if(cursor, has & PERF_SAMPLE_PHYS_ADDR, &sample->phys_addr);
	take_if(cursor, has & PERF_SAMPLE_CGROUP, &sample->cgroup);
	take_if(cursor, has & PERF_SAMPLE_DATA_PAGE_SIZE, &sample->data_page_size);
	take_if(cursor, has & PERF_SAMPLE_CODE_PAGE_SIZE, &sample->code_page_size);
	if (has & PERF_SAMPLE_AUX) {
		u64 size = pl_take_u64(cursor);

		sample->aux = pl_take(cursor, size);
		sample->aux_size = size;
	}
	return !cursor->overrun;
}

/* Sets only what was sampled, and the period. */
static inline __attribute__((always_inline)) bool take_common_fields(struct pl_cursor *cursor, u32 word_count,
								     struct pl_sample *sample)
{
	const u64 *word = pl_take_array(cursor, word_count, sizeof(u64));
	u64 has = sample->has;

	if (!word)
		return false;
	if (has & PERF_SAMPLE_IDENTIFIER)
		sample->id = *word++;
	if (has & PERF_SAMPLE_IP)
		sample->ip = *word++;
	if (has & PERF_SAMPLE_TID) {
		sample->pid = (s32)*word;
		sample->tid = (s32)(*word++ >> 32);
	}
	if (has & PERF_SAMPLE_TIME)
		sample->time = *word++;
	if (has & PERF_SAMPLE_ADDR)
		sample->addr = *word++;
	if (has & PERF_SAMPLE_ID)
		sample->id = *word++;
	if (has & PERF_SAMPLE_STREAM_ID)
		sample->stream_id = *word++;
	if (has & PERF_SAMPLE_CPU)
		sample->cpu = *word++;
	sample->period = has & PERF_SAMPLE_PERIOD ? *word : sample->event->attr.sample_period;
	if (has & PERF_SAMPLE_READ)
		*cursor = take_counters(*cursor, sample->event->attr.read_format, sample);
	if (has & PERF_SAMPLE_CALLCHAIN) {
		u64 count = pl_take_u64(cursor);

		sample->callchain = pl_take_array(cursor, count, sizeof(u64));
		sample->callchain_count = count;
	}
	if (has & PERF_SAMPLE_RAW) {
		sample->raw_size = pl_take_u32(cursor);
		sample->raw = take_padded(cursor, sample->raw_size);
	}
	return !cursor->overrun;
}

static bool decode_sample(const struct perf_event_header *record, struct pl_item *item)
{
	struct pl_sample *sample = &item->sample;
	struct pl_cursor cursor = body_of(record);
	u64 has = sample->has = sample->event->attr.sample_type;
	u32 word_count = count_bits(has & PL_SAMPLE_WORDS);

	item->word_count = has & RARE_FIELDS ? 0 : word_count;
	return take_common_fields(&cursor, word_count, sample) &&
	       (!(has & RARE_FIELDS) || take_rare_fields(cursor, &sample->event->attr, sample));
}

static void decode_trailer(const struct perf_event_header *record, struct pl_sample *sample)
{
	size_t size = pl_trailer_size(&sample->event->attr);
	struct pl_cursor cursor = body_of(record);

	if (!size || size > pl_cursor_left(&cursor))
		return;
	cursor.at = cursor.end - size;
	sample->has = sample->event->attr.sample_type & TRAILER_FIELDS;
	if (sample->has & PERF_SAMPLE_TID)
		take_task(&cursor, sample);
	take_if(&cursor, sample->has & PERF_SAMPLE_TIME, &sample->time);
	take_if(&cursor, sample->has & PERF_SAMPLE_ID, &sample->id);
	take_if(&cursor, sample->has & PERF_SAMPLE_STREAM_ID, &sample->stream_id);
	if (sample->has & PERF_SAMPLE_CPU)
		sample->cpu = pl_take_u64(&cursor);
	take_if(&cursor, sample->has & PERF_SAMPLE_IDENTIFIER, &sample->id);
}

static void take_mmap(struct pl_cursor *cursor, const struct perf_event_header *record, struct pl_mmap *mmap)
{
	*mmap = (struct pl_mmap){};
	mmap->start = pl_take_u64(cursor);
	mmap->size = pl_take_u64(cursor);
	mmap->offset = pl_take_u64(cursor);
	if (record->type == PERF_RECORD_MMAP2 && record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		u8 size = pl_take_u32(cursor);
		const u8 *bytes = pl_take(cursor, PL_BUILD_ID_MAX);

		if (bytes && size <= PL_BUILD_ID_MAX)
			memcpy(mmap->build_id.bytes, bytes, mmap->build_id.size = size);
	} else if (record->type == PERF_RECORD_MMAP2) {
		mmap->major = pl_take_u32(cursor);
		mmap->minor = pl_take_u32(cursor);
		mmap->inode = pl_take_u64(cursor);
		mmap->generation = pl_take_u64(cursor);
	}
	if (record->type == PERF_RECORD_MMAP2) {
		mmap->protection = pl_take_u32(cursor);
		mmap->flags = pl_take_u32(cursor);
	} else {
		mmap->protection = record->misc & PERF_RECORD_MISC_MMAP_DATA ? PROT_READ : PROT_READ | PROT_EXEC;
	}
	mmap->path = pl_take_string(cursor);
}

G_GNUC_NO_INLINE static bool decode_side_band(const struct perf_event_header *record, struct pl_item *item)
{
	struct pl_cursor cursor = body_of(record);

	decode_trailer(record, &item->sample);
	switch (record->type) {
	case PERF_RECORD_LOST:
		item->kind = PL_ITEM_LOST;
		pl_take_u64(&cursor);
		item->count = pl_take_u64(&cursor);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		item->kind = record->misc & PL_MISC_FILTERED ? PL_ITEM_FILTERED : PL_ITEM_LOST;
		item->count = pl_take_u64(&cursor);
		break;
	case PERF_RECORD_THROTTLE:
		item->kind = PL_ITEM_THROTTLE;
		break;
	case PERF_RECORD_COMM:
		item->kind = PL_ITEM_COMM;
		take_task(&cursor, &item->sample);
		item->comm.name = pl_take_string(&cursor);
		item->comm.is_exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		item->kind = record->type == PERF_RECORD_FORK ? PL_ITEM_FORK : PL_ITEM_EXIT;
		item->sample.pid = (s32)pl_take_u32(&cursor);
		item->parent.pid = (s32)pl_take_u32(&cursor);
		item->sample.tid = (s32)pl_take_u32(&cursor);
		item->parent.tid = (s32)pl_take_u32(&cursor);
		take_if(&cursor, !(item->sample.has & PERF_SAMPLE_TIME), &item->sample.time);
		break;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		item->kind = PL_ITEM_MMAP;
		take_task(&cursor, &item->sample);
		take_mmap(&cursor, record, &item->mmap);
		break;
	case PL_RECORD_FRAME:
		item->kind = PL_ITEM_FRAME;
		item->frame.address = pl_take_u64(&cursor);
		item->frame.line = pl_take_u32(&cursor);
		pl_take_u32(&cursor);
		item->frame.name = pl_take_string(&cursor);
		item->frame.file = pl_take_string(&cursor);
		break;
	case PERF_RECORD_CGROUP:
		item->kind = PL_ITEM_CGROUP;
		item->cgroup.id = pl_take_u64(&cursor);
		item->cgroup.path = pl_take_string(&cursor);
		break;
	default:
		break;
	}
	return !cursor.overrun;
}

bool pl_record_decode(const struct pl_catalog *catalog, const struct perf_event_header *record, struct pl_item *item,
		      GError **error)
{
	/* Told the size, GCC clears with a string instruction that is several times slower than libc's memset(). */
	volatile size_t sample_size = sizeof(item->sample);
	bool is_sample = record->type == PERF_RECORD_SAMPLE;

	item->kind = is_sample ? PL_ITEM_SAMPLE : PL_ITEM_OTHER;
	item->record = record;
	item->task = NULL;
	item->word_count = 0;
	memset(&item->sample, 0, sample_size);
	item->sample.pid = item->sample.tid = -1;
	item->sample.cpu = PL_NO_CPU;
	item->sample.cpumode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	item->sample.event = layout_event(catalog, record);
	if (!item->sample.event)
		return pl_fail(error, PL_ERROR_DATA, "a record belongs to no known event");
	if (record->type >= FIRST_USER_RECORD)
		return true;
	if (is_sample ? decode_sample(record, item) : decode_side_band(record, item))
		return true;
	return pl_fail(error, PL_ERROR_DATA, "a record of type %u is too short, at %u bytes, for what it should hold",
		       record->type, record->size);
}

bool pl_record_decode_next(const struct pl_catalog *catalog, const struct perf_event_header *record,
			   struct pl_item *item, GError **error)
{
	struct pl_sample *sample = &item->sample;
	struct pl_cursor cursor = body_of(record);

	if (record->type != PERF_RECORD_SAMPLE || !item->word_count)
		return pl_record_decode(catalog, record, item, error);
	item->record = record;
	sample->cpumode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	sample->event = pl_record_event(catalog, record);
	if (sample->event && sample->event->attr.sample_type == sample->has && !(sample->has & PERF_SAMPLE_READ) &&
	    take_common_fields(&cursor, item->word_count, sample))
		return true;
	return pl_record_decode(catalog, record, item, error);
}
