#include "output/timeline/pftrace/annotations.h"

#include "output/timeline/pftrace/fields.h"

struct reader {
	const char *at;
	const char *end;
	struct pl_packets *packets;
	struct pl_buffer *packet;
	struct pl_buffer *text; /* the last string or word */
};

/* 0 at the end. */
static char take(struct reader *reader)
{
	if (reader->at == reader->end)
		return 0;
	return *reader->at++;
}

static bool skip(struct reader *reader, char wanted)
{
	if (reader->at == reader->end || *reader->at != wanted)
		return false;
	reader->at++;
	return true;
}

static void take_code_point(struct reader *reader)
{
	char digits[5] = {}, bytes[6];

	for (size_t i = 0; i < sizeof(digits) - 1; i++)
		digits[i] = take(reader);

	gunichar point = g_ascii_strtoull(digits, NULL, 16);

	/* Perfetto's strings end at a NUL. */
	if (point)
		pl_put(reader->text, bytes, g_unichar_to_utf8(point, bytes));
	else
		pl_put_text(reader->text, "\\x00");
}

static void take_escape(struct reader *reader)
{
	char letter = take(reader);

	switch (letter) {
	case 'n':
		return pl_put_char(reader->text, '\n');
	case 'r':
		return pl_put_char(reader->text, '\r');
	case 't':
		return pl_put_char(reader->text, '\t');
	case 'u':
		return take_code_point(reader);
	default:
		return pl_put_char(reader->text, letter);
	}
}

/* After the opening quote. Returns the string's id in @list. */
static u64 take_string(struct reader *reader, u32 list)
{
	reader->text->length = 0;
	for (char c = take(reader); c && c != '"'; c = take(reader)) {
		if (c == '\\')
			take_escape(reader);
		else
			pl_put_char(reader->text, c);
	}
	return pl_packet_intern_text(reader->packets, list, reader->text->data, reader->text->length);
}

/* A number, true, false or null. */
static const char *take_word(struct reader *reader)
{
	reader->text->length = 0;
	while (reader->at < reader->end && *reader->at != ',' && *reader->at != '}' && *reader->at != ']')
		pl_put_char(reader->text, take(reader));
	pl_put_char(reader->text, '\0');
	return reader->text->data;
}

/* False when it is none, or needs more than 64 bits. */
static bool put_integer(struct pl_buffer *packet, const char *word)
{
	bool is_negative = *word == '-';
	u64 size = 0;

	for (const char *digit = word + is_negative; *digit; digit++)
		if (!g_ascii_isdigit(*digit) || !g_uint64_checked_mul(&size, size, 10) ||
		    !g_uint64_checked_add(&size, size, *digit - '0'))
			return false;
	if (is_negative && size > (u64)INT64_MAX + 1)
		return false;
	if (is_negative)
		pl_protobuf_number(packet, ANNOTATION_SIGNED, -size);
	else
		pl_protobuf_number(packet, size > INT64_MAX ? ANNOTATION_UNSIGNED : ANNOTATION_SIGNED, size);
	return true;
}

static void put_word(struct reader *reader, const char *word)
{
	struct pl_buffer *packet = reader->packet;

	if (put_integer(packet, word))
		return;
	if (!strcmp(word, "true") || !strcmp(word, "false")) {
		pl_protobuf_number(packet, ANNOTATION_BOOL, *word == 't');
	} else if (strpbrk(word, ".e")) {
		double number = g_ascii_strtod(word, NULL);
		u64 bits;

		memcpy(&bits, &number, sizeof(bits));
		pl_protobuf_fixed64(packet, ANNOTATION_DOUBLE, bits);
	} else {
		/* Perfetto has no null, and no integer of 128 bits. */
		pl_protobuf_number(
			packet, ANNOTATION_STRING,
			pl_packet_intern_text(reader->packets, INTERNED_ANNOTATION_STRINGS, word, strlen(word)));
	}
}

static void put_value(struct reader *reader);

/* Up to the @closing bracket, or to the end. The entries of anything but a list have names. */
static void put_entries(struct reader *reader, u32 field, char closing)
{
	if (skip(reader, closing))
		return;
	do {
		size_t start = pl_protobuf_open(reader->packet, field);

		if (field != ANNOTATION_ELEMENT && skip(reader, '"')) {
			pl_protobuf_number(reader->packet, ANNOTATION_NAME,
					   take_string(reader, INTERNED_ANNOTATION_NAMES));
			skip(reader, ':');
		}
		put_value(reader);
		pl_protobuf_close(reader->packet, start);
	} while (skip(reader, ','));
	skip(reader, closing);
}

static void put_value(struct reader *reader)
{
	if (skip(reader, '{'))
		put_entries(reader, ANNOTATION_MEMBER, '}');
	else if (skip(reader, '['))
		put_entries(reader, ANNOTATION_ELEMENT, ']');
	else if (skip(reader, '"'))
		pl_protobuf_number(reader->packet, ANNOTATION_STRING, take_string(reader, INTERNED_ANNOTATION_STRINGS));
	else
		put_word(reader, take_word(reader));
}

void pl_put_annotations(struct pl_packets *packets, struct pl_buffer *packet, const struct pl_buffer *members,
			struct pl_buffer *scratch)
{
	if (!members->length)
		return;

	struct reader reader = { members->data + 1, members->data + members->length, packets, packet, scratch };

	put_entries(&reader, EVENT_ANNOTATION, '}');
}
