/* Shows numbers and captured bytes by their form. What the bytes do not reach is marked as cut, and never made up. */
#include <sys/stat.h>

#include "systrace/decoder.h"

#define SHOWN_OPTION_BYTES 32

static u64 sign_extend(u64 value, size_t size)
{
	unsigned int spare = 64 - 8 * size;

	return (u64)((s64)(value << spare) >> spare);
}

static inline size_t size_of(const struct pl_decoder *decoder, const struct pl_form *form)
{
	if (form->kind <= PL_FORM_PADDING)
		return form->sizes[decoder->is_narrow];
	return pl_form_size(form, decoder->abi);
}

static void write_file_mode(struct pl_decoder *decoder, u32 mode)
{
	const char *type = pl_constant_name(pl_form_file_type.constants->values, mode & S_IFMT);

	pl_write_quote(decoder);
	if (type) {
		pl_put_text(decoder->out, type);
		pl_put_char(decoder->out, '|');
	}
	pl_put_mode(decoder->out, type ? mode & ~S_IFMT : mode);
	pl_write_quote(decoder);
}

static void write_errno(struct pl_decoder *decoder, s32 number)
{
	const char *text;
	const char *name = number && number != INT32_MIN ? pl_errno_name(ABS(number), &text) : NULL;

	pl_write_quote(decoder);
	if (!name) {
		pl_put_signed(decoder->out, number);
	} else {
		pl_put_text(decoder->out, number < 0 ? "-" : "");
		pl_put_text(decoder->out, name);
	}
	pl_write_quote(decoder);
}

static void write_integer(struct pl_decoder *decoder, const struct pl_form *form, u64 value, size_t size)
{
	const char *name = form->constants ? pl_constant_name(form->constants->values, sign_extend(value, size)) : NULL;

	if (name)
		pl_write_word(decoder, name);
	else if (form->kind == PL_FORM_UNSIGNED)
		pl_put_unsigned(decoder->out, value);
	else
		pl_put_signed(decoder->out, (s64)sign_extend(value, size));
}

void pl_write_number(struct pl_decoder *decoder, const struct pl_form *form, u64 value)
{
	size_t size = size_of(decoder, form);

	value &= UINT64_MAX >> (64 - 8 * size);
	switch (form->kind) {
	case PL_FORM_HEX:
		return pl_write_hex(decoder, value);
	case PL_FORM_POINTER:
		return pl_write_pointer(decoder, value);
	case PL_FORM_NAMES:
		return pl_write_constants(decoder, form->constants, value);
	case PL_FORM_SIGNAL:
		return pl_write_signal(decoder, (s32)value);
	case PL_FORM_PORT:
		return pl_put_unsigned(decoder->out, __builtin_bswap16(value));
	case PL_FORM_ERRNO:
		return write_errno(decoder, (s32)value);
	case PL_FORM_MODE:
		return pl_write_mode(decoder, value);
	case PL_FORM_FILE_MODE:
		return write_file_mode(decoder, value);
	default:
		return write_integer(decoder, form, value, size);
	}
}

static u64 number_in(struct pl_cursor bytes, size_t size)
{
	if (size == sizeof(u64))
		return pl_take_u64(&bytes);
	if (size == sizeof(u32))
		return pl_take_u32(&bytes);
	return size == sizeof(u16) ? pl_take_u16(&bytes) : pl_take_u8(&bytes);
}

/* @bytes are all of one value. Most are numbers, which need no part. */
static inline void write_bytes(struct pl_decoder *decoder, const struct pl_form *form, struct pl_cursor bytes)
{
	if (form->kind < PL_FORM_FIRST_COMPOUND)
		pl_write_number(decoder, form, number_in(bytes, pl_cursor_left(&bytes)));
	else
		pl_write_form(decoder, form, (struct pl_part){ .exists = true, .bytes = bytes });
}

static void write_struct(struct pl_decoder *decoder, const struct pl_form *form, struct pl_cursor bytes)
{
	u32 first = (u32)number_in(bytes, sizeof(u32));
	size_t end = 0;
	bool has_more = false;

	pl_write_open(decoder, '{');
	for (const struct pl_form_member *member = form->members; member->form; member++) {
		size_t size = size_of(decoder, member->form);

		end += size;
		if (!member->name || (member->needs && !(first & member->needs)) ||
		    (member->is_answer && !decoder->is_answered))
			continue;
		if (end > pl_cursor_left(&bytes)) {
			decoder->cut |= 1 << decoder->slot;
			has_more = true;
		} else if (member->is_minor && !decoder->as_json) {
			has_more = true;
		} else {
			pl_write_key(decoder, member->name);
			write_bytes(decoder, member->form, pl_cursor_over(bytes.at + end - size, size));
		}
	}
	if (has_more)
		pl_write_ellipsis(decoder);
	pl_write_close(decoder, '}');
}

