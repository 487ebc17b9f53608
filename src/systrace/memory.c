/* What an argument points to, by its kind. Layouts are spelt out, since any machine reads any ABI. */
#include "systrace/decoder.h"

static void write_sigaction(struct pl_decoder *decoder, struct pl_cursor bytes)
{
	u64 handler = pl_take_word(decoder, &bytes);
	u32 flags = pl_take_word(decoder, &bytes);

	pl_take_word(decoder, &bytes); /* sa_restorer */
	pl_write_open(decoder, '{');
	pl_write_key(decoder, "sa_handler");
	if (handler <= 1)
		pl_write_word(decoder, handler ? "SIG_IGN" : "SIG_DFL");
	else
		pl_write_hex(decoder, handler);
	pl_write_member(decoder, "sa_flags", &pl_form_sigaction_flags, flags);
	pl_write_key(decoder, "sa_mask");
	pl_write_signal_set(decoder, pl_take_u64(&bytes));
	pl_write_close(decoder, '}');
}

static void write_poll_descriptors(struct pl_decoder *decoder, struct pl_part part)
{
	bool has_answers = decoder->call->end && decoder->call->result > 0 && decoder->from_exit & 1 << decoder->slot;

	pl_write_open(decoder, '[');
	while (pl_cursor_left(&part.bytes)) {
		pl_write_next(decoder);
		pl_write_open(decoder, '{');
		pl_put_signed(pl_write_key(decoder, "fd"), (s32)pl_take_u32(&part.bytes));
		pl_write_member(decoder, "events", &pl_form_poll_events, pl_take_u16(&part.bytes));

		u16 answer = pl_take_u16(&part.bytes);

		if (has_answers && answer)
			pl_write_member(decoder, "revents", &pl_form_poll_events, answer);
		pl_write_close(decoder, '}');
	}
	pl_write_end_of_list(decoder, part.flags);
}

/* The next string of an argv, in either of its two forms. */
static struct pl_part take_argument(struct pl_part *list)
{
	if (!(list->flags & PL_PART_FROM_IMAGE))
		return pl_take_captured(&list->bytes);

	size_t left = pl_cursor_left(&list->bytes);
	size_t length = left ? strnlen((const char *)list->bytes.at, left) : 0;
	struct pl_part string = { .exists = left, .flags = length == left ? PL_PART_CUT : 0 };

	string.bytes = pl_take_part(&list->bytes, length);
	pl_take_u8(&list->bytes);
	return string;
}

static unsigned int count_arguments(struct pl_part list)
{
	unsigned int count = 0;

	while (take_argument(&list).exists)
		count++;
	return count;
}

/* The strings that are left of an argv, and the same ones as the new program has them. */
struct argv {
	struct pl_part list;
	struct pl_part image;
};

/* The new program's strings fill the gaps in the caller's. They align at the end: an interpreter may go before. */
static struct argv start_argv(struct pl_part list, const struct pl_part *earlier)
{
	struct pl_part image = { 0 };

	if (list.flags & PL_PART_FROM_IMAGE && !(list.flags & PL_PART_CUT) && earlier->exists && !earlier->flags) {
		image = list;
		list = *earlier;
		for (unsigned int count = count_arguments(image), wanted = count_arguments(list); count > wanted;
		     count--)
			take_argument(&image);
	}
	return (struct argv){ list, image };
}

static struct pl_part next_argument(struct argv *argv)
{
	struct pl_part string = take_argument(&argv->list);
	struct pl_part fallback = take_argument(&argv->image);

	return pl_part_is_readable(&string) ? string : fallback;
}

static void write_argv(struct pl_decoder *decoder, struct argv argv)
{
	pl_write_open(decoder, '[');
	while (pl_cursor_left(&argv.list.bytes)) {
		struct pl_part string = next_argument(&argv);

		pl_write_next(decoder);
		pl_write_captured(decoder, &string);
	}
	pl_write_end_of_list(decoder, argv.list.flags);
}

void pl_put_command_line(struct pl_decoder *decoder)
{
	struct argv argv = start_argv(decoder->parts[decoder->slot], &decoder->earlier_parts[decoder->slot]);

	for (const char *space = ""; pl_cursor_left(&argv.list.bytes); space = " ") {
		struct pl_part string = next_argument(&argv);
		size_t size = pl_cursor_left(&string.bytes);

		pl_put_text(decoder->out, space);
		pl_put(decoder->out, string.bytes.at, size);
		if (!pl_part_is_readable(&string) || string.flags & PL_PART_CUT)
			pl_put_text(decoder->out, "...");
	}
	if (argv.list.flags & (PL_PART_CUT | PL_PART_UNREADABLE))
		pl_put_text(decoder->out, " ...");
}

bool pl_write_if_unreadable(struct pl_decoder *decoder)
{
	const struct pl_part *part = &decoder->parts[decoder->slot];

	if (!(part->flags & PL_PART_UNREADABLE) || pl_cursor_left(&part->bytes))
		return false;
	if (!decoder->as_json && decoder->call->has_args) {
		pl_write_pointer(decoder, decoder->call->args[decoder->slot]);
		pl_put_char(decoder->out, ' ');
	}
	pl_write_unreadable(decoder);
	return true;
}

void pl_write_memory(struct pl_decoder *decoder, enum pl_arg_kind kind)
{
	struct pl_part part = decoder->parts[decoder->slot];

	if (pl_write_if_unreadable(decoder))
		return;
	if (pl_arg_forms[kind])
		return pl_write_form(decoder, pl_arg_forms[kind], part);
	switch (kind) {
	case PL_ARG_ARGV:
		return write_argv(decoder, start_argv(part, &decoder->earlier_parts[decoder->slot]));
	case PL_ARG_BUFFER:
	case PL_ARG_BUFFER_OUT:
		return pl_write_payload(decoder, part, true);
	case PL_ARG_IOVEC:
	case PL_ARG_IOVEC_OUT:
		return pl_write_vectors(decoder, part);
	case PL_ARG_MSGHDR:
	case PL_ARG_MSGHDR_OUT:
		return pl_write_message(decoder, part);
	case PL_ARG_OPTION_VALUE:
		return pl_write_form(decoder, &pl_form_option, part);
	case PL_ARG_POLLFDS:
		return write_poll_descriptors(decoder, part);
	case PL_ARG_SIGACTION:
	case PL_ARG_SIGACTION_OUT:
		return write_sigaction(decoder, part.bytes);
	case PL_ARG_SIGSET:
	case PL_ARG_SIGSET_OUT:
		return pl_write_signal_set(decoder, pl_take_u64(&part.bytes));
	case PL_ARG_SOCKADDR:
	case PL_ARG_SOCKADDR_OUT:
		return pl_write_socket_address(decoder, part);
	case PL_ARG_STRING_OUT:
		if (pl_cursor_left(&part.bytes) && !part.bytes.end[-1]) /* getcwd() counts its NUL */
			part.bytes.end--;
		return pl_write_captured(decoder, &part);
	case PL_ARG_WAIT_STATUS_OUT:
		return pl_write_wait_status(decoder, pl_take_u32(&part.bytes));
	default:
		return pl_write_captured(decoder, &part);
	}
}
