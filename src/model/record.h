/* Perf records, decoded. What a decoded record points to is inside the record, and lives as long as it does. */
#pragma once

#include "model/catalog.h"
#include "model/value.h"

/* On PERF_RECORD_LOST_SAMPLES: a filter dropped them. */
#define PL_MISC_FILTERED 0x8000
#define PL_NO_CPU UINT32_MAX
/* The parts that a sample starts with, of one word each. */
#define PL_SAMPLE_WORDS                                                                                    \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | \
	 PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD)
/* In branch_sample_type, since Linux 6.8. */
#define PL_BRANCH_COUNTERS (1 << 19)
/* In read_format: what adds a word for the whole group, and what adds one for each counter. */
#define PL_READ_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)
#define PL_READ_EXTRAS (PERF_FORMAT_ID | PERF_FORMAT_LOST)

/*
 * Two kinds of entry in a call chain are no addresses of code. They lie where no process can map anything. One ends a
 * stack that could not be followed to its root. The others are an interpreter's frames, each of which a
 * PL_RECORD_FRAME has defined before.
 */
#define PL_TRUNCATED_ADDRESS (UINT64_C(0x7e) << 56)
#define PL_FRAME_ADDRESS_OF(hash) (PL_TRUNCATED_ADDRESS | (hash) >> 8 | 1)
#define PL_IS_MADE_UP_ADDRESS(address) ((address) >> 56 == PL_TRUNCATED_ADDRESS >> 56)
/*
 * probelet's own, and so hidden from perf. It has a kernel record's trailer, and the last number that those could take.
 */
#define PL_RECORD_FRAME 63

struct pl_registers {
	u64 abi;	   /* PERF_SAMPLE_REGS_ABI_NONE when there are none */
	u64 mask;	   /* by the numbers of <asm/perf_regs.h> */
	const u64 *values; /* one for each bit of @mask, lowest first */
};

/* What was not sampled is 0, except that pid and tid are then -1, cpu is PL_NO_CPU, and period is the attr's. */
struct pl_sample {
	const struct pl_event *event;
	u64 has;    /* PERF_SAMPLE_ bits */
	u8 cpumode; /* PERF_RECORD_MISC_KERNEL, _USER and so on */
	s32 pid;
	s32 tid;
	u32 cpu;
	u64 time;
	u64 id;
	u64 stream_id;
	u64 ip;
	u64 addr;
	u64 period;
	const u8 *raw;
	u32 raw_size;
	u32 callchain_count;
	const u64 *callchain; /* with its PERF_CONTEXT_ markers */
	u32 read_count;
	u32 branch_count;
	const u64 *read; /* laid out by attr.read_format */
	const struct perf_branch_entry *branches;
	struct pl_registers user_registers;
	struct pl_registers interrupt_registers;
	const u8 *user_stack;
	const u8 *aux;
	u32 user_stack_size; /* the part that the kernel filled */
	u32 aux_size;
	u64 weight; /* with PERF_SAMPLE_WEIGHT_STRUCT, a union perf_sample_weight */
	u64 data_src;
	u64 transaction;
	u64 phys_addr;
	u64 cgroup;
	u64 data_page_size;
	u64 code_page_size;
};

/* The typed payload. Only for a sample whose event has fields. */
static inline struct pl_value pl_sample_fields(const struct pl_sample *sample)
{
	return pl_value_of(sample->event->fields, sample->raw, sample->raw_size);
}

/* Whether it has a call chain, or a copy of the user stack to unwind. */
static inline bool pl_sample_has_stack(const struct pl_sample *sample)
{
	return sample->has & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
}

/* Whether it has a raw record that no type describes. Other events sampled with -R have four bytes of nothing. */
static inline bool pl_sample_has_payload(const struct pl_sample *sample)
{
	const struct pl_event *event = sample->event;

	return !event->fields && sample->has & PERF_SAMPLE_RAW &&
	       (pl_event_is_bpf_output(event) || sample->raw_size > sizeof(u32));
}

