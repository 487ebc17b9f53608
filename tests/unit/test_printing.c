/* Numbers against the C library's, escapes against a decoder, and display hints. */
#include "output/print/hints.h"

#define ASSERT_PUTS(expected, call)                       \
	do {                                              \
		g_auto(pl_buffer) buffer = {};            \
		struct pl_buffer *out = &buffer;          \
                                                          \
		call;                                     \
		pl_put_char(out, '\0');                   \
		g_assert_cmpstr(out->data, ==, expected); \
	} while (0)

static void put_nanoseconds(struct pl_buffer *out, u32 value)
{
	pl_buffer_end_at(out, pl_write_nanoseconds(pl_buffer_reserve(out, PL_MAX_DECIMAL_LENGTH), value));
}

static void check_number(u64 value)
{
	g_autofree char *expected = g_strdup_printf("%" PRIu64 " %" PRId64 " %7" PRIu64 " %04" PRIx64 " %09u", value,
						    (s64)value, value, value, (u32)(value % 1000000000));

	ASSERT_PUTS(expected,
		    (pl_put_unsigned(out, value), pl_put_char(out, ' '), pl_put_signed(out, value),
		     pl_put_char(out, ' '), pl_put_padded(out, value, 7, ' '), pl_put_char(out, ' '),
		     pl_put_hex(out, value, 4), pl_put_char(out, ' '), put_nanoseconds(out, value % 1000000000)));
}

static void test_numbers(void)
{
	u64 power = 1;

	for (int step = 0; step < 64; step++, power *= 10) {
		for (int near = -1; near <= 1; near++) {
			check_number(power + near);
			check_number((UINT64_C(1) << step) + near);
			check_number(near - (UINT64_C(1) << step));
		}
	}
	for (u64 group = 0; group < 10000; group++)
		check_number(group * 1000100010001);
	ASSERT_PUTS("000123456789abcdef", pl_put_hex(out, 0x123456789abcdef, 18));
	ASSERT_PUTS("340282366920938463463374607431768211455", pl_put_int128(out, -1, false));
	ASSERT_PUTS("-170141183460469231731687303715884105728", pl_put_int128(out, (unsigned __int128)1 << 127, true));
	ASSERT_PUTS("100000000000000000001", pl_put_int128(out, (unsigned __int128)1e20 + 1, false));
	ASSERT_PUTS("0.1", pl_put_double(out, 0.1f, true));
	ASSERT_PUTS("0.30000000000000004", pl_put_double(out, 0.1 + 0.2, false));
}

static GString *unescape(const char *at, const char *end)
{
	GString *bytes = g_string_new(NULL);

	for (; at < end; at++) {
		if (*at != '\\') {
			g_string_append_c(bytes, *at);
		} else if (*++at == 'x') {
			g_string_append_c(bytes, g_ascii_xdigit_value(at[1]) * 16 + g_ascii_xdigit_value(at[2]));
			at += 2;
		} else {
			g_string_append_c(bytes, *at == 'n' ? '\n' : *at == 'r' ? '\r' : *at == 't' ? '\t' : *at);
		}
	}
	return bytes;
}

static void test_any_bytes_can_be_recovered(void)
{
	static const char alphabet[] = "\\x41\"\n\r\t\033\177\0\xff\xc3\xa9\xe2\x80\xae\xc2\x9b\xed\xa0\xf0\x9f";
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int round = 0; round < 20000; round++) {
		g_auto(pl_buffer) out = {};
		char text[8];

		for (size_t i = 0; i < sizeof(text); i++)
			text[i] = alphabet[g_rand_int_range(random, 0, sizeof(alphabet) - 1)];
		pl_put_quoted(&out, text, sizeof(text));
		g_assert_true(g_utf8_validate_len(out.data, out.length, NULL));
		for (const char *at = out.data; at < out.data + out.length; at = g_utf8_next_char(at))
			g_assert_true(!g_unichar_iscntrl(g_utf8_get_char(at)) && g_utf8_get_char(at) != 0x202e);

		g_autoptr(GString) back = unescape(out.data + 1, out.data + out.length - 1);

		g_assert_cmpmem(back->str, back->len, text, sizeof(text));
	}
	ASSERT_PUTS("\"é\\\\xff\\u001b\\\\n\\\\x5cx41\"", pl_put_json_text(out, "é\xff\033\\n\\x41"));
}

