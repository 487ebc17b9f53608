#include "api/batch.h"

#include "model/optional.h"
#include "output/print/printer.h"

/* Small enough for the values to stay in the CPU's cache. */
#define MAX_EVENTS 1024
#define MAX_BYTES (256 * 1024)
#define MAX_FRAMES 16384
#define MAX_ELEMENTS 64 /* of an array that travels in binary */
#define WHOLE_LINE 0

struct field {
	struct pl_member member;
	const struct pl_type *number; /* its own type or its elements', if it travels in binary */
};

struct shape {
	GArray *fields; /* NULL until the event's first sample */
	u64 size;	/* of a raw record that has all the numbers */
	bool has_optionals;
	bool needs_line; /* which has more than these columns */
};

struct pl_batch {
	u32 count;
	struct pl_buffer numbers[2]; /* by whether they are signed */
	/* JSON, each with a comma after it. */
	struct pl_buffer values;
	struct pl_buffer new_shapes;
	struct pl_buffer new_frames;
	struct pl_printer printer; /* into @values */
	GHashTable *frames;	   /* struct pl_frame to its place in the table */
	u32 first_frame;
	struct shape shapes[]; /* by event */
};

static unsigned int hash_frame(const void *frame)
{
	return pl_frame_hash(frame);
}

static gboolean same_frame(const void *a, const void *b)
{
	return pl_frame_equal(a, b);
}

struct pl_batch *pl_batch_new(struct pl_stream *stream)
{
	struct pl_batch *batch = g_malloc0(sizeof(*batch) + stream->catalog->events->len * sizeof(struct shape));

	batch->printer = (struct pl_printer){ .out = &batch->values, .stream = stream };
	batch->frames = g_hash_table_new_full(hash_frame, same_frame, g_free, NULL);
	return batch;
}

void pl_batch_free(struct pl_batch *batch)
{
	for (guint i = 0; i < batch->printer.stream->catalog->events->len; i++)
		g_clear_pointer(&batch->shapes[i].fields, g_array_unref);
	pl_buffer_clear(&batch->numbers[false]);
	pl_buffer_clear(&batch->numbers[true]);
	pl_buffer_clear(&batch->values);
	pl_buffer_clear(&batch->new_shapes);
	pl_buffer_clear(&batch->new_frames);
	g_hash_table_unref(batch->frames);
	g_free(batch);
}

void pl_batch_start(struct pl_batch *batch)
{
	batch->count = 0;
	batch->numbers[false].length = batch->numbers[true].length = 0;
	batch->values.length = batch->new_shapes.length = batch->new_frames.length = 0;
	if (g_hash_table_size(batch->frames) > MAX_FRAMES)
		g_hash_table_remove_all(batch->frames);
	batch->first_frame = g_hash_table_size(batch->frames);
}

/* Without the comma after the last item. */
static void put_list(struct pl_buffer *out, const char *key, const struct pl_buffer *items)
{
	pl_put_format(out, ",\"%s\":[", key);
	pl_put(out, items->data, items->length - (items->length > 0));
	pl_put_char(out, ']');
}

static void add_list_column(struct pl_buffer *columns, const char *key, const char *source, u32 count)
{
	pl_put_char(columns, '[');
	pl_put_json_text(columns, key);
	pl_put_format(columns, ",\"%s\",%u],", source, count);
}

static void add_column(struct pl_buffer *columns, const char *key, const char *source)
{
	add_list_column(columns, key, source, 0);
}

static bool has_place(const struct pl_sample *sample)
{
	return sample->has & PERF_SAMPLE_IP && pl_sample_is_profile(sample);
}

static bool has_period(const struct pl_sample *sample)
{
	return sample->has & PERF_SAMPLE_PERIOD || pl_sample_is_profile(sample);
}

/* In the order of put_common(). */
static void list_common(struct pl_buffer *columns, const struct pl_sample *sample)
{
	add_column(columns, "event", "name");
	add_column(columns, "time", sample->has & PERF_SAMPLE_TIME ? "unsigned" : "none");
	add_column(columns, "cpu", sample->has & PERF_SAMPLE_CPU ? "unsigned" : "none");
	add_column(columns, "pid", "signed");
	add_column(columns, "tid", "signed");
	add_column(columns, "comm", "values");
	add_column(columns, "fields", "none");
	if (sample->has & PERF_SAMPLE_IP)
		add_column(columns, "ip", "unsigned");
	if (has_place(sample)) {
		add_column(columns, "symbol", "values");
		add_column(columns, "dso", "values");
	}
	if (sample->has & PERF_SAMPLE_ADDR)
		add_column(columns, "addr", "unsigned");
	if (has_period(sample))
		add_column(columns, "period", "unsigned");
	if (pl_sample_has_stack(sample))
		add_column(columns, "stack", "stack");
}

