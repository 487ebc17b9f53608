#include "systrace/show.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/in.h>

#include "systrace/decoder.h"

#define ANY_TMPFILE 020000000 /* the bit of O_TMPFILE that is the same in every ABI */

static const struct pl_syscall unknown_call = {
	.result = PL_ARG_LONG,
	.args = { { "arg0", PL_ARG_HEX },
		  { "arg1", PL_ARG_HEX },
		  { "arg2", PL_ARG_HEX },
		  { "arg3", PL_ARG_HEX },
		  { "arg4", PL_ARG_HEX },
		  { "arg5", PL_ARG_HEX } },
};

/* Room for a decoder's parts, which are not cleared for each call. */
struct part_room {
	struct pl_part latest[PL_TRACE_SLOTS];
	struct pl_part earlier[PL_TRACE_SLOTS];
};

/* Returns the slots that it filled. A second reading replaces the first, unless it failed. */
static u8 gather_parts(struct pl_decoder *decoder, struct pl_cursor data)
{
	u8 filled = 0;

	while (pl_cursor_left(&data)) {
		struct pl_part part = pl_take_captured(&data);

		if (!part.exists || part.slot >= PL_TRACE_SLOTS)
			break;

		bool is_second = decoder->present & 1 << part.slot;

		if (is_second && part.flags & PL_PART_UNREADABLE && !pl_cursor_left(&part.bytes))
			continue;
		decoder->earlier_parts[part.slot] = is_second ? decoder->parts[part.slot] : (struct pl_part){ 0 };
		decoder->parts[part.slot] = part;
		decoder->present |= 1 << part.slot;
		filled |= 1 << part.slot;
	}
	return filled;
}

static struct pl_decoder start(struct pl_buffer *out, const struct pl_traced_call *call, struct part_room *room)
{
	struct pl_decoder decoder = {
		.out = out, .abi = call->abi, .call = call, .parts = room->latest, .earlier_parts = room->earlier
	};

	gather_parts(&decoder, call->entry_data);
	decoder.from_exit = gather_parts(&decoder, call->exit_data);
	return decoder;
}

static bool is_descriptor(enum pl_arg_kind kind)
{
	return kind == PL_ARG_FD || kind == PL_ARG_DIRFD;
}

static void write_descriptor(struct pl_decoder *decoder, enum pl_arg_kind kind, s32 fd)
{
	if (kind == PL_ARG_DIRFD && fd == AT_FDCWD)
		pl_write_word(decoder, "AT_FDCWD");
	else
		pl_put_signed(decoder->out, fd);
	if (decoder->present & 1 << decoder->slot && !decoder->as_json) {
		pl_put_char(decoder->out, '<');
		pl_put_descriptor_path(decoder->out, &decoder->parts[decoder->slot], false);
		pl_put_char(decoder->out, '>');
	}
}

static void write_mode(struct pl_decoder *decoder, u16 mode)
{
	char text[8];

	g_snprintf(text, sizeof(text), "%#03o", mode);
	pl_write_word(decoder, text);
}

/* A pointer, or what it points to when that was captured. */
static void write_pointed(struct pl_decoder *decoder, enum pl_arg_kind kind, u64 address)
{
	if (decoder->present & 1 << decoder->slot)
		pl_write_memory(decoder, kind);
	else /* in JSON an address could be mistaken for the text */
		pl_write_pointer(decoder, decoder->as_json ? 0 : address);
}

static void write_value(struct pl_decoder *decoder, enum pl_arg_kind kind, u64 value)
{
	bool is_narrow = pl_abi_word_size(decoder->abi) == 4;

	if (is_narrow)
		value = (u32)value;
	switch (kind) {
	case PL_ARG_INT:
		return pl_put_signed(decoder->out, (s32)value);
	case PL_ARG_UINT:
		return pl_put_unsigned(decoder->out, (u32)value);
	case PL_ARG_LONG:
	case PL_ARG_READY:
	case PL_ARG_NEVER:
		return pl_put_signed(decoder->out, is_narrow ? (s32)value : (s64)value);
	case PL_ARG_ULONG:
		return pl_put_unsigned(decoder->out, value);
	case PL_ARG_ID:
		return pl_put_signed(decoder->out, (u32)value == UINT32_MAX ? -1 : (s64)(u32)value);
	case PL_ARG_HEX32:
		return pl_write_hex(decoder, (u32)value);
	case PL_ARG_HEX:
		return pl_write_hex(decoder, value);
	case PL_ARG_POINTER:
		return pl_write_pointer(decoder, value);
	case PL_ARG_MODE:
		return write_mode(decoder, value);
	case PL_ARG_FD:
	case PL_ARG_DIRFD:
		return write_descriptor(decoder, kind, (s32)value);
	case PL_ARG_SIGNAL:
		return pl_write_signal(decoder, (s32)value);
	default:
		if (kind >= PL_ARG_FIRST_MEMORY)
			return write_pointed(decoder, kind, value);
		return pl_write_constants(decoder, &pl_arg_constants[kind], (u32)value);
	}
}

