#include "output/ctf/events.h"

static const struct pl_type u8_type = { .kind = PL_TYPE_INT, .size = 1 };
static const struct pl_type u16_type = { .kind = PL_TYPE_INT, .size = 2 };
static const struct pl_type u32_type = { .kind = PL_TYPE_INT, .size = 4 };
static const struct pl_type s32_type = { .kind = PL_TYPE_INT, .size = 4, .is_signed = true };
static const struct pl_type u64_type = { .kind = PL_TYPE_INT, .size = 8 };
static const struct pl_type hex32_type = { .kind = PL_TYPE_INT, .size = 4, .hint = PL_HINT_HEX };
static const struct pl_type hex64_type = { .kind = PL_TYPE_INT, .size = 8, .hint = PL_HINT_HEX };
static const struct pl_type text_type = { .kind = PL_TYPE_STRING };

/* Name, type, the bits that say it was sampled, and its member of struct pl_sample. Perf has no perf_addr and after. */
#define SAMPLE_FIELDS(X)                                                               \
	X("perf_ip", hex64_type, PERF_SAMPLE_IP, ip)                                   \
	X("perf_tid", s32_type, PERF_SAMPLE_TID, tid)                                  \
	X("perf_pid", s32_type, PERF_SAMPLE_TID, pid)                                  \
	X("perf_id", u64_type, PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER, id)            \
	X("perf_stream_id", u64_type, PERF_SAMPLE_STREAM_ID, stream_id)                \
	X("perf_period", u64_type, PERF_SAMPLE_PERIOD, period)                         \
	X("perf_weight", u64_type, PERF_SAMPLE_WEIGHT_TYPE, weight)                    \
	X("perf_data_src", u64_type, PERF_SAMPLE_DATA_SRC, data_src)                   \
	X("perf_transaction", u64_type, PERF_SAMPLE_TRANSACTION, transaction)          \
	X("perf_addr", hex64_type, PERF_SAMPLE_ADDR, addr)                             \
	X("perf_phys_addr", hex64_type, PERF_SAMPLE_PHYS_ADDR, phys_addr)              \
	X("perf_cgroup", u64_type, PERF_SAMPLE_CGROUP, cgroup)                         \
	X("perf_data_page_size", u64_type, PERF_SAMPLE_DATA_PAGE_SIZE, data_page_size) \
	X("perf_code_page_size", u64_type, PERF_SAMPLE_CODE_PAGE_SIZE, code_page_size)

/* The first bytes of every kernel tracepoint's record. */
#define COMMON_SIZE 8
static const struct pl_member common_fields[] = {
	{ .name = "common_type", .type = &u16_type },
	{ .name = "common_flags", .type = &u8_type },
	{ .name = "common_preempt_count", .type = &u8_type },
	{ .name = "common_pid", .type = &s32_type },
};

/* These are the first class ids, and the catalog's events follow. */
enum task_class {
	CLASS_COMM,
	CLASS_EXIT,
	CLASS_FORK,
	CLASS_MMAP,
	CLASS_MMAP2,
	TASK_CLASSES,
};

struct field {
	const char *name; /* NULL ends a list */
	const struct pl_type *type;
};

static const struct field comm_fields[] = { { "pid", &u32_type }, { "tid", &u32_type }, { "comm", &text_type }, {} };
static const struct field family_fields[] = {
	{ "pid", &u32_type },  { "ppid", &u32_type }, { "tid", &u32_type },
	{ "ptid", &u32_type }, { "time", &u64_type }, {},
};
static const struct field mmap_fields[] = {
	{ "pid", &u32_type }, { "tid", &u32_type }, { "start", &hex64_type }, { "filename", &text_type }, {},
};

static const struct {
	const char *name;
	const struct field *fields;
} task_classes[TASK_CLASSES] = {
	[CLASS_COMM] = { "perf_comm", comm_fields },   [CLASS_EXIT] = { "perf_exit", family_fields },
	[CLASS_FORK] = { "perf_fork", family_fields }, [CLASS_MMAP] = { "perf_mmap", mmap_fields },
	[CLASS_MMAP2] = { "perf_mmap2", mmap_fields },
};

static bool has_raw_words(const struct pl_event *event)
{
	return !event->fields && (event->attr.sample_type & PERF_SAMPLE_RAW);
}

static bool has_fields(const struct pl_event *event)
{
	return event->fields && (event->attr.sample_type & PERF_SAMPLE_RAW);
}

/* Exactly @size bytes: those of the raw record, and then zeros. */
static inline void put_raw(struct pl_buffer *out, const struct pl_sample *sample, size_t size)
{
	if (G_LIKELY(sample->raw_size >= size)) {
		pl_put(out, sample->raw, size);
	} else {
		pl_put(out, sample->raw, sample->raw_size);
		pl_put_repeated(out, 0, size - sample->raw_size);
	}
}