/* Of an event whose struct was inferred: the member that lies over all its fields. Else NULL. */
static inline const struct pl_member *pl_event_payload(const struct pl_event *event)
{
	const struct pl_type *fields = event->fields;
	const struct pl_member *last = fields && fields->count ? &fields->members[fields->count - 1] : NULL;

	return last && last->type->hint == PL_HINT_PAYLOAD ? last : NULL;
}

static inline bool pl_sample_is_profile(const struct pl_sample *sample)
{
	return pl_event_is_profile(sample->event);
}

enum pl_item_kind {
	PL_ITEM_SAMPLE,
	PL_ITEM_LOST,
	PL_ITEM_FILTERED,
	PL_ITEM_THROTTLE,
	PL_ITEM_COMM,
	PL_ITEM_FORK,
	PL_ITEM_EXIT,
	PL_ITEM_MMAP, /* MMAP and MMAP2 */
	PL_ITEM_CGROUP,
	PL_ITEM_FRAME,
	PL_ITEM_OTHER, /* only @record, and what @sample says of its time and place */
};

struct pl_mmap {
	u64 start;
	u64 size;
	u64 offset;
	const char *path;
	/* An MMAP2 has a build id, or else a device and an inode. */
	struct pl_build_id build_id;
	u32 major;
	u32 minor;
	u64 inode;
	u64 generation;
	u32 protection;
	u32 flags;
};

/* A line of Python. */
struct pl_defined_frame {
	u64 address;
	u32 line; /* 0 when it is not known */
	const char *name, *file;
};

struct pl_task;

struct pl_item {
	enum pl_item_kind kind;
	u32 word_count; /* the decoder's: how many PL_SAMPLE_WORDS a sample of a common layout has, or else 0 */
	const struct perf_event_header *record;
	/*
	 * The other kinds fill event, cpumode, time and cpu. Their pid and tid are those of the task that they are
	 * about.
	 */
	struct pl_sample sample;
	const struct pl_task *task; /* set by a stream, and then never NULL */
	union {
		u64 count; /* LOST, FILTERED */
		struct {
			const char *name;
			bool is_exec;
		} comm;
		struct {
			s32 pid;
			s32 tid;
		} parent; /* FORK, EXIT */
		struct {
			u64 id;
			const char *path;
		} cgroup;
		struct pl_mmap mmap;
		struct pl_defined_frame frame;
	};
};

/* Whether it is a sample, and no part of a map's contents. */
static inline bool pl_item_is_event(const struct pl_item *item)
{
	return item->kind == PL_ITEM_SAMPLE && item->sample.event->role != PL_ROLE_MAP;
}

/* The counters in a sample with PERF_SAMPLE_READ: one, or those of its group. */
u32 pl_sample_counter_count(const struct pl_sample *sample, u64 read_format);
u64 pl_sample_counter(const struct pl_sample *sample, u64 read_format, u32 index, u64 *id);

/* Where the id is, in words: from the start of a sample's body, or from the end of another record. -1 for nowhere. */
int pl_id_position(const struct perf_event_attr *attr, bool is_sample);
/* The same for a sample's time. */
int pl_time_position(const struct perf_event_attr *attr);
/* The size of what follows the body of each record but a sample. */
size_t pl_trailer_size(const struct perf_event_attr *attr);

const struct pl_event *pl_record_event_by_id(const struct pl_catalog *catalog, const struct perf_event_header *record);

/* The event that a kernel record belongs to, without decoding it. NULL when its id is not in the catalog. */
static inline const struct pl_event *pl_record_event(const struct pl_catalog *catalog,
						     const struct perf_event_header *record)
{
	return catalog->events->len == 1 ? pl_catalog_event(catalog, 0) : pl_record_event_by_id(catalog, record);
}

/* The time of a kernel record, without decoding it. 0 when it has none. */
u64 pl_record_time(const struct pl_catalog *catalog, const struct perf_event_header *record);
/* Fails for a record that is too short for what it should hold, and for a sample of an unknown event. */
bool pl_record_decode(const struct pl_catalog *catalog, const struct perf_event_header *record, struct pl_item *item,
		      GError **error);
/* The same, but faster, for an @item that is zeroed or still holds the record before. */
bool pl_record_decode_next(const struct pl_catalog *catalog, const struct perf_event_header *record,
			   struct pl_item *item, GError **error);