/* Text is looked at eight bytes at a time. */
static void test_a_byte_is_escaped_alike_in_every_place(void)
{
	for (int byte = 0; byte < 256; byte++) {
		g_auto(pl_buffer) alone = {};

		pl_put_quoted(&alone, &(u8){ byte }, 1);
		for (int place = 0; place < 19; place++) {
			char text[] = "~ !#[]~ !#[]~ !#[]~";
			g_autofree char *expected = g_strdup_printf(
				"\"%.*s%.*s%s\"", place, text, (int)alone.length - 2, alone.data + 1, text + place + 1);

			text[place] = (char)byte;
			ASSERT_PUTS(expected, pl_put_quoted(out, text, sizeof(text) - 1));
		}
	}
}

static void test_hints(void)
{
	static const struct {
		enum pl_hint hint;
		u32 size;
		s64 value;
		const char *arch, *text, *json;
	} cases[] = {
		{ PL_HINT_HEX, 4, -1, NULL, "0xffffffff", "-1" },
		{ PL_HINT_ERRNO, 4, -2, NULL, "-ENOENT", "-2" },
		{ PL_HINT_ERRNO, 4, 13, NULL, "EACCES", "13" },
		{ PL_HINT_ERRNO, 4, 0, NULL, "0", "0" },
		{ PL_HINT_ERRNO, 8, INT64_MIN, NULL, "-9223372036854775808", "-9223372036854775808" },
		{ PL_HINT_IPV4, 4, 0x0100007f, NULL, "127.0.0.1", "\"127.0.0.1\"" },
		{ PL_HINT_IPV6, 4, 5, NULL, "5", "5" },
		{ PL_HINT_PORT, 2, 0x901f, NULL, "8080", "8080" },
		{ PL_HINT_SYMBOL, 8, 0x1234, NULL, "0x1234", "\"0x1234\"" },
		{ PL_HINT_DURATION, 8, 999, NULL, "999ns", "999" },
		{ PL_HINT_DURATION, 8, 999999, NULL, "999.99us", "999999" },
		{ PL_HINT_DURATION, 8, -1050000, NULL, "-1.05ms", "-1050000" },
		{ PL_HINT_DURATION, 8, 7200000000000, NULL, "7200s", "7200000000000" },
		{ PL_HINT_SIZE, 8, 3 << 19, NULL, "1.5MiB", "1572864" },
		{ PL_HINT_SYSCALL, 4, 5, "x86_64", "fstat", "\"fstat\"" },
		{ PL_HINT_SYSCALL, 4, 5 | PL_SYSCALL_32_BIT, "x86_64", "open", "\"open\"" },
		{ PL_HINT_SYSCALL, 4, 5, "aarch64", "setxattr", "\"setxattr\"" },
		{ PL_HINT_SYSCALL, 4, 322 | PL_SYSCALL_32_BIT, "aarch64", "openat", "\"openat\"" },
		{ PL_HINT_SYSCALL, 4, 5, "riscv64", "5", "5" },
		{ PL_HINT_SYSCALL, 4, 9999, "x86_64", "9999", "9999" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(pl_catalog) catalog = pl_catalog_new();
		g_autoptr(pl_stream) stream = pl_stream_new(&(struct pl_source){ .catalog = catalog }, NULL);
		struct pl_type type = { PL_TYPE_INT, cases[i].hint, "", cases[i].size, .is_signed = true };
		struct pl_value value = pl_value_of(&type, &cases[i].value, cases[i].size);

		catalog->host.arch = g_strdup(cases[i].arch);
		ASSERT_PUTS(cases[i].text, pl_print_value(&(struct pl_printer){ .out = out, stream }, &value));
		ASSERT_PUTS(cases[i].json, pl_print_json_value(&(struct pl_printer){ .out = out, stream }, &value));
		value.size--;
		ASSERT_PUTS("?", pl_print_value(&(struct pl_printer){ .out = out, stream }, &value));
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/printing/numbers", test_numbers);
	g_test_add_func("/printing/any-bytes-can-be-recovered", test_any_bytes_can_be_recovered);
	g_test_add_func("/printing/a-byte-is-escaped-alike-in-every-place",
			test_a_byte_is_escaped_alike_in_every_place);
	g_test_add_func("/printing/hints", test_hints);
	return g_test_run();
}