static void write_list(struct pl_decoder *decoder, const struct pl_form *form, struct pl_part part)
{
	size_t size = size_of(decoder, form->element);

	pl_write_open(decoder, '[');
	while (pl_cursor_left(&part.bytes) >= size) {
		pl_write_next(decoder);
		write_bytes(decoder, form->element, pl_take_part(&part.bytes, size));
	}
	pl_write_end_of_list(decoder, part.flags | (pl_cursor_left(&part.bytes) ? PL_PART_CUT : 0));
}

static bool has_bit(const struct pl_cursor *bytes, u64 count, u64 bit)
{
	return bit < count && bytes->at[bit / 8] >> bit % 8 & 1;
}

void pl_write_bits(struct pl_decoder *decoder, struct pl_part part, u64 count)
{
	count = MIN(count, 8 * pl_cursor_left(&part.bytes));
	pl_write_open(decoder, '[');
	for (u64 bit = 0; bit < count; bit++) {
		if (!has_bit(&part.bytes, count, bit))
			continue;
		pl_write_next(decoder);
		pl_put_unsigned(decoder->out, bit);
		/* In text, three or more in a row are a range. */
		if (decoder->as_json || !has_bit(&part.bytes, count, bit + 1) || !has_bit(&part.bytes, count, bit + 2))
			continue;
		while (has_bit(&part.bytes, count, bit + 1))
			bit++;
		pl_put_char(decoder->out, '-');
		pl_put_unsigned(decoder->out, bit);
	}
	pl_write_end_of_list(decoder, part.flags);
}

static void write_text(struct pl_decoder *decoder, struct pl_part part)
{
	const u8 *nul = pl_cursor_left(&part.bytes) ? memchr(part.bytes.at, 0, pl_cursor_left(&part.bytes)) : NULL;

	if (nul) {
		part.bytes.end = nul;
		part.flags &= ~PL_PART_CUT;
	}
	pl_write_captured(decoder, &part);
}

static void write_strings(struct pl_decoder *decoder, struct pl_part part)
{
	pl_write_open(decoder, '[');
	while (pl_cursor_left(&part.bytes)) {
		const char *string = pl_take_string(&part.bytes);

		if (part.bytes.overrun)
			break;
		pl_write_next(decoder);
		pl_write_string(decoder, string, strlen(string));
	}
	pl_write_end_of_list(decoder, part.flags | (part.bytes.overrun ? PL_PART_CUT : 0));
}

static void write_option(struct pl_decoder *decoder, struct pl_part part)
{
	if (pl_cursor_left(&part.bytes) == sizeof(s32) && !(part.flags & PL_PART_CUT))
		return write_list(decoder, &pl_form_an_int, part);
	pl_shorten_part(&part, SHOWN_OPTION_BYTES);
	pl_write_captured(decoder, &part);
}

void pl_write_form(struct pl_decoder *decoder, const struct pl_form *form, struct pl_part part)
{
	form = pl_form_in(form, decoder->abi);
	switch (form->kind) {
	case PL_FORM_STRUCT:
		return write_struct(decoder, form, part.bytes);
	case PL_FORM_LIST:
		return write_list(decoder, form, part);
	case PL_FORM_TEXT:
		return write_text(decoder, part);
	case PL_FORM_IPV4:
	case PL_FORM_IPV6:
		return pl_write_ip_address(decoder, part.bytes.at, form->kind == PL_FORM_IPV6);
	case PL_FORM_SOCKADDR:
		return pl_write_socket_address(decoder, part);
	case PL_FORM_HARDWARE_ADDRESS:
		return pl_write_hardware_address(decoder, part.bytes);
	case PL_FORM_SIGINFO:
		return pl_write_signal_info(decoder, part.bytes);
	case PL_FORM_STRINGS:
		return write_strings(decoder, part);
	case PL_FORM_OPTION:
		return write_option(decoder, part);
	case PL_FORM_BITS:
		return pl_write_bits(decoder, part, UINT64_MAX);
	case PL_FORM_DIRENTS:
	case PL_FORM_DIRENTS64:
		return pl_write_directory_entries(decoder, part, form->kind == PL_FORM_DIRENTS64);
	case PL_FORM_MESSAGES:
		return pl_write_messages(decoder, part);
	default:
		return pl_write_captured(decoder, &part);
	}
}

void pl_write_member(struct pl_decoder *decoder, const char *key, const struct pl_form *form, u64 value)
{
	pl_write_key(decoder, key);
	pl_write_number(decoder, form, value);
}
