#include "instance/print_format.h"

#include <stdio.h>

#include "base/escape.h"

#define MAX_ARGUMENTS 12
#define MAX_WIDTH_DIGITS 3
#define MAX_PIECE (PL_PRINT_MAX_STRING + 1024)

void pl_print_format_free(struct pl_print_format *format)
{
	for (u32 i = 0; i <= MAX_ARGUMENTS; i++) {
		g_free(format->pieces[i].literal);
		g_free(format->pieces[i].conversion);
	}
	g_free(format->pieces);
	g_free(format);
}

static const char *skip_digits(const char *at)
{
	return at + MIN(strspn(at, G_CSET_DIGITS), MAX_WIDTH_DIGITS);
}

/* @start is at a '%'. Returns what follows the conversion, or NULL when it is none that print() has. */
static const char *parse_conversion(const char *start, bool is_wide, struct pl_print_piece *piece)
{
	const char *at = skip_digits(start + 1 + strspn(start + 1, "-+ #0"));

	if (*at == '.')
		at = skip_digits(at + 1);

	int prefix_length = (int)(at - start);
	size_t halvings = MIN(strspn(at, "h"), 2), widenings = halvings ? 0 : MIN(strspn(at, "lzjt"), 2);

	at += halvings + widenings;
	if (!*at || !strchr("diuxXocsp", *at) || (*at == 'p' && g_ascii_isalpha(at[1])))
		return NULL;
	piece->letter = *at;
	/* "%d" of a 64-bit value shows all of it: C's own answer would be a wrong number. */
	piece->bits = is_wide || widenings ? 64 : 32;
	if (halvings)
		piece->bits = halvings == 1 ? 16 : 8;
	if (*at == 'p')
		piece->conversion = g_strdup_printf("%%#%.*sllx", prefix_length - 1, start + 1);
	else
		piece->conversion =
			g_strdup_printf("%.*s%s%c", prefix_length, start, strchr("cs", *at) ? "" : "ll", *at);
	return at + 1;
}

/* Returns what is wrong with the text at @at, or NULL. */
static const char *parse(struct pl_print_format *format, const char *at, u64 wide)
{
	g_autoptr(GString) literal = g_string_new(NULL);
	u32 count = 0;

	while (*at) {
		if (*at != '%' || at[1] == '%') {
			g_string_append_c(literal, *at);
			at += 1 + (*at == '%');
			continue;
		}
		if (count == format->argument_count)
			return "has more conversions than arguments; write %% for a percent sign";
		if (g_str_has_prefix(at, "%.*s")) {
			if (count + 2 > format->argument_count)
				return "needs a length and a string for %.*s";
			format->pieces[count++] = (struct pl_print_piece){ g_strdup(literal->str), NULL, '*', 32 };
			format->pieces[count++] = (struct pl_print_piece){ g_strdup(""), g_strdup("%s"), 's', 64 };
			g_string_truncate(literal, 0);
			at += strlen("%.*s");
			continue;
		}
		at = parse_conversion(at, wide >> (format->argument_count - 1 - count) & 1, &format->pieces[count]);
		if (!at)
			return "has a conversion other than %d %i %u %x %X %o %c %s %.*s %p, or a width above 999";
		format->pieces[count++].literal = g_strdup(literal->str);
		g_string_truncate(literal, 0);
	}
	format->pieces[count].literal = g_strndup(literal->str, literal->len - g_str_has_suffix(literal->str, "\n"));
	return count < format->argument_count ? "has fewer conversions than arguments" : NULL;
}

struct pl_print_format *pl_print_format_new(const char *text, u32 argument_count, u64 wide, GError **error)
{
	struct pl_print_format *format = g_new(struct pl_print_format, 1);

	*format = (struct pl_print_format){ g_new0(struct pl_print_piece, MAX_ARGUMENTS + 1),
					    MIN(argument_count, MAX_ARGUMENTS) };

	const char *fault =
		strlen(text) > PL_PRINT_MAX_STRING ? "is longer than 4096 bytes" : parse(format, text, wide);

	if (!fault)
		return format;

	g_autofree char *shown = pl_escaped(text);

	pl_fail(error, PL_ERROR_SCRIPT, "print(\"%.200s\") %s", shown, fault);
	pl_print_format_free(format);
	return NULL;
}

bool pl_print_format_apply(const struct pl_print_format *format, const u8 *data, struct pl_buffer *out)
{
	const char *string = (const char *)data + format->argument_count * sizeof(u64);
	bool breaks_line = false;

	for (u32 i = 0; i < format->argument_count; i++) {
		const struct pl_print_piece *piece = &format->pieces[i];
		u32 spare = 64 - piece->bits;
		u64 value;

		memcpy(&value, data + i * sizeof(value), sizeof(value));
		value = piece->letter == 'd' || piece->letter == 'i' ? (u64)((s64)(value << spare) >> spare)
								     : value << spare >> spare;
		pl_put_text(out, piece->literal);

		char *at = pl_buffer_reserve(out, MAX_PIECE);

		if (piece->letter == 's') {
			out->length += snprintf(at, MAX_PIECE, piece->conversion, string);
			breaks_line |= strchr(string, '\n') != NULL;
			string += strlen(string) + 1;
		} else if (piece->letter == 'c') {
			breaks_line |= (u8)value == '\n';
			/* A NUL would end the text. */
			out->length += (u8)value ? snprintf(at, MAX_PIECE, piece->conversion, (u8)value) : 0;
		} else if (piece->letter != '*') {
			out->length += snprintf(at, MAX_PIECE, piece->conversion, value);
		}
	}
	pl_put_text(out, format->pieces[format->argument_count].literal);
	return breaks_line;
}
