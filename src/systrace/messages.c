/* I/O vectors, and the messages of sendmsg() and its relatives with their control messages. */
#include "systrace/decoder.h"

void pl_write_vectors(struct pl_decoder *decoder, struct pl_part part)
{
	pl_write_open(decoder, '[');
	for (bool is_first = true; pl_cursor_left(&part.bytes); is_first = false) {
		struct pl_part vector = pl_take_captured(&part.bytes);
		struct pl_part contents = pl_take_captured(&part.bytes);

		pl_write_next(decoder);
		if (!pl_part_is_readable(&vector)) {
			pl_write_unreadable(decoder);
			continue;
		}
		pl_take_word(decoder, &vector.bytes);
		pl_write_open(decoder, '{');
		pl_write_key(decoder, "iov_base");
		pl_write_payload(decoder, contents, is_first);
		pl_put_unsigned(pl_write_key(decoder, "iov_len"), pl_take_word(decoder, &vector.bytes));
		pl_write_close(decoder, '}');
	}
	pl_write_end_of_list(decoder, part.flags);
}

/* False when @bytes start with no header that the kernel would take. */
static bool write_control(struct pl_decoder *decoder, struct pl_cursor *bytes)
{
	size_t word = pl_abi_word_size(decoder->abi), header_size = word + 2 * sizeof(u32);
	u64 length = pl_take_word(decoder, bytes), size = length - header_size;
	u32 level = pl_take_u32(bytes);
	u32 type = pl_take_u32(bytes);

	if (bytes->overrun || length < header_size)
		return false;

	const struct pl_form *types = pl_constant_form(pl_form_control_level.constants->values, level);
	const struct pl_form *form = types ? pl_constant_form(types->constants->values, type) : NULL;
	struct pl_part data = { .exists = true, .flags = size > pl_cursor_left(bytes) ? PL_PART_CUT : 0 };

	data.bytes = pl_take_part(bytes, MIN(size, pl_cursor_left(bytes)));
	pl_take(bytes, -size % word);
	pl_write_next(decoder);
	pl_write_open(decoder, '{');
	pl_put_unsigned(pl_write_key(decoder, "cmsg_len"), length);
	pl_write_member(decoder, "cmsg_level", &pl_form_control_level, level);
	pl_write_member(decoder, "cmsg_type", types ?: &pl_form_hex32, type);
	pl_write_key(decoder, "cmsg_data");
	pl_write_form(decoder, form ?: &pl_form_option, data);
	pl_write_close(decoder, '}');
	return true;
}

static void write_controls(struct pl_decoder *decoder, struct pl_part part)
{
	bool is_whole = true;

	if (!pl_part_is_readable(&part))
		return pl_write_unreadable(decoder);
	pl_write_open(decoder, '[');
	while (is_whole && pl_cursor_left(&part.bytes))
		is_whole = write_control(decoder, &part.bytes);
	pl_write_end_of_list(decoder, part.flags | (is_whole ? 0 : PL_PART_CUT));
}

/* Passes over the next part only if it holds control messages. */
static struct pl_part take_controls(struct pl_cursor *parts)
{
	struct pl_cursor rest = *parts;
	struct pl_part controls = pl_take_captured(&rest);

	if (!controls.exists || !(controls.flags & PL_PART_CONTROL))
		return (struct pl_part){ 0 };
	*parts = rest;
	return controls;
}

void pl_write_message(struct pl_decoder *decoder, struct pl_part part)
{
	struct pl_part header = pl_take_captured(&part.bytes);
	struct pl_part address = pl_take_captured(&part.bytes);
	struct pl_part controls = take_controls(&part.bytes);

	if (!pl_part_is_readable(&header)) {
		pl_write_unreadable(decoder);
		return;
	}
	pl_write_open(decoder, '{');
	pl_write_key(decoder, "msg_name");
	if (!pl_part_is_readable(&address))
		pl_write_unreadable(decoder);
	else if (pl_cursor_left(&address.bytes))
		pl_write_socket_address(decoder, address);
	else
		pl_write_pointer(decoder, 0);
	pl_write_key(decoder, "msg_iov");
	pl_write_vectors(decoder, part);
	if (controls.exists && pl_may_decode_more(decoder)) {
		pl_write_key(decoder, "msg_control");
		write_controls(decoder, controls);
	}
	pl_take_array(&header.bytes, 5, pl_abi_word_size(decoder->abi));
	pl_put_unsigned(pl_write_key(decoder, "msg_controllen"), pl_take_word(decoder, &header.bytes));
	pl_write_member(decoder, "msg_flags", &pl_form_message_flags, pl_take_u32(&header.bytes));
	pl_write_close(decoder, '}');
}

void pl_write_messages(struct pl_decoder *decoder, struct pl_part part)
{
	pl_write_open(decoder, '[');
	for (s64 index = 0; pl_cursor_left(&part.bytes); index++) {
		struct pl_part message = pl_take_captured(&part.bytes);
		struct pl_cursor parts = message.bytes;
		struct pl_cursor header = pl_take_captured(&parts).bytes;

		pl_write_next(decoder);
		pl_write_open(decoder, '{');
		pl_write_key(decoder, "msg_hdr");
		pl_write_message(decoder, message);
		pl_take_array(&header, 7, pl_abi_word_size(decoder->abi));

		u32 length = pl_take_u32(&header);

		if (decoder->is_answered && index < decoder->call->result && !header.overrun)
			pl_put_unsigned(pl_write_key(decoder, "msg_len"), length);
		pl_write_close(decoder, '}');
	}
	pl_write_end_of_list(decoder, part.flags);
}
