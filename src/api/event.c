/* The current event of a trace, and its fields. */
#include "api/trace.h"
#include "output/print/printer.h"
#include "model/optional.h"

/* An untyped payload is one field, which has no type. An event with an inferred struct has that field too. */
static const struct pl_member raw_field = { .name = "raw" };

const char *probelet_event_name(const struct probelet_event *event)
{
	return event->item->sample.event->name;
}

uint64_t probelet_event_time(const struct probelet_event *event)
{
	return event->item->sample.time;
}

int32_t probelet_event_cpu(const struct probelet_event *event)
{
	return (s32)event->item->sample.cpu;
}

int32_t probelet_event_pid(const struct probelet_event *event)
{
	return event->item->sample.pid;
}

int32_t probelet_event_tid(const struct probelet_event *event)
{
	return event->item->sample.tid;
}

const char *probelet_event_comm(const struct probelet_event *event)
{
	return event->item->task->comm;
}

const char *probelet_event_json(const struct probelet_event *event)
{
	struct probelet_trace *trace = event->trace;

	pl_print_json_item(&(struct pl_printer){ .out = &trace->json, .stream = trace->stream }, event->item);
	return pl_trace_take_json(trace);
}

static void clear_field(void *field)
{
	g_free((char *)((struct pl_member *)field)->name);
}

static bool add_field(void *fields, const struct pl_member *leaf)
{
	struct pl_member copy = *leaf;

	copy.name = g_strdup(leaf->name);
	g_array_append_val(fields, copy);
	return true;
}

static const GArray *fields_of(const struct probelet_event *event)
{
	const struct pl_sample *sample = &event->item->sample;
	const struct pl_member *payload = pl_event_payload(sample->event);
	struct probelet_trace *trace = event->trace;

	if (!trace->fields)
		trace->fields = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);

	GArray *fields = g_hash_table_lookup(trace->fields, sample->event);

	if (fields)
		return fields;
	fields = g_array_new(false, false, sizeof(struct pl_member));
	g_array_set_clear_func(fields, clear_field);
	g_hash_table_insert(trace->fields, (void *)sample->event, fields);
	if (payload)
		add_field(fields, &(struct pl_member){ raw_field.name, payload->type, payload->bit_offset, 0 });
	if (sample->event->fields && sample->has & PERF_SAMPLE_RAW)
		pl_type_walk_leaves(sample->event->fields, false, add_field, fields);
	else if (pl_sample_has_payload(sample))
		add_field(fields, &raw_field);
	return fields;
}

static const struct pl_member *field_at(const struct probelet_event *event, int field)
{
	const GArray *fields = fields_of(event);

	return (guint)field < fields->len ? &g_array_index(fields, struct pl_member, field) : NULL;
}

static struct pl_value value_at(const struct probelet_event *event, int field)
{
	struct pl_value fields = pl_sample_fields(&event->item->sample);

	return pl_value_member(&fields, field_at(event, field));
}

static bool is_missing(const struct probelet_event *event, const struct pl_member *member)
{
	struct pl_value fields = pl_sample_fields(&event->item->sample);

	return pl_value_is_missing(&fields, member);
}

int probelet_field_count(const struct probelet_event *event)
{
	return (int)fields_of(event)->len;
}

int probelet_field_index(const struct probelet_event *event, const char *name)
{
	const GArray *fields = fields_of(event);

	for (guint i = 0; i < fields->len; i++)
		if (!strcmp(g_array_index(fields, struct pl_member, i).name, name))
			return (int)i;
	return -1;
}

const char *probelet_field_name(const struct probelet_event *event, int field)
{
	const struct pl_member *member = field_at(event, field);

	return member ? member->name : NULL;
}

enum probelet_kind probelet_field_kind(const struct probelet_event *event, int field)
{
	const struct pl_member *member = field_at(event, field);
	const struct pl_type *type = member ? member->type : NULL;

	if (!type)
		return member ? PROBELET_BYTES : PROBELET_NONE;
	if (is_missing(event, member))
		return PROBELET_NONE;
	if (pl_type_is_integer(type) && type->size <= sizeof(u64))
		return type->is_signed ? PROBELET_SIGNED : PROBELET_UNSIGNED;
	if (type->kind == PL_TYPE_CHARS || type->kind == PL_TYPE_STRING)
		return PROBELET_TEXT;
	return type->kind == PL_TYPE_FLOAT ? PROBELET_FLOAT : PROBELET_BYTES;
}

int64_t probelet_field_int(const struct probelet_event *event, int field)
{
	enum probelet_kind kind = probelet_field_kind(event, field);

	if (kind != PROBELET_SIGNED && kind != PROBELET_UNSIGNED)
		return 0;

	struct pl_value value = value_at(event, field);

	return (s64)pl_value_int(&value);
}

const char *probelet_field_label(const struct probelet_event *event, int field)
{
	const struct pl_member *member = field_at(event, field);

	if (!member || !member->type || member->type->kind != PL_TYPE_ENUM || is_missing(event, member))
		return NULL;

	struct pl_value value = value_at(event, field);

	return pl_value_enumerator(&value);
}

double probelet_field_float(const struct probelet_event *event, int field)
{
	if (probelet_field_kind(event, field) != PROBELET_FLOAT)
		return 0;

	struct pl_value value = value_at(event, field);

	return pl_value_float(&value);
}

const void *probelet_field_bytes(const struct probelet_event *event, int field, size_t *size)
{
	enum probelet_kind kind = probelet_field_kind(event, field);

	*size = 0;
	if (kind != PROBELET_TEXT && kind != PROBELET_BYTES)
		return NULL;

	struct pl_value value = value_at(event, field);

	if (value.type)
		return kind == PROBELET_TEXT ? (const void *)pl_value_text(&value, size) : pl_value_bytes(&value, size);
	*size = value.size;
	return value.data;
}