static void put_sample(struct pl_ctf_fields *fields, struct pl_buffer *out, const struct pl_sample *sample)
{
	const struct pl_event *event = sample->event;
	u64 sampled = event->attr.sample_type;
	char *to = pl_buffer_reserve(out, sizeof(*sample));

#define PUT(name, type, bits, member) \
	if (sampled & (bits))         \
		to = mempcpy(to, &sample->member, sizeof(sample->member));
	SAMPLE_FIELDS(PUT)
	pl_buffer_end_at(out, to);
	if (sampled & PERF_SAMPLE_CALLCHAIN) {
		pl_put_binary(out, u32, sample->callchain_count);
		pl_put(out, sample->callchain, sample->callchain_count * sizeof(u64));
	}
	if (has_fields(event)) {
		if (event->format)
			put_raw(out, sample, COMMON_SIZE);
		pl_ctf_put_fields(fields, out, sample);
	} else if (has_raw_words(event)) {
		size_t size = PL_ROUND_UP(sample->raw_size, sizeof(u32));

		pl_put_binary(out, u32, size / sizeof(u32));
		put_raw(out, sample, size);
	}
}

static void declare_sample(struct pl_ctf_scope *scope, const struct pl_event *event)
{
	u64 sampled = event->attr.sample_type;

#define DECLARE(name, type, bits, member) \
	if (sampled & (bits))             \
		pl_ctf_declare(scope, name, &(type));
	SAMPLE_FIELDS(DECLARE)
	if (sampled & PERF_SAMPLE_CALLCHAIN)
		pl_ctf_declare_sequence(scope, "perf_callchain_size", "perf_callchain", &hex64_type);
	if (has_fields(event)) {
		scope->as_perf = event->format;
		for (size_t i = 0; event->format && i < G_N_ELEMENTS(common_fields); i++)
			pl_ctf_declare(scope, common_fields[i].name, common_fields[i].type);
		pl_ctf_declare_members(scope, event->fields);
	} else if (has_raw_words(event)) {
		pl_ctf_declare_sequence(scope, "raw_len", "raw_data", &hex32_type);
	}
}

bool pl_ctf_is_task_record(const struct pl_item *item)
{
	return item->kind == PL_ITEM_COMM || item->kind == PL_ITEM_FORK || item->kind == PL_ITEM_EXIT ||
	       item->kind == PL_ITEM_MMAP;
}

static u32 class_of(const struct pl_item *item)
{
	switch (item->kind) {
	case PL_ITEM_COMM:
		return CLASS_COMM;
	case PL_ITEM_EXIT:
		return CLASS_EXIT;
	case PL_ITEM_FORK:
		return CLASS_FORK;
	case PL_ITEM_MMAP:
		return item->record->type == PERF_RECORD_MMAP ? CLASS_MMAP : CLASS_MMAP2;
	default:
		return TASK_CLASSES + item->sample.event->index;
	}
}

static void put_task_record(struct pl_buffer *out, const struct pl_item *item)
{
	pl_put_binary(out, u32, item->sample.pid);
	if (item->kind == PL_ITEM_COMM) {
		pl_put_binary(out, u32, item->sample.tid);
		pl_ctf_put_string(out, item->comm.name, strlen(item->comm.name));
	} else if (item->kind == PL_ITEM_MMAP) {
		pl_put_binary(out, u32, item->sample.tid);
		pl_put_binary(out, u64, item->mmap.start);
		pl_ctf_put_string(out, item->mmap.path, strlen(item->mmap.path));
	} else {
		pl_put_binary(out, u32, item->parent.pid);
		pl_put_binary(out, u32, item->sample.tid);
		pl_put_binary(out, u32, item->parent.tid);
		/* The record's own time, after its four ids, differs a little from that in its trailer. */
		pl_put(out, (const u32 *)(item->record + 1) + 4, sizeof(u64));
	}
}

void pl_ctf_put_event(struct pl_ctf_fields *fields, struct pl_buffer *out, const struct pl_item *item, u64 time)
{
	pl_put_binary(out, u32, class_of(item));
	pl_put_binary(out, u64, time);
	if (item->kind == PL_ITEM_SAMPLE)
		put_sample(fields, out, &item->sample);
	else
		put_task_record(out, item);
}

static void begin_class(struct pl_buffer *out, u32 id, const char *name)
{
	pl_put_format(out, "\nevent {\n\tid = %u;\n\tname = ", id);
	pl_ctf_put_literal(out, name);
	pl_put_text(out, ";\n\tstream_id = 0;\n\tfields := struct {\n");
}

static void end_class(struct pl_ctf_scope *scope)
{
	pl_put_text(scope->out, "\t};\n};\n");
	pl_ctf_scope_clear(scope);
}

void pl_ctf_declare_events(const struct pl_ctf_types *types, struct pl_buffer *out, const struct pl_catalog *catalog,
			   bool with_task_records)
{
	struct pl_ctf_scope scope = { .types = types, .out = out, .indent = 2 };

	for (u32 id = 0; with_task_records && id < TASK_CLASSES; id++) {
		begin_class(out, id, task_classes[id].name);
		for (const struct field *field = task_classes[id].fields; field->name; field++)
			pl_ctf_declare(&scope, field->name, field->type);
		end_class(&scope);
	}
	for (u32 i = 0; i < catalog->events->len; i++) {
		const struct pl_event *event = pl_catalog_event(catalog, i);

		if (event->role == PL_ROLE_MAP)
			continue;
		begin_class(out, TASK_CLASSES + i, event->name);
		declare_sample(&scope, event);
		end_class(&scope);
	}
}