/* How an argument is shown: by @constants when there are any, and else by @kind. */
struct meaning {
	enum pl_arg_kind kind;
	const struct pl_constants *constants;
	bool is_unused;
};

static const struct meaning unused = { .is_unused = true };

static struct meaning fcntl_meaning(u32 command)
{
	switch (command) {
	case F_GETFD:
	case F_GETFL:
	case F_GETOWN:
	case F_GETSIG:
	case F_GETLEASE:
	case F_GETPIPE_SZ:
	case F_GET_SEALS:
		return unused;
	case F_SETFD:
		return (struct meaning){ .constants = &pl_descriptor_flags };
	case F_SETFL:
		return (struct meaning){ .kind = PL_ARG_OPEN_FLAGS };
	case F_SETSIG:
		return (struct meaning){ .kind = PL_ARG_SIGNAL };
	case F_DUPFD:
	case F_DUPFD_CLOEXEC:
	case F_SETOWN:
	case F_SETPIPE_SZ:
		return (struct meaning){ .kind = PL_ARG_INT };
	default:
		return (struct meaning){ .kind = PL_ARG_HEX };
	}
}

static struct meaning futex_timeout_meaning(u32 operation, enum pl_arg_kind timeout)
{
	switch (operation & FUTEX_CMD_MASK) {
	case FUTEX_WAIT:
	case FUTEX_WAIT_BITSET:
	case FUTEX_WAIT_REQUEUE_PI:
	case FUTEX_LOCK_PI:
	case FUTEX_LOCK_PI2:
		return (struct meaning){ .kind = timeout };
	case FUTEX_REQUEUE:
	case FUTEX_CMP_REQUEUE:
	case FUTEX_CMP_REQUEUE_PI:
	case FUTEX_WAKE_OP:
		return (struct meaning){ .kind = PL_ARG_UINT };
	default:
		return unused;
	}
}

static const struct pl_constants *protocols_of(u32 family)
{
	if (family == AF_INET || family == AF_INET6)
		return &pl_ip_protocols;
	return family == AF_NETLINK ? &pl_netlink_protocols : NULL;
}

static const struct pl_constants *options_of(u32 level)
{
	switch (level) {
	case SOL_SOCKET:
		return &pl_socket_options;
	case IPPROTO_TCP:
		return &pl_tcp_options;
	case IPPROTO_IP:
		return &pl_ip_options;
	case IPPROTO_IPV6:
		return &pl_ipv6_options;
	default:
		return NULL;
	}
}

static struct meaning meaning_of(enum pl_arg_kind kind, const u64 *args, unsigned int slot)
{
	u32 previous = slot ? args[slot - 1] : 0;

	switch (kind) {
	case PL_ARG_CREATE_MODE:
		return previous & (O_CREAT | ANY_TMPFILE) ? (struct meaning){ .kind = PL_ARG_MODE } : unused;
	case PL_ARG_FCNTL_ARG:
		return fcntl_meaning(previous);
	case PL_ARG_FUTEX_TIMEOUT:
		return futex_timeout_meaning(args[1], PL_ARG_TIMESPEC);
	case PL_ARG_FUTEX_TIMEOUT64:
		return futex_timeout_meaning(args[1], PL_ARG_TIMESPEC64);
	case PL_ARG_PROTOCOL:
		return (struct meaning){ .kind = PL_ARG_INT, .constants = protocols_of(args[0]) };
	case PL_ARG_SOCKET_OPTION:
		return (struct meaning){ .kind = PL_ARG_INT, .constants = options_of(previous) };
	default:
		return (struct meaning){ .kind = kind };
	}
}

static void write_arguments(struct pl_decoder *decoder, u8 slots)
{
	const struct pl_traced_call *call = decoder->call;
	const struct pl_syscall_arg *args = (call->syscall ?: &unknown_call)->args;

	if (!call->has_args)
		slots &= decoder->present;
	for (unsigned int slot = 0; slot < PL_SYSCALL_ARGS && args[slot].name; slot++) {
		struct meaning meaning = meaning_of(args[slot].kind, call->args, slot);

		if (!(slots & 1 << slot) || meaning.is_unused || (!call->has_args && is_descriptor(meaning.kind)))
			continue;
		decoder->slot = slot;
		pl_write_key(decoder, args[slot].name);
		if (meaning.constants)
			pl_write_constants(decoder, meaning.constants, (u32)call->args[slot]);
		else
			write_value(decoder, meaning.kind, call->args[slot]);
	}
}