/* Whether JSON shows it as the number that it is. */
static bool is_number(const struct pl_type *type)
{
	static const u32 plain_hints = 1 << PL_HINT_NONE | 1 << PL_HINT_HEX | 1 << PL_HINT_POINTER |
				       1 << PL_HINT_ERRNO | 1 << PL_HINT_DURATION | 1 << PL_HINT_SIZE;

	return type->kind == PL_TYPE_INT && type->size <= sizeof(u64) && plain_hints >> type->hint & 1;
}

static bool is_short_array(const struct pl_type *type)
{
	return type->kind == PL_TYPE_ARRAY && !type->hint && type->count && type->count <= MAX_ELEMENTS &&
	       is_number(type->element) && type->size == type->count * type->element->size;
}

static void add_field(struct shape *shape, const struct pl_member *member, struct pl_buffer *columns)
{
	const struct pl_type *type = member->type;
	u64 end = (u64)member->bit_offset + (member->bit_size ?: (u64)type->size * 8);
	u32 count = is_short_array(type) && !member->bit_size ? type->count : 0;
	struct field field = { .member = *member };
	const char *source = "values";

	if (count || is_number(type)) {
		field.number = count ? type->element : type;
		source = field.number->is_signed ? "signed" : "unsigned";
		shape->size = MAX(shape->size, (end + 7) / 8);
	}
	shape->has_optionals |= pl_type_is_optional(type);
	add_list_column(columns, member->name, source, count);
	g_array_append_val(shape->fields, field);
}

/* The frames of such a stack stand beside the fields. */
static bool has_stack_number(const struct pl_type *type)
{
	for (u32 i = 0; pl_type_is_compound(type) && i < type->count; i++)
		if (has_stack_number(type->members[i].type))
			return true;
	return type->hint == PL_HINT_STACK_NUMBER || (type->element && has_stack_number(type->element));
}

static bool needs_line(const struct pl_event *event)
{
	const struct pl_type *fields = event->fields;

	if (!fields)
		return false;
	return fields->hint || !pl_type_is_compound(fields) || pl_event_payload(event) || has_stack_number(fields);
}

G_GNUC_NO_INLINE static void make_shape(struct pl_batch *batch, struct shape *shape, const struct pl_sample *sample)
{
	const struct pl_event *event = sample->event;
	struct pl_buffer *out = &batch->new_shapes;
	g_auto(pl_buffer) common = {};
	g_auto(pl_buffer) fields = {};
	struct pl_members walk;

	shape->fields = g_array_new(false, false, sizeof(struct field));
	shape->needs_line = needs_line(event);
	if (shape->needs_line)
		return;
	list_common(&common, sample);
	if (event->fields && sample->has & PERF_SAMPLE_RAW)
		for (pl_members_start(&walk, event->fields); pl_members_next(&walk);)
			add_field(shape, &walk.member, &fields);
	pl_put_format(out, "{\"number\":%u,\"name\":", event->index + 1);
	pl_put_json_text(out, event->name);
	put_list(out, "common", &common);
	put_list(out, "fields", &fields);
	pl_put_text(out, "},");
}

/* JSON leaves such a field out. */
static bool has_absent_field(const struct shape *shape, const struct pl_sample *sample)
{
	struct pl_value fields = pl_sample_fields(sample);

	for (guint i = 0; i < shape->fields->len; i++) {
		struct pl_value value = pl_value_member(&fields, &g_array_index(shape->fields, struct field, i).member);

		if (pl_type_is_optional(value.type) && pl_optional_state(&value) == PL_STATE_ABSENT)
			return true;
	}
	return false;
}

/* NULL if the sample has to travel as a whole line. */
static const struct shape *shape_of(struct pl_batch *batch, const struct pl_sample *sample)
{
	const struct pl_event *event = sample->event;
	struct shape *shape = &batch->shapes[event->index];
	u64 differences = sample->has ^ event->attr.sample_type;

	if (differences || pl_sample_has_payload(sample) || (sample->has & PERF_SAMPLE_CPU && sample->cpu == PL_NO_CPU))
		return NULL;
	if (!shape->fields)
		make_shape(batch, shape, sample);
	if (shape->needs_line || sample->raw_size < shape->size ||
	    (shape->has_optionals && has_absent_field(shape, sample)))
		return NULL;
	return shape;
}

static inline void put_number(struct pl_batch *batch, u64 number, bool is_signed)
{
	pl_put(&batch->numbers[is_signed], &number, sizeof(number));
}

