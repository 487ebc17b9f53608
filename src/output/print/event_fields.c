#include "output/print/event_fields.h"

/* Past this, what is cached is dropped, to be made again when it is needed. */
#define BUDGET (8 * 1024 * 1024)
/* Past the end of any record. */
#define NO_SHORT_CUT UINT32_MAX

struct field {
	struct pl_member member;
	u32 label_start;
	u32 label_length;
	/*
	 * A plain integer is read as the word that ends at its own @end, shifted down by @other_bits. That takes one
	 * load whatever its size, and never reads past the record.
	 */
	u32 end;
	u8 other_bits;
	bool is_signed;
	bool is_array; /* of those, such as a system call's arguments. @end is the last one's */
};

struct event {
	struct pl_buffer labels; /* end to end; the first includes the opening */
	u32 opening_length;
	GArray *fields; /* NULL until the event's first sample */
};

struct pl_event_fields {
	const struct pl_syntax *syntax;
	u32 count;
	size_t memory;
	struct event events[];
};

struct pl_event_fields *pl_event_fields_new(const struct pl_catalog *catalog, const struct pl_syntax *syntax)
{
	struct pl_event_fields *cache = g_malloc0(sizeof(*cache) + catalog->events->len * sizeof(struct event));

	cache->syntax = syntax;
	cache->count = catalog->events->len;
	return cache;
}

static void drop_all(struct pl_event_fields *cache)
{
	cache->memory = 0;
	for (u32 i = 0; i < cache->count; i++) {
		pl_buffer_clear(&cache->events[i].labels);
		g_clear_pointer(&cache->events[i].fields, g_array_unref);
	}
}

void pl_event_fields_free(struct pl_event_fields *cache)
{
	if (cache)
		drop_all(cache);
	g_free(cache);
}

static bool is_plain_integer(const struct pl_type *type)
{
	return type->kind == PL_TYPE_INT && !type->hint && type->size && type->size <= sizeof(u64);
}

static bool is_plain_array(const struct pl_type *type)
{
	return type->kind == PL_TYPE_ARRAY && !type->hint && type->count && is_plain_integer(type->element) &&
	       type->size == (u64)type->count * type->element->size;
}

static bool folds_zeros(const struct pl_event *event, const struct pl_syntax *syntax)
{
	return syntax == &pl_text_syntax && pl_event_payload(event);
}

static void add_field(struct event *event, const struct pl_member *member, const struct pl_syntax *syntax,
		      bool is_folded)
{
	bool is_first = event->fields->len == 0;
	bool is_array = is_plain_array(member->type) && member->bit_offset % 8 == 0 && !is_folded;
	const struct pl_type *number = is_array ? member->type->element : member->type;
	u32 start = member->bit_offset / 8;
	struct field field = { *member, .label_start = is_first ? 0 : event->labels.length, .end = NO_SHORT_CUT };

	if (syntax == &pl_text_syntax)
		pl_put_char(&event->labels, ' ');
	else if (!is_first)
		pl_put_text(&event->labels, syntax->comma);
	pl_put_label(&event->labels, member->name, syntax);
	field.label_length = event->labels.length - field.label_start;
	if (is_plain_integer(number) && !member->bit_size && start + number->size >= sizeof(u64)) {
		field.end = start + member->type->size;
		field.other_bits = 64 - 8 * number->size;
		field.is_signed = number->is_signed;
		field.is_array = is_array;
	}
	g_array_append_val(event->fields, field);
}

G_GNUC_NO_INLINE static void cache_event(struct pl_event_fields *cache, const struct pl_event *source)
{
	struct event *event = &cache->events[source->index];
	g_autofree char *name = pl_escaped(source->name);
	struct pl_members members;

	if (cache->memory > BUDGET)
		drop_all(cache);
	event->fields = g_array_new(false, false, sizeof(struct field));
	if (cache->syntax == &pl_text_syntax)
		pl_put_format(&event->labels, ": %s:", name);
	else
		pl_put_char(&event->labels, '{');
	event->opening_length = event->labels.length;
	if (source->fields)
		for (pl_members_start(&members, source->fields); pl_members_next(&members);)
			add_field(event, &members.member, cache->syntax, folds_zeros(source, cache->syntax));
	/* Labels are copied in whole blocks, so the last one needs something to read behind it. */
	pl_put_repeated(&event->labels, 0, PL_BLOCK);
	cache->memory += event->labels.length + event->fields->len * sizeof(struct field);
}

static inline char *write_plain(char *to, const struct field *field, const u8 *end)
{
	u64 word;

	memcpy(&word, end - sizeof(word), sizeof(word));
	if (field->is_signed)
		return pl_write_decimal(to, (s64)word >> field->other_bits, true);
	return pl_write_decimal(to, word >> field->other_bits, false);
}

G_GNUC_NO_INLINE static void print_array(struct pl_buffer *out, const struct field *field, const u8 *raw,
					 const struct pl_syntax *syntax)
{
	const struct pl_type *type = field->member.type;
	const u8 *end = raw + field->end - type->size;
	size_t comma_length = strlen(syntax->comma);

	pl_put_char(out, '[');
	for (u32 i = 0; i < type->count; i++) {
		char *to = pl_buffer_reserve(out, comma_length + PL_MAX_DECIMAL_LENGTH);

		for (const char *comma = syntax->comma; i && *comma; comma++)
			*to++ = *comma;
		end += type->element->size;
		pl_buffer_end_at(out, write_plain(to, field, end));
	}
	pl_put_char(out, ']');
}

G_GNUC_NO_INLINE static void print_any(struct pl_printer *printer, const struct pl_sample *sample,
				       const struct pl_member *member, const struct pl_syntax *syntax)
{
	struct pl_value fields = pl_sample_fields(sample);
	struct pl_value value = pl_value_member(&fields, member);

	printer->folds_zeros = folds_zeros(sample->event, syntax);
	pl_print_value_as(printer, &value, syntax);
}

void pl_event_fields_print(struct pl_event_fields *cache, struct pl_printer *printer, const struct pl_sample *sample)
{
	struct event *event = &cache->events[sample->event->index];

	if (G_UNLIKELY(!event->fields))
		cache_event(cache, sample->event);

	const struct field *field = (const struct field *)event->fields->data;
	struct pl_buffer *out = printer->out;
	u32 left = sample->has & PERF_SAMPLE_RAW ? event->fields->len : 0;

	if (!left)
		pl_put(out, event->labels.data, event->opening_length);
	for (; left; left--, field++) {
		char *to = pl_buffer_reserve(out, field->label_length + MAX(PL_BLOCK, PL_MAX_DECIMAL_LENGTH));

		to = pl_write_blocks(to, event->labels.data + field->label_start, field->label_length);
		pl_buffer_end_at(out, to);
		if (G_UNLIKELY(field->end > sample->raw_size))
			print_any(printer, sample, &field->member, cache->syntax);
		else if (G_UNLIKELY(field->is_array))
			print_array(out, field, sample->raw, cache->syntax);
		else
			pl_buffer_end_at(out, write_plain(to, field, sample->raw + field->end));
	}
	if (cache->syntax != &pl_text_syntax)
		pl_put_char(out, '}');
}