void pl_show_arguments(struct pl_buffer *out, const struct pl_traced_call *call, bool only_from_exit)
{
	struct part_room room;
	struct pl_decoder decoder = start(out, call, &room);

	write_arguments(&decoder, only_from_exit ? decoder.from_exit : UINT8_MAX);
}

static void put_error(struct pl_buffer *out, int number)
{
	const char *text;
	const char *name = pl_errno_name(number, &text);

	if (!name) {
		pl_put_format(out, "-1 (error %d)", number);
		return;
	}
	pl_put_text(out, "-1 ");
	pl_put_text(out, name);
	pl_put_text(out, " (");
	pl_put_text(out, text);
	pl_put_char(out, ')');
}

void pl_show_result(struct pl_buffer *out, const struct pl_traced_call *call)
{
	enum pl_arg_kind kind = (call->syscall ?: &unknown_call)->result;

	if (!call->end) {
		pl_put_char(out, '?');
	} else if (pl_trace_is_error(call->result)) {
		put_error(out, (int)-call->result);
	} else if (kind == PL_ARG_READY && !call->result) {
		pl_put_text(out, "0 (Timeout)");
	} else if (kind == PL_ARG_LONG) {
		pl_put_signed(out, call->result);
	} else {
		struct part_room room;
		struct pl_decoder decoder = start(out, call, &room);

		decoder.slot = PL_TRACE_RESULT_SLOT;
		write_value(&decoder, kind, call->result);
	}
}

static const char *slot_name(const struct pl_syscall *syscall, unsigned int slot)
{
	return slot == PL_TRACE_RESULT_SLOT ? "result" : syscall->args[slot].name;
}

static void write_slot_names(struct pl_decoder *decoder, const char *key, const struct pl_syscall *syscall, u8 slots)
{
	if (!slots)
		return;
	pl_write_key(decoder, key);
	pl_write_open(decoder, '[');
	for (unsigned int slot = 0; slot < PL_TRACE_SLOTS; slot++) {
		if (slots & 1 << slot) {
			pl_write_next(decoder);
			pl_write_word(decoder, slot_name(syscall, slot));
		}
	}
	pl_write_close(decoder, ']');
}

static void write_paths(struct pl_decoder *decoder, const struct pl_syscall *syscall)
{
	bool is_open = false;

	for (unsigned int slot = 0; slot < PL_TRACE_SLOTS; slot++) {
		enum pl_arg_kind kind = slot == PL_TRACE_RESULT_SLOT ? syscall->result : syscall->args[slot].kind;

		if (!is_descriptor(kind) || !(decoder->present & 1 << slot))
			continue;
		if (!is_open) {
			pl_write_key(decoder, "paths");
			pl_write_open(decoder, '{');
			is_open = true;
		}
		pl_put_descriptor_path(pl_write_key(decoder, slot_name(syscall, slot)), &decoder->parts[slot], true);
	}
	if (is_open)
		pl_write_close(decoder, '}');
}

bool pl_show_command_line(struct pl_buffer *out, const struct pl_traced_call *call)
{
	if (!call->syscall || !call->end || call->result)
		return false;
	for (unsigned int slot = 0; slot < PL_SYSCALL_ARGS; slot++) {
		if (call->syscall->args[slot].kind != PL_ARG_ARGV)
			continue;

		struct part_room room;
		struct pl_decoder decoder = start(out, call, &room);

		if (!(decoder.present & 1 << slot))
			return false;
		decoder.slot = slot;
		pl_put_command_line(&decoder);
		return true;
	}
	return false;
}

void pl_show_call_json(struct pl_buffer *out, const struct pl_traced_call *call)
{
	const struct pl_syscall *syscall = call->syscall ?: &unknown_call;
	struct part_room room;
	struct pl_decoder decoder = start(out, call, &room);
	const char *text;

	decoder.as_json = true;
	pl_write_key(&decoder, "fields");
	pl_write_open(&decoder, '{');
	write_arguments(&decoder, UINT8_MAX);
	pl_write_close(&decoder, '}');
	write_slot_names(&decoder, "cut", syscall, decoder.cut);
	write_slot_names(&decoder, "unreadable", syscall, decoder.unreadable);
	write_paths(&decoder, syscall);
	if (call->end)
		pl_put_signed(pl_write_key(&decoder, "result"), call->result);
	if (call->end && pl_trace_is_error(call->result)) {
		pl_write_key(&decoder, "error");
		pl_write_word(&decoder, pl_errno_name((int)-call->result, &text) ?: "unknown");
	}
}
