/* One argument, or the result: as its kind says, or by the form that its detail or another argument gives it. */
#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/in.h>

#include "systrace/decoder.h"

#define ANY_TMPFILE 020000000 /* the bit of O_TMPFILE that is the same in every ABI */

static u64 value_of_slot(const struct pl_decoder *decoder)
{
	return decoder->slot == PL_TRACE_RESULT_SLOT ? (u64)decoder->call->result : decoder->call->args[decoder->slot];
}

static void write_descriptor(struct pl_decoder *decoder, enum pl_arg_kind kind, s32 fd)
{
	const struct pl_part *part = &decoder->parts[decoder->slot];

	if (kind == PL_ARG_DIRFD && fd == AT_FDCWD)
		pl_write_word(decoder, "AT_FDCWD");
	else
		pl_put_signed(decoder->out, fd);
	if (!(decoder->present & 1 << decoder->slot) || decoder->as_json)
		return;
	pl_put_char(decoder->out, '<');
	if (pl_is_socket(part))
		pl_write_socket(decoder, part);
	else
		pl_put_descriptor_path(decoder->out, part, false);
	pl_put_char(decoder->out, '>');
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
	bool is_narrow = decoder->is_narrow;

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
		return pl_write_mode(decoder, (u16)value);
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
		return (struct meaning){ .constants = pl_form_descriptor_flags.constants };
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

/* At the other levels, the field is a number. */
static const struct pl_constants *options_of(u32 level)
{
	if (level == SOL_SOCKET || level == IPPROTO_TCP || level == IPPROTO_IP || level == IPPROTO_IPV6)
		return pl_socket_options_at(level)->constants;
	return NULL;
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

bool pl_has_field(const struct pl_decoder *decoder, enum pl_arg_kind kind)
{
	return !meaning_of(kind, decoder->call->args, decoder->slot).is_unused;
}

void pl_write_field(struct pl_decoder *decoder, enum pl_arg_kind kind)
{
	struct meaning meaning = meaning_of(kind, decoder->call->args, decoder->slot);

	if (meaning.constants)
		pl_write_constants(decoder, meaning.constants, (u32)value_of_slot(decoder));
	else
		write_value(decoder, meaning.kind, value_of_slot(decoder));
}

/* The level and the name of a socket option are the two arguments before its value. */
static const struct pl_form *form_of_option(const struct pl_decoder *decoder)
{
	const u64 *args = &decoder->call->args[decoder->slot - 2];
	const struct pl_form *options = decoder->call->has_args ? pl_socket_options_at(args[0]) : NULL;

	return options ? pl_constant_form(options->constants->values, (u32)args[1]) : NULL;
}

const struct pl_form *pl_form_of_slot(const struct pl_decoder *decoder, enum pl_arg_kind kind,
				      const struct pl_detail *detail)
{
	bool is_present = decoder->present & 1 << decoder->slot;

	if (kind == PL_ARG_SOCKET_OPTION) {
		u32 level = decoder->call->args[decoder->slot - 1];

		return options_of(level) ? NULL : pl_socket_options_at(level);
	}
	if (kind == PL_ARG_OPTION_VALUE)
		return is_present ? form_of_option(decoder) : NULL;
	if (!detail || (detail->moments && !is_present))
		return NULL;
	return detail->form == &pl_form_option ? form_of_option(decoder) ?: detail->form : detail->form;
}

static void write_part(struct pl_decoder *decoder, const struct pl_form *form, const struct pl_detail *detail,
		       struct pl_part part)
{
	if (detail && detail->extent == PL_EXTENT_BITS && decoder->call->has_args)
		pl_write_bits(decoder, part, (u32)decoder->call->args[detail->count_slot]);
	else
		pl_write_form(decoder, form, part);
}

bool pl_has_changed(const struct pl_decoder *decoder, const struct pl_detail *detail)
{
	if (!detail || !detail->shows_change || !(decoder->present & 1 << decoder->slot))
		return false;

	const struct pl_part *given = &decoder->earlier_parts[decoder->slot], *left = &decoder->parts[decoder->slot];
	size_t size = pl_cursor_left(&given->bytes);

	return pl_part_is_readable(given) && size && size == pl_cursor_left(&left->bytes) &&
	       memcmp(given->bytes.at, left->bytes.at, size);
}

void pl_write_given(struct pl_decoder *decoder, const struct pl_form *form, const struct pl_detail *detail)
{
	decoder->is_answered = false;
	write_part(decoder, form, detail, decoder->earlier_parts[decoder->slot]);
}

void pl_write_decoded(struct pl_decoder *decoder, const struct pl_form *form, const struct pl_detail *detail)
{
	const struct pl_traced_call *call = decoder->call;

	if (form->kind == PL_FORM_DESCRIPTOR)
		return write_descriptor(decoder, PL_ARG_FD, (s32)value_of_slot(decoder));
	if (form->kind < PL_FORM_FIRST_COMPOUND)
		return pl_write_number(decoder, form, value_of_slot(decoder));
	if (pl_write_if_unreadable(decoder))
		return;
	if (!decoder->as_json && pl_has_changed(decoder, detail)) {
		pl_write_given(decoder, form, detail);
		pl_put_text(decoder->out, " => ");
	}
	/* What is read only at the entry has no answers, even when a call that was held back brings it at its exit. */
	decoder->is_answered = call->end && !pl_trace_is_error(call->result) && detail &&
			       detail->moments != PL_AT_ENTRY && decoder->from_exit & 1 << decoder->slot;
	write_part(decoder, form, detail, decoder->parts[decoder->slot]);
}
