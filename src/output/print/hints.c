#include "output/print/hints.h"

#include <arpa/inet.h>

#include "syscall/table.h"
#include "output/print/histogram.h"

#define MAX_ERRNO 4095
#define MAPPED_IPV4 "::ffff:"

/* At most two decimals, cut rather than rounded, so that a value never reads as the next unit's. */
static void put_scaled(struct pl_buffer *out, u64 value, u64 step, const char *const *units)
{
	u64 unit = 1;

	for (; units[1] && value / unit >= step; units++)
		unit *= step;

	u64 hundredths = (unsigned __int128)(value % unit) * 100 / unit;

	pl_put_unsigned(out, value / unit);
	if (hundredths) {
		pl_put_char(out, '.');
		if (hundredths % 10)
			pl_put_padded(out, hundredths, 2, '0');
		else
			pl_put_unsigned(out, hundredths / 10);
	}
	pl_put_text(out, *units);
}

void pl_put_duration(struct pl_buffer *out, u64 nanoseconds)
{
	put_scaled(out, nanoseconds, 1000, (const char *[]){ "ns", "us", "ms", "s", NULL });
}

void pl_put_size(struct pl_buffer *out, u64 bytes)
{
	put_scaled(out, bytes, 1024, (const char *[]){ "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB", NULL });
}

void pl_put_quantity(struct pl_buffer *out, __int128 number, enum pl_hint unit)
{
	if (!unit || ABS(number) > UINT64_MAX) {
		pl_put_int128(out, number, true);
		return;
	}
	if (number < 0)
		pl_put_char(out, '-');
	if (unit == PL_HINT_SIZE)
		pl_put_size(out, ABS(number));
	else
		pl_put_duration(out, ABS(number));
}

size_t pl_payload_text_length(const u8 *raw, size_t size)
{
	size_t length = 0;

	while (length < size && g_ascii_isprint(raw[length]))
		length++;
	for (size_t i = length; i < size; i++)
		if (raw[i])
			return 0;
	return length < size ? length : 0;
}

static bool put_errno(struct pl_buffer *out, s64 number)
{
	if (number == 0 || number < -MAX_ERRNO || number > MAX_ERRNO)
		return false;

	const char *name = strerrorname_np(ABS(number));

	if (!name)
		return false;
	if (number < 0)
		pl_put_char(out, '-');
	pl_put_text(out, name);
	return true;
}

/* The names of a recording's calls are those of the machine that made it. */
static const char *syscall_name(const struct pl_host *host, u32 number)
{
	return pl_syscall_name_on(host->arch, number & PL_SYSCALL_32_BIT, number & ~PL_SYSCALL_32_BIT);
}

static enum pl_hint fitting_hint(const struct pl_type *type)
{
	switch (type->hint) {
	case PL_HINT_POWERS:
	case PL_HINT_FOUND_POWERS:
	case PL_HINT_STEPS:
		return type->kind == PL_TYPE_ARRAY ? type->hint : PL_HINT_NONE;
	case PL_HINT_STRINGS:
		return type->kind == PL_TYPE_CHARS ? type->hint : PL_HINT_NONE;
	case PL_HINT_PADDED_IP:
	case PL_HINT_IP:
	case PL_HINT_IPV6:
		return type->size == sizeof(struct in6_addr) ? type->hint : PL_HINT_NONE;
	case PL_HINT_IPV4:
		return type->kind == PL_TYPE_INT && type->size == sizeof(struct in_addr) ? type->hint : PL_HINT_NONE;
	case PL_HINT_BYTES:
		return type->kind == PL_TYPE_SEQUENCE ? type->hint : PL_HINT_NONE;
	default:
		return type->kind == PL_TYPE_INT && type->size <= sizeof(u64) ? type->hint : PL_HINT_NONE;
	}
}

typedef void (*put_name_fn)(struct pl_buffer *out, const void *text, size_t length);

