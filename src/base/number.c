/* The numbers of base/buffer.h. */
#include <math.h>

#include "base/buffer.h"

static unsigned int count_digits(u64 value)
{
	static const u64 powers[PL_MAX_DECIMAL_LENGTH] = {
		0,    1e1,  1e2,  1e3,	1e4,  1e5,  1e6,  1e7,	1e8,  1e9,
		1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
	};
	unsigned int guess = (64 - __builtin_clzll(value | 1)) * 1233 >> 12; /* 1233 / 4096 is log10(2) */

	return guess + (value >= powers[guess]);
}

static const char pairs[] = "00010203040506070809101112131415161718192021222324"
			    "25262728293031323334353637383940414243444546474849"
			    "50515253545556575859606162636465666768697071727374"
			    "75767778798081828384858687888990919293949596979899";

static inline void write_digits_before(char *end, u64 value)
{
	for (; value >= 100; value /= 100)
		memcpy(end -= 2, pairs + value % 100 * 2, 2);
	if (value >= 10)
		memcpy(end - 2, pairs + value * 2, 2);
	else
		end[-1] = (char)('0' + value);
}

char *pl_write_digits(char *to, u64 value)
{
	char *end = to + count_digits(value);

	write_digits_before(end, value);
	return end;
}

void pl_put_unsigned(struct pl_buffer *out, u64 value)
{
	char *end = pl_write_decimal(pl_buffer_reserve(out, PL_MAX_DECIMAL_LENGTH), value, false);

	out->length = end - out->data;
}

void pl_put_signed(struct pl_buffer *out, s64 value)
{
	char *end = pl_write_decimal(pl_buffer_reserve(out, PL_MAX_DECIMAL_LENGTH), value, true);

	out->length = end - out->data;
}

void pl_put_padded(struct pl_buffer *out, u64 value, unsigned int width, char fill)
{
	unsigned int size = MAX(count_digits(value), width);
	char *start = pl_buffer_reserve(out, MAX(size, 16));

	if (width <= 16)
		memset(start, fill, 16); /* a constant size is one store, and no call */
	else
		memset(start, fill, width);
	write_digits_before(start + size, value);
	out->length += size;
}

void pl_put_nanoseconds(struct pl_buffer *out, u32 value)
{
	char *to = pl_buffer_reserve(out, 9);
	u32 high = value / 10000 % 10000, low = value % 10000;

	out->length += 9;
	to[0] = (char)('0' + value / 100000000);
	memcpy(to + 1, pairs + high / 100 * 2, 2);
	memcpy(to + 3, pairs + high % 100 * 2, 2);
	memcpy(to + 5, pairs + low / 100 * 2, 2);
	memcpy(to + 7, pairs + low % 100 * 2, 2);
}

void pl_put_int128(struct pl_buffer *out, unsigned __int128 value, bool is_signed)
{
	const u64 group = 1e19;

	if (is_signed && (__int128)value < 0) {
		pl_put_char(out, '-');
		value = -value;
	}
	if (value <= UINT64_MAX) {
		pl_put_unsigned(out, value);
		return;
	}
	pl_put_int128(out, value / group, false);
	pl_put_padded(out, value % group, 19, '0');
}

void pl_put_hex(struct pl_buffer *out, u64 value, unsigned int width)
{
	unsigned int digits = (67 - __builtin_clzll(value | 1)) / 4;
	unsigned int size = MAX(digits, width);
	char *start = pl_buffer_reserve(out, size);

	for (unsigned int i = size; i--; value >>= 4)
		start[i] = "0123456789abcdef"[value & 15];
	out->length += size;
}

void pl_put_double(struct pl_buffer *out, double value, bool is_single)
{
	static const char *const formats[] = { "%.6g", "%.7g", "%.8g", "%.9g", "%.15g", "%.16g", "%.17g" };
	char text[G_ASCII_DTOSTR_BUF_SIZE] = "nan";

	for (size_t i = is_single ? 0 : 4; i < G_N_ELEMENTS(formats) && !isnan(value); i++) {
		double back = g_ascii_strtod(g_ascii_formatd(text, sizeof(text), formats[i], value), NULL);

		if ((is_single ? (float)back : back) == value)
			break;
	}
	pl_put_text(out, text);
}

void pl_put_format(struct pl_buffer *out, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	pl_put_text(out, text);
}
