/* The structs, strings and lists that arguments point to. Layouts are spelt out, since any machine reads any ABI. */
#include "systrace/decoder.h"

static void write_time(struct pl_decoder *decoder, struct pl_cursor bytes, bool is_wide, const char *fraction)
{
	bool is_narrow_abi = pl_abi_word_size(decoder->abi) == 4;
	bool has_64_bits = is_wide || !is_narrow_abi;
	s64 seconds = has_64_bits ? (s64)pl_take_u64(&bytes) : (s32)pl_take_u32(&bytes);
	/* The kernel ignores the upper half of a 32-bit program's 64-bit nanoseconds. */
	s64 part = is_narrow_abi ? (s32)pl_take_u32(&bytes) : (s64)pl_take_u64(&bytes);

	pl_write_open(decoder, '{');
	pl_put_signed(pl_write_key(decoder, "tv_sec"), seconds);
	pl_put_signed(pl_write_key(decoder, fraction), part);
	pl_write_close(decoder, '}');
}

static void write_named(struct pl_decoder *decoder, const char *key, const struct pl_constants *constants, u64 value)
{
	pl_write_key(decoder, key);
	pl_write_constants(decoder, constants, value);
}

static void write_limits(struct pl_decoder *decoder, struct pl_cursor bytes)
{
	static const char *const keys[] = { "rlim_cur", "rlim_max" };

	pl_write_open(decoder, '{');
	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
		u64 limit = pl_take_u64(&bytes);

		pl_write_key(decoder, keys[i]);
		if (limit == UINT64_MAX)
			pl_write_word(decoder, "RLIM_INFINITY");
		else
			pl_put_unsigned(decoder->out, limit);
	}
	pl_write_close(decoder, '}');
}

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
	write_named(decoder, "sa_flags", &pl_sigaction_flags, flags);
	pl_write_key(decoder, "sa_mask");
	pl_write_signal_set(decoder, pl_take_u64(&bytes));
	pl_write_close(decoder, '}');
}

static void write_clone_args(struct pl_decoder *decoder, struct pl_cursor bytes)
{
	pl_write_open(decoder, '{');
	write_named(decoder, "flags", &pl_clone3_flags, pl_take_u64(&bytes));
	pl_take_array(&bytes, 3, sizeof(u64)); /* pidfd, child_tid, parent_tid */
	pl_write_key(decoder, "exit_signal");
	pl_write_signal(decoder, (s32)pl_take_u64(&bytes));
	pl_write_key(decoder, "stack");
	pl_write_pointer(decoder, pl_take_u64(&bytes));
	pl_put_unsigned(pl_write_key(decoder, "stack_size"), pl_take_u64(&bytes));
	pl_write_close(decoder, '}');
}

static void write_open_how(struct pl_decoder *decoder, struct pl_cursor bytes)
{
	char mode[32];

	pl_write_open(decoder, '{');
	write_named(decoder, "flags", &pl_arg_constants[PL_ARG_OPEN_FLAGS], pl_take_u64(&bytes));
	g_snprintf(mode, sizeof(mode), "%#03" PRIo64, pl_take_u64(&bytes));
	pl_write_key(decoder, "mode");
	pl_write_word(decoder, mode);
	write_named(decoder, "resolve", &pl_resolve_flags, pl_take_u64(&bytes));
	pl_write_close(decoder, '}');
}

static void write_epoll_event(struct pl_decoder *decoder, struct pl_cursor bytes)
{
	pl_write_open(decoder, '{');
	write_named(decoder, "events", &pl_epoll_events, pl_take_u32(&bytes));
	if (pl_cursor_left(&bytes) > sizeof(u64)) /* only x86 packs it */
		pl_take_u32(&bytes);
	pl_write_key(decoder, "data");
	pl_write_hex(decoder, pl_take_u64(&bytes));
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
		write_named(decoder, "events", &pl_poll_events, pl_take_u16(&part.bytes));

		u16 answer = pl_take_u16(&part.bytes);

		if (has_answers && answer)
			write_named(decoder, "revents", &pl_poll_events, answer);
		pl_write_close(decoder, '}');
	}
	pl_write_end_of_list(decoder, part.flags);
}

static void write_ints(struct pl_decoder *decoder, struct pl_cursor bytes)
{
	pl_write_open(decoder, '[');
	while (pl_cursor_left(&bytes)) {
		pl_write_next(decoder);
		pl_put_signed(decoder->out, (s32)pl_take_u32(&bytes));
	}
	pl_write_close(decoder, ']');
}

