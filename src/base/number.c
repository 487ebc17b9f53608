/* The numbers of base/buffer.h. */
#include <math.h>

#include "base/buffer.h"

#define EIGHT_DIGITS 100000000

static unsigned int count_digits(u64 value)
{
	static const u64 powers[PL_MAX_DECIMAL_LENGTH] = {
		0,    1e1,  1e2,  1e3,	1e4,  1e5,  1e6,  1e7,	1e8,  1e9,
		1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
	};
	unsigned int guess = (64 - __builtin_clzll(value | 1)) * 1233 >> 12; /* 1233 / 4096 is log10(2) */

	return guess + (value >= powers[guess]);
}

/* The eight digits of a value below 100,000,000, the first in the lowest byte. Each step halves all groups at once. */
static inline u64 eight_digits(u32 value)
{
	u64 fours = value / 10000 | (u64)(value % 10000) << 32;
	u64 hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
	u64 twos = hundreds | (fours - 100 * hundreds) << 16;
	u64 tens = twos * 103 >> 10 & 0x000f000f000f000f;

	return tens | (twos - 10 * tens) << 8;
}

static inline void store_digits(char *to, u64 digits)
{
	memcpy(to, &(u64){ GUINT64_TO_LE(digits + 0x3030303030303030) }, 8);
}

/* Without leading zeros. */
static inline char *write_leading_digits(char *to, u32 value)
{
	u64 digits = eight_digits(value);
	int zeros = __builtin_ctzll(digits | 1ULL << 56) / 8;

	store_digits(to, digits >> zeros * 8);
	return to + 8 - zeros;
}

/* The same below 10,000, as most fields are, in two steps fewer. */
static inline char *write_few_digits(char *to, u32 value)
{
	u32 twos = value / 100 | value % 100 << 16;
	u32 tens = twos * 103 >> 10 & 0x000f000f;
	u32 digits = tens | (twos - 10 * tens) << 8;
	int zeros = __builtin_ctz(digits | 1U << 24) / 8;

	store_digits(to, digits >> zeros * 8);
	return to + 4 - zeros;
}

char *pl_write_digits(char *to, u64 value)
{
	if (value < 10000)
		return write_few_digits(to, value);
	if (value < EIGHT_DIGITS)
		return write_leading_digits(to, value);

	u64 high = value / EIGHT_DIGITS;

	if (high < EIGHT_DIGITS) {
		to = write_leading_digits(to, high);
	} else {
		to = write_leading_digits(to, high / EIGHT_DIGITS);
		store_digits(to, eight_digits(high % EIGHT_DIGITS));
		to += 8;
	}
	store_digits(to, eight_digits(value % EIGHT_DIGITS));
	return to + 8;
}

void pl_put_unsigned(struct pl_buffer *out, u64 value)
{
	pl_buffer_end_at(out, pl_write_decimal(pl_buffer_reserve(out, PL_MAX_DECIMAL_LENGTH), value, false));
}

void pl_put_signed(struct pl_buffer *out, s64 value)
{
	pl_buffer_end_at(out, pl_write_decimal(pl_buffer_reserve(out, PL_MAX_DECIMAL_LENGTH), value, true));
}

void pl_put_padded(struct pl_buffer *out, u64 value, unsigned int width, char fill)
{
	unsigned int digits = count_digits(value), padding = MAX(digits, width) - digits;
	char *start = pl_buffer_reserve(out, padding + PL_MAX_DECIMAL_LENGTH);

	if (padding <= 16)
		memset(start, fill, 16); /* a constant size is one store, and no call */
	else
		memset(start, fill, padding);
	pl_buffer_end_at(out, pl_write_digits(start + padding, value));
}

char *pl_write_nanoseconds(char *to, u32 value)
{
	*to = (char)('0' + value / EIGHT_DIGITS);
	store_digits(to + 1, eight_digits(value % EIGHT_DIGITS));
	return to + 9;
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

/* Eight digits at once, the first in the lowest byte of the result. */
static inline u64 eight_hex_digits(u32 value)
{
	const u64 ones = UINT64_MAX / 255;
	u64 fours = value >> 16 | (u64)(value & 0xffff) << 32;
	u64 twos = (fours >> 8 | fours << 16) & 0x00ff00ff00ff00ff;
	u64 digits = (twos >> 4 | twos << 8) & 15 * ones;
	u64 letters = (digits + 6 * ones) >> 4 & ones;

	return digits + letters * ('a' - '0' - 10);
}

void pl_put_hex(struct pl_buffer *out, u64 value, unsigned int width)
{
	unsigned int digits = MAX((67 - (unsigned int)__builtin_clzll(value | 1)) / 4, MIN(width, 16));

	if (G_UNLIKELY(width > 16))
		pl_put_repeated(out, '0', width - 16);

	char *to = pl_buffer_reserve(out, 16);
	u64 leading = value << 4 * (16 - digits);

	store_digits(to, eight_hex_digits(leading >> 32));
	if (digits > 8)
		store_digits(to + 8, eight_hex_digits(leading));
	out->length += digits;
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
