#include "base/escape.h"
#include "systrace/decoder.h"

#define FIRST_REAL_TIME_SIGNAL 32
#define LAST_SIGNAL 64

void pl_write_open(struct pl_decoder *decoder, char bracket)
{
	pl_put_char(decoder->out, bracket);
	decoder->needs_comma = false;
}

void pl_write_close(struct pl_decoder *decoder, char bracket)
{
	pl_put_char(decoder->out, bracket);
	decoder->needs_comma = true;
}

void pl_write_next(struct pl_decoder *decoder)
{
	if (decoder->needs_comma && decoder->as_json)
		pl_put_char(decoder->out, ',');
	else if (decoder->needs_comma)
		pl_put_text(decoder->out, ", ");
	decoder->needs_comma = true;
}

void pl_write_quote(struct pl_decoder *decoder)
{
	if (decoder->as_json)
		pl_put_char(decoder->out, '"');
}

void pl_write_word(struct pl_decoder *decoder, const char *word)
{
	pl_write_quote(decoder);
	pl_put_text(decoder->out, word);
	pl_write_quote(decoder);
}

/* A line has several of these, so it reserves its room once. */
struct pl_buffer *pl_write_key(struct pl_decoder *decoder, const char *name)
{
	size_t length = strlen(name);
	char *at = pl_buffer_reserve(decoder->out, length + sizeof(", : "));

	if (decoder->needs_comma)
		*at++ = ',';
	if (decoder->needs_comma || decoder->as_json)
		*at++ = decoder->as_json ? '"' : ' ';
	at = mempcpy(at, name, length);
	pl_buffer_end_at(decoder->out, mempcpy(at, decoder->as_json ? "\":" : ": ", 2));
	decoder->needs_comma = true;
	return decoder->out;
}

static void put_hex(struct pl_buffer *out, u64 value)
{
	if (value)
		pl_put_text(out, "0x");
	pl_put_hex(out, value, 0);
}

void pl_write_hex(struct pl_decoder *decoder, u64 value)
{
	pl_write_quote(decoder);
	put_hex(decoder->out, value);
	pl_write_quote(decoder);
}

void pl_put_mode(struct pl_buffer *out, u64 mode)
{
	unsigned int digits = MAX(2, (g_bit_storage(mode) + 2) / 3);

	pl_put_char(out, '0');
	while (digits--)
		pl_put_char(out, (char)('0' + (mode >> 3 * digits & 7)));
}

void pl_write_mode(struct pl_decoder *decoder, u64 mode)
{
	pl_write_quote(decoder);
	pl_put_mode(decoder->out, mode);
	pl_write_quote(decoder);
}

void pl_write_pointer(struct pl_decoder *decoder, u64 address)
{
	if (address)
		pl_write_hex(decoder, address);
	else
		pl_put_text(decoder->out, decoder->as_json ? "null" : "NULL");
}

static void put_bar(struct pl_buffer *out, u64 start)
{
	if (pl_buffer_position(out) != start)
		pl_put_char(out, '|');
}

/* Returns the bits that @list does not name. */
static u64 put_flags(struct pl_buffer *out, u64 start, const struct pl_constant *list, u64 bits)
{
	for (; bits && list && list->name; list++) {
		if ((bits & list->value) == list->value) {
			put_bar(out, start);
			pl_put_text(out, list->name);
			bits &= ~list->value;
		}
	}
	return bits;
}

void pl_write_constants(struct pl_decoder *decoder, const struct pl_constants *constants, u64 value)
{
	struct pl_buffer *out = decoder->out;
	const char *name = pl_constant_name(constants->values, value & constants->mask);

	pl_write_quote(decoder);

	u64 start = pl_buffer_position(out);
	u64 rest = name ? value & ~constants->mask : value;

	if (name)
		pl_put_text(out, name);
	rest = put_flags(out, start, constants->flags, rest);
	rest = put_flags(out, start, constants->abi_flags[decoder->abi], rest);
	if (rest) {
		put_bar(out, start);
		put_hex(out, rest);
	} else if (pl_buffer_position(out) == start) {
		pl_put_text(out, constants->zero ?: "0");
	}
	pl_write_quote(decoder);
}

void pl_write_signal(struct pl_decoder *decoder, s32 signal)
{
	const char *name = pl_constant_name(pl_arg_constants[PL_ARG_SIGNAL].values, signal);

	pl_write_quote(decoder);
	if (name) {
		pl_put_text(decoder->out, name);
	} else if (signal >= FIRST_REAL_TIME_SIGNAL && signal <= LAST_SIGNAL) {
		pl_put_text(decoder->out, "SIGRT_");
		pl_put_unsigned(decoder->out, signal - FIRST_REAL_TIME_SIGNAL);
	} else {
		pl_put_signed(decoder->out, signal);
	}
	pl_write_quote(decoder);
}

void pl_write_string(struct pl_decoder *decoder, const void *bytes, size_t size)
{
	if (decoder->as_json)
		pl_put_json_string(decoder->out, bytes, size);
	else
		pl_put_quoted(decoder->out, bytes, size);
}

void pl_write_unreadable(struct pl_decoder *decoder)
{
	decoder->unreadable |= 1 << decoder->slot;
	pl_write_word(decoder, "(unreadable)");
}

void pl_write_captured(struct pl_decoder *decoder, const struct pl_part *part)
{
	if (!pl_part_is_readable(part)) {
		pl_write_unreadable(decoder);
		return;
	}
	pl_write_string(decoder, part->bytes.at, pl_cursor_left(&part->bytes));
	if (part->flags & PL_PART_CUT) {
		decoder->cut |= 1 << decoder->slot;
		if (!decoder->as_json)
			pl_put_text(decoder->out, "...");
	}
}

void pl_write_ellipsis(struct pl_decoder *decoder)
{
	if (decoder->as_json)
		return;
	pl_write_next(decoder);
	pl_put_text(decoder->out, "...");
}

void pl_write_end_of_list(struct pl_decoder *decoder, u8 flags)
{
	if (flags & PL_PART_CUT)
		decoder->cut |= 1 << decoder->slot;
	if (flags & PL_PART_UNREADABLE) {
		pl_write_next(decoder);
		pl_write_unreadable(decoder);
	} else if (flags & PL_PART_CUT) {
		pl_write_ellipsis(decoder);
	}
	pl_write_close(decoder, ']');
}