static void write_vectors(struct pl_decoder *decoder, struct pl_part part)
{
	pl_write_open(decoder, '[');
	while (pl_cursor_left(&part.bytes)) {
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
		pl_write_captured(decoder, &contents);
		pl_put_unsigned(pl_write_key(decoder, "iov_len"), pl_take_word(decoder, &vector.bytes));
		pl_write_close(decoder, '}');
	}
	pl_write_end_of_list(decoder, part.flags);
}

static void write_message(struct pl_decoder *decoder, struct pl_part part)
{
	struct pl_part header = pl_take_captured(&part.bytes);
	struct pl_part address = pl_take_captured(&part.bytes);

	if (!pl_part_is_readable(&header)) {
		pl_write_unreadable(decoder);
		return;
	}
	pl_write_open(decoder, '{');
	pl_write_key(decoder, "msg_name");
	if (!pl_part_is_readable(&address))
		pl_write_unreadable(decoder);
	else if (pl_cursor_left(&address.bytes))
		pl_write_socket_address(decoder, address.bytes);
	else
		pl_write_pointer(decoder, 0);
	pl_write_key(decoder, "msg_iov");
	write_vectors(decoder, part);
	pl_take_array(&header.bytes, 5, pl_abi_word_size(decoder->abi));
	pl_put_unsigned(pl_write_key(decoder, "msg_controllen"), pl_take_word(decoder, &header.bytes));
	write_named(decoder, "msg_flags", &pl_arg_constants[PL_ARG_MSG_FLAGS], pl_take_u32(&header.bytes));
	pl_write_close(decoder, '}');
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

void pl_write_memory(struct pl_decoder *decoder, enum pl_arg_kind kind)
{
	struct pl_part part = decoder->parts[decoder->slot];
	size_t size = pl_cursor_left(&part.bytes);

	if (part.flags & PL_PART_UNREADABLE && !size) {
		if (!decoder->as_json && decoder->call->has_args) {
			pl_write_pointer(decoder, decoder->call->args[decoder->slot]);
			pl_put_char(decoder->out, ' ');
		}
		return pl_write_unreadable(decoder);
	}
	switch (kind) {
	case PL_ARG_ARGV:
		return write_argv(decoder, start_argv(part, &decoder->earlier_parts[decoder->slot]));
	case PL_ARG_CLONE_ARGS:
		return write_clone_args(decoder, part.bytes);
	case PL_ARG_EPOLL_EVENT:
		return write_epoll_event(decoder, part.bytes);
	case PL_ARG_FD_PAIR_OUT:
		return write_ints(decoder, part.bytes);
	case PL_ARG_IOVEC:
	case PL_ARG_IOVEC_OUT:
		return write_vectors(decoder, part);
	case PL_ARG_MSGHDR:
	case PL_ARG_MSGHDR_OUT:
		return write_message(decoder, part);
	case PL_ARG_OPEN_HOW:
		return write_open_how(decoder, part.bytes);
	case PL_ARG_OPTION_VALUE:
		return size == sizeof(s32) ? write_ints(decoder, part.bytes) : pl_write_captured(decoder, &part);
	case PL_ARG_POLLFDS:
		return write_poll_descriptors(decoder, part);
	case PL_ARG_RLIMIT64:
	case PL_ARG_RLIMIT64_OUT:
		return write_limits(decoder, part.bytes);
	case PL_ARG_SIGACTION:
	case PL_ARG_SIGACTION_OUT:
		return write_sigaction(decoder, part.bytes);
	case PL_ARG_SIGSET:
	case PL_ARG_SIGSET_OUT:
		return pl_write_signal_set(decoder, pl_take_u64(&part.bytes));
	case PL_ARG_SOCKADDR:
	case PL_ARG_SOCKADDR_OUT:
		return pl_write_socket_address(decoder, part.bytes);
	case PL_ARG_STRING_OUT:
		if (size && !part.bytes.end[-1]) /* getcwd() counts its NUL */
			part.bytes.end--;
		return pl_write_captured(decoder, &part);
	case PL_ARG_TIMESPEC:
	case PL_ARG_TIMESPEC_OUT:
		return write_time(decoder, part.bytes, false, "tv_nsec");
	case PL_ARG_TIMESPEC64:
	case PL_ARG_TIMESPEC64_OUT:
		return write_time(decoder, part.bytes, true, "tv_nsec");
	case PL_ARG_TIMEVAL:
		return write_time(decoder, part.bytes, false, "tv_usec");
	case PL_ARG_WAIT_STATUS_OUT:
		return pl_write_wait_status(decoder, pl_take_u32(&part.bytes));
	default:
		return pl_write_captured(decoder, &part);
	}
}
