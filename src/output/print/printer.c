/* Values as text and as JSON. The two differ in little but punctuation, so one walk serves both. */
#include "output/print/printer.h"

#include <math.h>

#include "output/print/hints.h"

static void print_integer(struct pl_buffer *out, const struct pl_value *value)
{
	if (G_UNLIKELY(value->type->size > sizeof(u64)))
		pl_put_int128(out, pl_value_int128(value), value->type->is_signed);
	else if (value->type->is_signed)
		pl_put_signed(out, pl_value_int(value));
	else
		pl_put_unsigned(out, pl_value_int(value));
}

static void print_float(struct pl_buffer *out, const struct pl_value *value, bool is_json)
{
	double number = pl_value_float(value);
	const char *quote = is_json && !isfinite(number) ? "\"" : "";

	pl_put_text(out, quote);
	pl_put_double(out, number, value->type->size == sizeof(float));
	pl_put_text(out, quote);
}

static void print_name(struct pl_buffer *out, const char *name, bool is_json)
{
	(is_json ? pl_put_json_string : pl_put_escaped)(out, name, strlen(name));
}

static void print(struct pl_printer *printer, const struct pl_value *value, bool is_json);

static inline void print_members(struct pl_printer *printer, const struct pl_value *value, const char *separator,
				 bool is_json)
{
	size_t separator_length = strlen(separator);
	struct pl_members members;
	bool is_first = true;

	for (pl_members_start(&members, value->type); pl_members_next(&members); is_first = false) {
		struct pl_value member = pl_value_member(value, &members.member);

		for (size_t i = 0; !is_first && i < separator_length; i++)
			pl_put_char(printer->out, separator[i]);
		print_name(printer->out, members.member.name, is_json);
		pl_put_char(printer->out, is_json ? ':' : '=');
		print(printer, &member, is_json);
	}
}

static void print_elements(struct pl_printer *printer, const struct pl_value *value, bool is_json)
{
	pl_put_char(printer->out, '[');
	for (u32 i = 0, count = pl_value_count(value); i < count; i++) {
		struct pl_value element = pl_value_element(value, i);

		if (i)
			pl_put_text(printer->out, is_json ? "," : ", ");
		print(printer, &element, is_json);
	}
	pl_put_char(printer->out, ']');
}

static void print_by_kind(struct pl_printer *printer, const struct pl_value *value, bool is_json)
{
	struct pl_buffer *out = printer->out;
	const char *text;
	size_t length;

	switch (value->type->kind) {
	case PL_TYPE_INT:
		return print_integer(out, value);
	case PL_TYPE_BOOL:
		return pl_put_text(out, pl_value_int(value) ? "true" : "false");
	case PL_TYPE_ENUM:
		text = pl_value_enumerator(value);
		return text ? print_name(out, text, is_json) : print_integer(out, value);
	case PL_TYPE_FLOAT:
		return print_float(out, value, is_json);
	case PL_TYPE_CHARS:
	case PL_TYPE_STRING:
		text = pl_value_text(value, &length);
		return (is_json ? pl_put_json_string : pl_put_quoted)(out, text, length);
	case PL_TYPE_ARRAY:
	case PL_TYPE_SEQUENCE:
		return print_elements(printer, value, is_json);
	case PL_TYPE_STRUCT:
	case PL_TYPE_UNION:
		pl_put_char(out, '{');
		print_members(printer, value, is_json ? "," : ", ", is_json);
		return pl_put_char(out, '}');
	}
}

/* Of a struct or a char array that the record cuts short, the part that is there still shows. */
static bool is_missing(const struct pl_value *value)
{
	if (G_LIKELY(pl_value_is_whole(value)) || pl_type_is_compound(value->type))
		return false;
	return value->type->kind != PL_TYPE_CHARS || value->bit_offset / 8 >= value->size;
}

static void print(struct pl_printer *printer, const struct pl_value *value, bool is_json)
{
	if (is_missing(value))
		pl_put_text(printer->out, is_json ? "null" : "?");
	else if (!value->type->hint || !(is_json ? pl_print_json_hinted : pl_print_hinted)(printer, value))
		print_by_kind(printer, value, is_json);
}

void pl_print_value(struct pl_printer *printer, const struct pl_value *value)
{
	print(printer, value, false);
}

void pl_print_json_value(struct pl_printer *printer, const struct pl_value *value)
{
	print(printer, value, true);
}

void pl_print_members(struct pl_printer *printer, const struct pl_value *value, const char *separator)
{
	print_members(printer, value, separator, false);
}

void pl_print_frame(struct pl_printer *printer, const struct pl_frame *frame)
{
	struct pl_buffer *out = printer->out;

	print_name(out, frame->symbol ?: "[unknown]", false);
	if (frame->symbol) {
		pl_put_text(out, "+0x");
		pl_put_hex(out, frame->offset, 0);
	}
	pl_put_text(out, " (");
	print_name(out, frame->dso ?: "[unknown]", false);
	pl_put_char(out, ')');
}

void pl_print_stack_frame(struct pl_printer *printer, const struct pl_frame *frame)
{
	pl_put_char(printer->out, '\t');
	pl_put_repeated(printer->out, ' ', __builtin_clzll(frame->ip | 1) / 4);
	pl_put_hex(printer->out, frame->ip, 0);
	pl_put_char(printer->out, ' ');
	pl_print_frame(printer, frame);
}

void pl_print_stack(struct pl_printer *printer, const struct pl_sample *sample)
{
	size_t count = 0;
	const struct pl_frame *frames =
		pl_sample_has_stack(sample) ? pl_stacks_of_sample(printer->stream->stacks, sample, &count) : NULL;

	for (size_t i = 0; i < count; i++) {
		pl_print_stack_frame(printer, &frames[i]);
		pl_put_char(printer->out, '\n');
	}
}
