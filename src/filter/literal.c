#include "filter/literal.h"

#include <arpa/inet.h>

#include "base/nearest.h"
#include "spec/scan.h"

static const struct pl_enumerator truths[] = { { "false", 0 }, { "true", 1 } };

struct constants {
	const struct pl_enumerator *items;
	size_t count;
};

static struct constants terminated(const struct pl_enumerator *items)
{
	struct constants constants = { items, 0 };

	while (items && items[constants.count].name)
		constants.count++;
	return constants;
}

static const struct pl_type *field_type(const struct pl_meaning *meaning)
{
	return meaning->kind == PL_MEANS_DATUM && meaning->datum.kind == PL_DATUM_RAW ? meaning->datum.field.type
										      : NULL;
}

static struct constants constants_of(const struct pl_meaning *meaning)
{
	const struct pl_type *type = field_type(meaning);

	if (type && type->kind == PL_TYPE_ENUM)
		return (struct constants){ type->enumerators, type->count };
	if (type && type->kind == PL_TYPE_BOOL)
		return (struct constants){ truths, G_N_ELEMENTS(truths) };
	return terminated(meaning->constants);
}

static const struct pl_enumerator *find_constant(struct constants constants, const char *name)
{
	for (size_t i = 0; i < constants.count; i++)
		if (!strcmp(constants.items[i].name, name))
			return &constants.items[i];
	return NULL;
}

static bool fail_constant(const struct pl_expr *expr, struct constants constants, GError **error)
{
	g_auto(pl_nearest) nearest = { .wanted = expr->value };
	g_autoptr(GString) choices = g_string_new("a number");

	for (size_t i = 0; i < constants.count; i++) {
		pl_nearest_offer(&nearest, constants.items[i].name);
		if (constants.count <= 16)
			g_string_append_printf(choices, "%s %s", i ? "," : " or one of", constants.items[i].name);
	}
	for (const struct pl_sample_term *term = pl_sample_terms; term->name; term++)
		if (find_constant(terminated(term->constants), expr->value))
			return pl_fail_span(error, expr->value_span, "'%s' is a constant of %s; %s takes %s",
					    expr->value, term->name, expr->name, choices->str);
	return pl_fail_span(error, expr->value_span, "%s takes %s%s", expr->name, choices->str,
			    pl_nearest_hint(&nearest));
}

static bool is_time(const struct pl_meaning *meaning)
{
	const struct pl_type *type = field_type(meaning);

	if (type)
		return type->hint == PL_HINT_DURATION;
	return meaning->datum.term && meaning->datum.term->word.sample_bits == PERF_SAMPLE_TIME;
}

/* 0 for an unknown one. */
static u64 time_unit(const char *suffix)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	u64 factor = 1;

	for (size_t i = 0; i < G_N_ELEMENTS(units); i++, factor *= 1000)
		if (!strcmp(suffix, units[i]))
			return factor;
	return 0;
}

static u64 size_unit(const char *suffix)
{
	static const char units[] = "KMGT";
	const char *unit = strchr(units, g_ascii_toupper(suffix[0]));

	if (!unit || (suffix[1] && g_ascii_strcasecmp(suffix + 1, "B") && g_ascii_strcasecmp(suffix + 1, "iB")))
		return 0;
	return UINT64_C(1) << 10 * (unit - units + 1);
}

static bool parse_magnitude(const struct pl_expr *expr, const char *text, bool in_time, u64 *number, GError **error)
{
	bool is_hex = !g_ascii_strncasecmp(text, "0x", 2);
	size_t length = is_hex ? 2 + strspn(text + 2, "0123456789abcdefABCDEF") : strspn(text, "0123456789");
	g_autofree char *digits = g_strndup(text, length);
	const char *suffix = text + length;
	u64 unit = 1;

	if (*suffix)
		unit = in_time ? time_unit(suffix) : size_unit(suffix);
	if (!unit || length == (is_hex ? 2 : 0))
		return pl_fail_span(error, expr->value_span, "expected a whole number, which may end in %s",
				    in_time ? "ns, us, ms or s" : "K, M, G or T");
	if (!pl_parse_unsigned(digits, number) || !g_uint64_checked_mul(number, *number, unit))
		return pl_fail_span(error, expr->value_span, "this number does not fit in 64 bits");
	return true;
}

static bool parse_number(const struct pl_expr *expr, const struct pl_meaning *meaning, u64 *number, GError **error)
{
	bool is_negative = expr->value[0] == '-';
	bool is_signed = field_type(meaning) && pl_datum_is_signed(&meaning->datum);
	const char *text = expr->value + is_negative;

	/* Perf reads 010 as ten for a sampled event, and as eight for a tracepoint. */
	if (field_type(meaning) && text[0] == '0' && g_ascii_isdigit(text[1]))
		return pl_fail_span(error, expr->value_span,
				    "a leading 0 could mean octal; write the number in decimal, or with 0x");
	if (!parse_magnitude(expr, text, is_time(meaning), number, error))
		return false;
	if (is_negative && !is_signed)
		return pl_fail_span(
			error, expr->value_span,
			"%s is unsigned, so it is never negative; compare it with the value that it prints as",
			expr->name);
	if (is_signed && *number > (u64)INT64_MAX + is_negative && (is_negative || expr->op != PL_OP_ANY_BIT))
		return pl_fail_span(error, expr->value_span, "%s is signed, and this number does not fit in it",
				    expr->name);
	*number = is_negative ? -*number : *number;
	return true;
}

bool pl_literal_number(const struct pl_expr *expr, const struct pl_meaning *meaning, u64 *number, GError **error)
{
	const struct pl_type *type = field_type(meaning);
	struct constants constants = constants_of(meaning);
	const struct pl_enumerator *constant = find_constant(constants, expr->value);
	struct in_addr address;

	if (constant) {
		*number = constant->value;
		/* BTF from an older compiler holds an unsigned enum's large values as negative ones. */
		if (type && !type->is_signed && type->size < sizeof(u64))
			*number &= (UINT64_C(1) << type->size * 8) - 1;
		return true;
	}
	if (type && type->hint == PL_HINT_IPV4 && strchr(expr->value, '.')) {
		if (!inet_pton(AF_INET, expr->value, &address))
			return pl_fail_span(error, expr->value_span, "expected an IPv4 address, such as 192.0.2.1");
		*number = ntohl(address.s_addr);
		return true;
	}
	if (!g_ascii_isdigit(expr->value[expr->value[0] == '-']))
		return fail_constant(expr, constants, error);
	return parse_number(expr, meaning, number, error);
}