static void put_symbol(struct pl_printer *printer, u64 address, put_name_fn put_name)
{
	/* A map's rows have the pid 0, and their user addresses are defined like stacks. */
	const struct pl_frame *const *defined =
		printer->pid ? NULL : pl_stack_ids_find(printer->stream->stack_ids, address);
	struct pl_frame frame =
		defined && defined[0] ? *defined[0] : pl_stacks_resolve(printer->stream->stacks, printer->pid, address);
	char text[1024];

	if (!frame.symbol)
		g_snprintf(text, sizeof(text), "0x%" PRIx64, address);
	else
		g_snprintf(text, sizeof(text), frame.offset ? "%.1000s+0x%" PRIx64 : "%.1000s", frame.symbol,
			   frame.offset);
	put_name(printer->out, text, strlen(text));
}

/* The hints that text and JSON have in common. */
static bool print_name(struct pl_printer *printer, const struct pl_value *value, put_name_fn put_name)
{
	enum pl_hint hint = fitting_hint(value->type);
	char address[INET6_ADDRSTRLEN];
	const char *name = NULL;
	size_t size;

	switch (hint) {
	case PL_HINT_IPV4:
		name = inet_ntop(AF_INET, &(u32){ pl_value_int(value) }, address, sizeof(address));
		break;
	case PL_HINT_PADDED_IP:
	case PL_HINT_IP:
	case PL_HINT_IPV6: {
		const u8 *bytes = pl_value_bytes(value, &size);

		if (size != sizeof(struct in6_addr))
			break;

		bool is_padded = hint == PL_HINT_PADDED_IP &&
				 !memcmp(bytes + sizeof(struct in_addr), &in6addr_any, size - sizeof(struct in_addr));

		name = inet_ntop(is_padded ? AF_INET : AF_INET6, bytes, address, sizeof(address));
		if (name && hint != PL_HINT_IPV6 && g_str_has_prefix(name, MAPPED_IPV4) && strchr(name, '.'))
			name += strlen(MAPPED_IPV4);
		break;
	}
	case PL_HINT_SYSCALL:
		name = syscall_name(&printer->stream->catalog->host, pl_value_int(value));
		break;
	case PL_HINT_PORT:
		pl_put_unsigned(printer->out, ntohs(pl_value_int(value)));
		return true;
	case PL_HINT_SYMBOL:
		put_symbol(printer, pl_value_int(value), put_name);
		return true;
	default:
		break;
	}
	if (!name)
		return false;
	put_name(printer->out, name, strlen(name));
	return true;
}

/* Each frame starts a line. */
static void print_stack(struct pl_printer *printer, u64 id)
{
	const struct pl_frame *const *frames = pl_stack_ids_find(printer->stream->stack_ids, id);

	if (!frames) {
		pl_put_text(printer->out, "(stack not stored)");
		return;
	}
	if (!frames[0])
		pl_put_text(printer->out, "(no frames)");
	for (size_t i = 0; frames[i]; i++) {
		pl_put_char(printer->out, '\n');
		pl_print_stack_frame(printer, frames[i]);
	}
}

static void print_json_stack(struct pl_printer *printer, u64 id)
{
	const struct pl_frame *const *frames = pl_stack_ids_find(printer->stream->stack_ids, id);

	if (!frames) {
		pl_put_text(printer->out, "null");
		return;
	}
	pl_put_char(printer->out, '[');
	for (size_t i = 0; frames[i]; i++) {
		if (i)
			pl_put_char(printer->out, ',');
		pl_print_json_frame(printer, frames[i]);
	}
	pl_put_char(printer->out, ']');
}

/* Only the frames. The caller prints the number. */
static void put_stack_aside(const struct pl_printer *printer, s64 id, bool is_json)
{
	struct pl_printer aside = { .out = printer->aside, .stream = printer->stream };

	if (!aside.out || id < 0)
		return;
	if (is_json) {
		pl_put_format(aside.out, "%s\"%" PRId64 "\":", aside.out->length ? "," : "", id);
		print_json_stack(&aside, id);
	} else {
		pl_put_format(aside.out, "    stack %" PRId64 ":", id);
		print_stack(&aside, id);
		pl_put_char(aside.out, '\n');
	}
}