static void put_name(struct pl_batch *batch, const char *name)
{
	if (name)
		pl_put_json_text(&batch->values, name);
	else
		pl_put_text(&batch->values, "null");
	pl_put_char(&batch->values, ',');
}

static u32 place_of(struct pl_batch *batch, const struct pl_frame *frame)
{
	void *place;

	if (g_hash_table_lookup_extended(batch->frames, frame, NULL, &place))
		return GPOINTER_TO_UINT(place);
	place = GUINT_TO_POINTER(g_hash_table_size(batch->frames));
	g_hash_table_insert(batch->frames, g_memdup2(frame, sizeof(*frame)), place);
	pl_print_json_frame(&(struct pl_printer){ .out = &batch->new_frames }, frame);
	pl_put_char(&batch->new_frames, ',');
	return GPOINTER_TO_UINT(place);
}

static void put_stack(struct pl_batch *batch, const struct pl_sample *sample)
{
	size_t count;
	const struct pl_frame *frames = pl_stacks_of_sample(batch->printer.stream->stacks, sample, &count);

	put_number(batch, count, false);
	for (size_t i = 0; i < count; i++)
		put_number(batch, place_of(batch, &frames[i]), false);
}

static void put_common(struct pl_batch *batch, const struct pl_item *item)
{
	const struct pl_sample *sample = &item->sample;

	if (sample->has & PERF_SAMPLE_TIME)
		put_number(batch, sample->time, false);
	if (sample->has & PERF_SAMPLE_CPU)
		put_number(batch, sample->cpu, false);
	put_number(batch, (s64)sample->pid, true);
	put_number(batch, (s64)sample->tid, true);
	put_name(batch, item->task->comm);
	if (sample->has & PERF_SAMPLE_IP)
		put_number(batch, sample->ip, false);
	if (has_place(sample)) {
		struct pl_frame frame = pl_stacks_of_ip(batch->printer.stream->stacks, sample);

		put_name(batch, frame.symbol);
		put_name(batch, frame.dso);
	}
	if (sample->has & PERF_SAMPLE_ADDR)
		put_number(batch, sample->addr, false);
	if (has_period(sample))
		put_number(batch, sample->period, false);
	if (pl_sample_has_stack(sample))
		put_stack(batch, sample);
}

static void put_elements(struct pl_batch *batch, const struct pl_value *array)
{
	for (u32 i = 0; i < array->type->count; i++) {
		struct pl_value element = pl_value_element(array, i);

		put_number(batch, pl_value_int(&element), element.type->is_signed);
	}
}

static void put_fields(struct pl_batch *batch, const struct shape *shape, const struct pl_sample *sample)
{
	struct pl_value fields = pl_sample_fields(sample);

	batch->printer.pid = sample->pid;
	for (guint i = 0; i < shape->fields->len; i++) {
		const struct field *field = &g_array_index(shape->fields, struct field, i);
		struct pl_value value = pl_value_member(&fields, &field->member);

		if (field->number == value.type) {
			put_number(batch, pl_value_int(&value), value.type->is_signed);
		} else if (field->number) {
			put_elements(batch, &value);
		} else {
			pl_print_json_value(&batch->printer, &value);
			pl_put_char(&batch->values, ',');
		}
	}
}

bool pl_batch_add(struct pl_batch *batch, const struct pl_item *item)
{
	const struct shape *shape = shape_of(batch, &item->sample);

	if (shape) {
		put_number(batch, item->sample.event->index + 1, false);
		put_common(batch, item);
		put_fields(batch, shape, &item->sample);
	} else {
		put_number(batch, WHOLE_LINE, false);
		pl_print_json_item(&batch->printer, item);
		pl_put_char(&batch->values, ',');
	}

	size_t size = batch->numbers[false].length + batch->numbers[true].length + batch->values.length +
		      batch->new_frames.length;

	return ++batch->count < MAX_EVENTS && size < MAX_BYTES;
}

static void put_numbers(struct pl_buffer *out, const char *key, const struct pl_buffer *numbers)
{
	pl_put_format(out, ",\"%s\":[%" PRIuPTR ",%zu]", key, (uintptr_t)numbers->data, numbers->length);
}

void pl_batch_describe(const struct pl_batch *batch, struct pl_buffer *out)
{
	pl_put_format(out, "\"count\":%u,\"first_frame\":%u", batch->count, batch->first_frame);
	put_numbers(out, "unsigned", &batch->numbers[false]);
	put_numbers(out, "signed", &batch->numbers[true]);
	put_list(out, "values", &batch->values);
	put_list(out, "shapes", &batch->new_shapes);
	put_list(out, "frames", &batch->new_frames);
}
