#include "output/print/printer.h"

#include <math.h>

#include "output/print/frame_lines.h"
#include "output/print/hints.h"
#include "base/clock.h"
#include "model/optional.h"

#define FOLDED_ZEROS 8

const struct pl_syntax pl_text_syntax = {
	.put_name = pl_put_escaped,
	.put_string = pl_put_quoted,
	.print_hinted = pl_print_hinted,
	.assign = '=',
	.comma = ", ",
	.missing = "?",
	.non_finite_quote = "",
};

const struct pl_syntax pl_json_syntax = {
	.put_name = pl_put_json_string,
	.put_string = pl_put_json_string,
	.print_hinted = pl_print_json_hinted,
	.assign = ':',
	.comma = ",",
	.missing = "null",
	.non_finite_quote = "\"",
};

static void print_integer(struct pl_buffer *out, const struct pl_value *value)
{
	if (G_UNLIKELY(value->type->size > sizeof(u64)))
		pl_put_int128(out, pl_value_int128(value), value->type->is_signed);
	else if (value->type->is_signed)
		pl_put_signed(out, pl_value_int(value));
	else
		pl_put_unsigned(out, pl_value_int(value));
}

static void print_float(struct pl_buffer *out, const struct pl_value *value, const struct pl_syntax *syntax)
{
	double number = pl_value_float(value);
	const char *quote = isfinite(number) ? "" : syntax->non_finite_quote;

	pl_put_text(out, quote);
	pl_put_double(out, number, value->type->size == sizeof(float));
	pl_put_text(out, quote);
}

static void print_enum(struct pl_buffer *out, const struct pl_value *value, const struct pl_syntax *syntax)
{
	const char *name = pl_value_enumerator(value);

	if (name)
		syntax->put_name(out, name, strlen(name));
	else
		print_integer(out, value);
}

static void print_string(struct pl_buffer *out, const struct pl_value *value, const struct pl_syntax *syntax)
{
	size_t length;
	const char *text = pl_value_text(value, &length);

	syntax->put_string(out, text, length);
}

void pl_put_label(struct pl_buffer *out, const char *name, const struct pl_syntax *syntax)
{
	syntax->put_name(out, name, strlen(name));
	pl_put_char(out, syntax->assign);
}

/* Such as a variant that was not chosen, or an element past a vector's end. */
static bool is_absent(const struct pl_value *value)
{
	return pl_type_is_optional(value->type) && pl_optional_state(value) == PL_STATE_ABSENT;
}

static void print_members(struct pl_printer *printer, const struct pl_value *value, const char *separator,
			  const struct pl_syntax *syntax)
{
	struct pl_members members;
	bool is_first = true;

	for (pl_members_start(&members, value->type); pl_members_next(&members);) {
		struct pl_value member = pl_value_member(value, &members.member);

		if (is_absent(&member))
			continue;
		if (!is_first)
			pl_put_text(printer->out, separator);
		is_first = false;
		pl_put_label(printer->out, members.member.name, syntax);
		pl_print_value_as(printer, &member, syntax);
	}
}

/* How many of an array's last elements to leave out. */
static u32 count_folded(const struct pl_printer *printer, const struct pl_value *array)
{
	u32 zeros = 0;

	for (u32 i = printer->folds_zeros ? pl_value_count(array) : 0; i--; zeros++) {
		struct pl_value element = pl_value_element(array, i);

		if (!pl_value_is_zero(&element))
			break;
	}
	return zeros >= FOLDED_ZEROS ? zeros : 0;
}

static void print_elements(struct pl_printer *printer, const struct pl_value *value, const struct pl_syntax *syntax)
{
	u32 folded = count_folded(printer, value), count = pl_value_count(value) - folded;

	pl_put_char(printer->out, '[');
	for (u32 i = 0; i < count; i++) {
		struct pl_value element = pl_value_element(value, i);

		if (is_absent(&element))
			break;
		if (i)
			pl_put_text(printer->out, syntax->comma);
		pl_print_value_as(printer, &element, syntax);
	}
	if (folded)
		pl_put_format(printer->out, "%s<%u zeros>", count ? syntax->comma : "", folded);
	pl_put_char(printer->out, ']');
}

static void print_by_kind(struct pl_printer *printer, const struct pl_value *value, const struct pl_syntax *syntax)
{
	struct pl_buffer *out = printer->out;

	switch (value->type->kind) {
	case PL_TYPE_INT:
		print_integer(out, value);
		break;
	case PL_TYPE_BOOL:
		pl_put_text(out, pl_value_int(value) ? "true" : "false");
		break;
	case PL_TYPE_ENUM:
		print_enum(out, value, syntax);
		break;
	case PL_TYPE_FLOAT:
		print_float(out, value, syntax);
		break;
	case PL_TYPE_CHARS:
	case PL_TYPE_STRING:
		print_string(out, value, syntax);
		break;
	case PL_TYPE_ARRAY:
	case PL_TYPE_SEQUENCE:
		print_elements(printer, value, syntax);
		break;
	case PL_TYPE_STRUCT:
	case PL_TYPE_UNION:
		pl_put_char(out, '{');
		print_members(printer, value, syntax->comma, syntax);
		pl_put_char(out, '}');
		break;
	}
}