void pl_print_stacks_aside(struct pl_printer *printer, const struct pl_syntax *syntax)
{
	struct pl_buffer *aside = printer->aside;
	bool is_json = syntax == &pl_json_syntax;

	if (!aside || !aside->length)
		return;
	pl_put_text(printer->out, is_json ? ",\"stacks\":{" : "");
	pl_put(printer->out, aside->data, aside->length);
	pl_put_text(printer->out, is_json ? "}" : "");
	pl_buffer_clear(aside);
}

static void print_strings(struct pl_buffer *out, const struct pl_value *value, const struct pl_syntax *syntax)
{
	size_t size;
	const char *bytes = (const char *)pl_value_bytes(value, &size);

	while (size && !bytes[size - 1])
		size--;
	pl_put_char(out, '[');
	for (size_t at = 0; at < size; at += strnlen(bytes + at, size - at) + 1) {
		pl_put_text(out, at ? syntax->comma : "");
		syntax->put_string(out, bytes + at, strnlen(bytes + at, size - at));
	}
	pl_put_char(out, ']');
}

static bool read_histogram(const struct pl_value *value, struct pl_histogram *histogram)
{
	*histogram =
		(struct pl_histogram){ *value, .is_linear = value->type->hint == PL_HINT_STEPS, .is_foreign = true };
	return pl_histogram_is_sound(histogram);
}

bool pl_print_json_hinted(struct pl_printer *printer, const struct pl_value *value)
{
	struct pl_histogram histogram;

	switch (fitting_hint(value->type)) {
	case PL_HINT_STACK:
		print_json_stack(printer, pl_value_int(value));
		return true;
	case PL_HINT_STACK_NUMBER:
		put_stack_aside(printer, (s32)pl_value_int(value), true);
		return false;
	case PL_HINT_STRINGS:
		print_strings(printer->out, value, &pl_json_syntax);
		return true;
	case PL_HINT_POWERS:
	case PL_HINT_STEPS:
		if (!read_histogram(value, &histogram))
			return false;
		pl_histogram_put_json(printer->out, &histogram);
		return true;
	default:
		return print_name(printer, value, pl_put_json_string);
	}
}

static bool print_histogram(struct pl_buffer *out, const struct pl_value *value)
{
	struct pl_histogram histogram;

	if (!read_histogram(value, &histogram))
		return false;
	if (pl_value_is_zero(value)) {
		pl_put_text(out, "(empty)");
		return true;
	}
	pl_put_char(out, '\n');
	pl_histogram_put(out, &histogram);
	return true;
}

static u64 without_sign_extension(u64 number, u32 size)
{
	u32 other_bits = 64 - size * 8;

	return number & (UINT64_MAX >> other_bits);
}

bool pl_print_hinted(struct pl_printer *printer, const struct pl_value *value)
{
	struct pl_buffer *out = printer->out;
	enum pl_hint hint = fitting_hint(value->type);
	u64 number = pl_value_int(value);
	size_t size;

	switch (hint) {
	case PL_HINT_HEX:
	case PL_HINT_POINTER:
		pl_put_text(out, "0x");
		pl_put_hex(out, without_sign_extension(number, value->type->size), 0);
		return true;
	case PL_HINT_STACK:
		print_stack(printer, number);
		return true;
	case PL_HINT_STACK_NUMBER:
		put_stack_aside(printer, (s32)number, false);
		return false;
	case PL_HINT_STRINGS:
		print_strings(out, value, &pl_text_syntax);
		return true;
	case PL_HINT_POWERS:
	case PL_HINT_FOUND_POWERS:
	case PL_HINT_STEPS:
		return print_histogram(out, value);
	case PL_HINT_ERRNO:
		return put_errno(out, number);
	case PL_HINT_DURATION:
	case PL_HINT_SIZE:
		pl_put_quantity(out, value->type->is_signed ? (__int128)(s64)number : number, hint);
		return true;
	case PL_HINT_BYTES: {
		const u8 *bytes = pl_value_bytes(value, &size);

		pl_put_quoted(out, bytes, size);
		return true;
	}
	default:
		return print_name(printer, value, pl_put_escaped);
	}
}
