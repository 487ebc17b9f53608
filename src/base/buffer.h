/*
 * An output buffer with fast number formatting. One with a descriptor writes itself out when it is full; one without
 * grows. Appending never fails: the first write error is kept for pl_buffer_check() or pl_buffer_flush() to report.
 */
#pragma once

#include "base/error.h"

/* A zeroed one is an empty buffer that grows. */
struct pl_buffer {
	char *data;
	size_t length;
	size_t capacity;
	u64 flushed;	  /* bytes that have left @data */
	const char *name; /* of the descriptor, for messages; NULL when there is none */
	int fd;
	int errnum;
	struct pl_write_behind *behind; /* private */
};

/* Borrows @fd and @name. */
void pl_buffer_init_fd(struct pl_buffer *out, int fd, const char *name);
/* From now on a second thread writes each full buffer, while the next is filled. A flush still waits for all. */
void pl_buffer_write_behind(struct pl_buffer *out);
/* Frees without flushing. */
void pl_buffer_clear(struct pl_buffer *out);
bool pl_buffer_flush(struct pl_buffer *out, GError **error);
void pl_buffer_make_room(struct pl_buffer *out, size_t size);

typedef struct pl_buffer pl_buffer;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pl_buffer, pl_buffer_clear)

/* Whether every write so far has worked. Cheap enough for each event. */
static inline bool pl_buffer_check(struct pl_buffer *out, GError **error)
{
	return G_LIKELY(!out->errnum) || pl_buffer_flush(out, error);
}

/* How many bytes have been appended in all. */
static inline u64 pl_buffer_position(const struct pl_buffer *out)
{
	return out->flushed + out->length;
}

/* Room for @size bytes. The caller adds what it used to @out->length. */
static inline char *pl_buffer_reserve(struct pl_buffer *out, size_t size)
{
	if (G_UNLIKELY(out->capacity - out->length <= size))
		pl_buffer_make_room(out, size);
	return out->data + out->length;
}

/* Keeps what was written into reserved room, up to @end. */
static inline void pl_buffer_end_at(struct pl_buffer *out, const char *end)
{
	out->length = end - out->data;
}

/* Short pieces are copied in blocks of this size, which takes no call. Both sides need as much spare room. */
#define PL_BLOCK 32

static inline char *pl_write_blocks(char *to, const char *from, size_t length)
{
	size_t at = 0;

	do
		memcpy(to + at, from + at, PL_BLOCK);
	while ((at += PL_BLOCK) < length);
	return to + length;
}

static inline void pl_put(struct pl_buffer *out, const void *data, size_t size)
{
	if (size)
		memcpy(pl_buffer_reserve(out, size), data, size);
	out->length += size;
}

static inline void pl_put_char(struct pl_buffer *out, char c)
{
	*pl_buffer_reserve(out, 1) = c;
	out->length++;
}

/* Trusted text only: base/escape.h is for the rest. */
static inline void pl_put_text(struct pl_buffer *out, const char *text)
{
	pl_put(out, text, strlen(text));
}

static inline void pl_put_repeated(struct pl_buffer *out, char c, size_t count)
{
	memset(pl_buffer_reserve(out, count), c, count);
	out->length += count;
}

/* The bytes of @value as a @type, in this machine's order. */
#define pl_put_binary(out, type, value) pl_put(out, &(type){ value }, sizeof(type))

#define PL_MAX_DECIMAL_LENGTH 20

/* These write where PL_MAX_DECIMAL_LENGTH bytes have been reserved, and return the end. */
char *pl_write_digits(char *to, u64 value);
/* Nine digits, for what follows the point in a time. */
char *pl_write_nanoseconds(char *to, u32 value);

static inline char *pl_write_decimal(char *to, u64 value, bool is_signed)
{
	if (is_signed && (s64)value < 0) {
		*to++ = '-';
		value = -value;
	}
	if (value >= 10)
		return pl_write_digits(to, value);
	*to = (char)('0' + value);
	return to + 1;
}

void pl_put_unsigned(struct pl_buffer *out, u64 value);
void pl_put_signed(struct pl_buffer *out, s64 value);
void pl_put_int128(struct pl_buffer *out, unsigned __int128 value, bool is_signed);
/* Decimal, right-aligned in @width columns of @fill. */
void pl_put_padded(struct pl_buffer *out, u64 value, unsigned int width, char fill);
/* Lower case, without "0x", and with leading zeros up to @width digits. */
void pl_put_hex(struct pl_buffer *out, u64 value, unsigned int width);
/* The shortest text that reads back as @value, in any locale; "nan", "inf" or "-inf" when it is no number. */
void pl_put_double(struct pl_buffer *out, double value, bool is_single);
/* Slow: not for each event. */
void pl_put_format(struct pl_buffer *out, const char *format, ...) G_GNUC_PRINTF(2, 3);