/* Of a struct or a char array that the record cuts short, the part that is there still shows. */
static bool is_missing(const struct pl_value *value)
{
	if (G_LIKELY(pl_value_is_whole(value)) || pl_type_is_compound(value->type))
		return false;
	return value->type->kind != PL_TYPE_CHARS || value->bit_offset / 8 >= value->size;
}

static void print_optional(struct pl_printer *printer, const struct pl_value *optional, const struct pl_syntax *syntax)
{
	struct pl_value value = pl_value_member(optional, &optional->type->members[1]);
	enum pl_state state = pl_optional_state(optional);
	const char *text = pl_state_text(state);

	if (state == PL_STATE_PRESENT)
		pl_print_value_as(printer, &value, syntax);
	else if (state == PL_STATE_NULL || state == PL_STATE_ABSENT)
		pl_put_text(printer->out, text);
	else
		syntax->put_name(printer->out, text, strlen(text));
}

void pl_print_value_as(struct pl_printer *printer, const struct pl_value *value, const struct pl_syntax *syntax)
{
	if (is_missing(value)) {
		pl_put_text(printer->out, syntax->missing);
		return;
	}
	if (pl_type_is_optional(value->type)) {
		print_optional(printer, value, syntax);
		return;
	}
	if (value->type->hint && syntax->print_hinted(printer, value))
		return;
	print_by_kind(printer, value, syntax);
}

void pl_print_value(struct pl_printer *printer, const struct pl_value *value)
{
	pl_print_value_as(printer, value, &pl_text_syntax);
}

void pl_print_json_value(struct pl_printer *printer, const struct pl_value *value)
{
	pl_print_value_as(printer, value, &pl_json_syntax);
}

void pl_print_members(struct pl_printer *printer, const struct pl_value *value, const char *separator)
{
	print_members(printer, value, separator, &pl_text_syntax);
}

void pl_print_seconds(const struct pl_printer *printer, struct pl_buffer *out, u64 shown_time, unsigned int width)
{
	time_t seconds = (time_t)(shown_time / PL_SECOND);
	struct tm local = { 0 };

	if (printer->time_of_day) {
		localtime_r(&seconds, &local);
		pl_put_format(out, "%02d:%02d:%02d", local.tm_hour, local.tm_min, local.tm_sec);
	} else {
		pl_put_padded(out, seconds, width, ' ');
	}
	pl_put_char(out, '.');
}

void pl_print_short_time(const struct pl_printer *printer, u64 time)
{
	u64 shown = pl_shown_time(printer, time);

	pl_print_seconds(printer, printer->out, shown, 0);
	pl_put_padded(printer->out, shown % PL_SECOND / PL_MILLISECOND, 3, '0');
}

void pl_print_json_wall_time(const struct pl_printer *printer, u64 time)
{
	if (!printer->time_of_day)
		return;
	pl_put_text(printer->out, ",\"wall_time\":");
	pl_put_unsigned(printer->out, pl_shown_time(printer, time));
}

void pl_print_frame(struct pl_printer *printer, const struct pl_frame *frame)
{
	struct pl_buffer *out = printer->out;
	const char *symbol = frame->symbol ?: "[unknown]";
	const char *file = frame->dso ?: "[unknown]";

	if (frame->kind == PL_FRAME_INLINED || frame->kind == PL_FRAME_PYTHON)
		file = frame->kind == PL_FRAME_INLINED ? "inlined" : "python";
	pl_put_escaped(out, symbol, strlen(symbol));
	if (frame->kind == PL_FRAME_TRUNCATED)
		return;
	if (frame->symbol && frame->kind == PL_FRAME_NATIVE) {
		pl_put_text(out, "+0x");
		pl_put_hex(out, frame->offset, 0);
	}
	pl_put_text(out, " (");
	pl_put_escaped(out, file, strlen(file));
	pl_put_char(out, ')');
	if (frame->file) {
		pl_put_char(out, ' ');
		pl_put_escaped(out, frame->file, strlen(frame->file));
		pl_put_char(out, ':');
		pl_put_unsigned(out, frame->line);
	}
}

void pl_print_stack_frame(struct pl_printer *printer, const struct pl_frame *frame)
{
	/* The address is right-aligned in 16 columns, so each leading zero digit is a blank. */
	int zero_digits = __builtin_clzll(frame->ip | 1) / 4;

	pl_put_char(printer->out, '\t');
	pl_put_repeated(printer->out, ' ', zero_digits);
	pl_put_hex(printer->out, frame->ip, 0);
	pl_put_char(printer->out, ' ');
	pl_print_frame(printer, frame);
}

void pl_print_stack(struct pl_printer *printer, const struct pl_sample *sample)
{
	size_t count = 0;
	const struct pl_frame *frames =
		pl_sample_has_stack(sample) ? pl_stacks_of_sample(printer->stream->stacks, sample, &count) : NULL;

	if (printer->frame_lines) {
		pl_frame_lines_print(printer->frame_lines, printer->out, frames, count);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		pl_print_stack_frame(printer, &frames[i]);
		pl_put_char(printer->out, '\n');
	}
}
