#include "spec/terms.h"

#include "base/nearest.h"
#include "spec/script_terms.h"

static const struct {
	const char *key;
	bool is_text;
	u64 min, max;
} options[PL_OPTION_COUNT] = {
	[PL_OPTION_NAME] = { "name", .is_text = true },
	[PL_OPTION_CONFIG] = { "config", .max = UINT64_MAX },
	[PL_OPTION_CONFIG1] = { "config1", .max = UINT64_MAX },
	[PL_OPTION_CONFIG2] = { "config2", .max = UINT64_MAX },
	[PL_OPTION_PERIOD] = { "period", .min = 1, .max = INT64_MAX },
	[PL_OPTION_FREQ] = { "freq", .min = 1, .max = INT32_MAX },
	[PL_OPTION_TIME] = { "time", .max = 1 },
	[PL_OPTION_CALL_GRAPH] = { "call-graph", .is_text = true },
	[PL_OPTION_STACK_SIZE] = { "stack-size", .min = 1, .max = 65528 },
	[PL_OPTION_MAX_STACK] = { "max-stack", .min = 1, .max = UINT16_MAX },
	[PL_OPTION_INHERIT] = { "inherit", .max = 1 },
};

static const char *const call_graphs[] = { "whole", "fp", "dwarf", "no", NULL };

/* Perf's terms that have no counterpart here. */
static const struct {
	const char *key, *remedy;
	bool can_be_parameter;
} refused_terms[] = {
	{ "overwrite", "--flight keeps only the newest events", false },
	{ "nr", "--timeout, --max-size or a script's stop() end a run", true },
	{ "branch_type", "branch stacks are not recorded", true },
	{ "aux-output", "hardware traces are not recorded", false },
	{ "aux-sample-size", "hardware traces are not recorded", false },
};

void pl_term_free(void *term)
{
	struct pl_term *self = term;

	if (!self)
		return;
	g_free(self->key);
	g_free(self->value);
	g_free(self);
}

typedef struct pl_term pl_term;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_term, pl_term_free)

static bool check_option(enum pl_event_option option, const struct pl_term *term, GError **error)
{
	const char *key = options[option].key;

	if (!term->value && option != PL_OPTION_TIME && option != PL_OPTION_INHERIT)
		return pl_fail_span(error, term->key_span, "'%s' needs '=' and a value", key);
	if (option == PL_OPTION_CALL_GRAPH && !g_strv_contains(call_graphs, term->value))
		return pl_fail_span(error, term->value_span, "call-graph is 'whole', 'fp', 'dwarf' or 'no'");
	if (option == PL_OPTION_NAME && !*term->value)
		return pl_fail_span(error, term->value_span, "the name is empty");
	if (!options[option].is_text &&
	    (!term->is_number || term->number < options[option].min || term->number > options[option].max))
		return pl_fail_span(error, term->value_span, "%s is a number from %" PRIu64 " to %" PRIu64, key,
				    options[option].min, options[option].max);
	return true;
}

static bool set_option(struct pl_event_spec *spec, enum pl_event_option option, struct pl_term *term, GError **error)
{
	pl_term_free(spec->options[option]);
	spec->options[option] = term;
	if (!check_option(option, term, error))
		return false;
	if (!strcmp(term->key, "no-inherit"))
		term->number = !term->number;
	if (spec->options[PL_OPTION_PERIOD] && spec->options[PL_OPTION_FREQ])
		return pl_fail_span(error, term->key_span, "give either a period or a frequency, not both");
	return true;
}

static bool fail_unknown_term(const struct pl_event_spec *spec, const struct pl_term *term, GError **error)
{
	g_auto(pl_nearest) nearest = { .wanted = term->key };

	pl_nearest_offer(&nearest, "no-inherit");
	for (int i = 0; i < PL_OPTION_COUNT; i++)
		pl_nearest_offer(&nearest, options[i].key);
	return pl_fail_span(error, term->key_span, "'%s' takes no term '%s'%s", spec->name, term->key,
			    pl_nearest_hint(&nearest));
}

/* Takes @given over, and files it where it belongs. */
static bool add_term(struct pl_event_spec *spec, struct pl_term *given, GError **error)
{
	g_autoptr(pl_term) term = given;
	bool is_script = spec->kind == PL_EVENT_SCRIPT;

	if (!strcmp(term->key, "no-overwrite"))
		return true;
	if (!strcmp(term->key, "no-inherit"))
		return set_option(spec, PL_OPTION_INHERIT, g_steal_pointer(&term), error);
	for (int i = is_script ? PL_OPTION_CALL_GRAPH : 0; i < PL_OPTION_COUNT; i++)
		if (!strcmp(term->key, options[i].key))
			return set_option(spec, i, g_steal_pointer(&term), error);
	for (size_t i = 0; i < G_N_ELEMENTS(refused_terms); i++)
		if (!strcmp(term->key, refused_terms[i].key) && !(is_script && refused_terms[i].can_be_parameter))
			return pl_fail_span(error, term->key_span, "'%s' is not supported: %s", term->key,
					    refused_terms[i].remedy);
	if (!is_script && spec->kind != PL_EVENT_OTHER && spec->kind != PL_EVENT_PROBE)
		return fail_unknown_term(spec, term, error);
	g_ptr_array_add(spec->terms, g_steal_pointer(&term));
	return true;
}

static bool parse_term(struct pl_scan *scanner, struct pl_event_spec *spec)
{
	if (pl_script_term_is_next(scanner))
		return pl_script_term_parse(scanner, spec);

	g_autoptr(pl_term) term = g_new0(struct pl_term, 1);

	term->key_span = term->value_span = pl_scan_word(scanner, ".-");
	term->key = pl_span_dup(term->key_span);
	if (!*term->key)
		return pl_scan_fail(scanner, "expected a term");
	if (pl_is_one_of(pl_scan_peek(scanner), ":["))
		return pl_fail_span(scanner->error, term->key_span,
				    "a map term starts with 'map:', as in map:NAME.value[0]=1");
	term->is_number = true;
	term->number = 1;
	if (pl_scan_accept_spaced(scanner, "=")) {
		if (pl_scan_peek(scanner) == '/' && scanner->text[scanner->at + 1] &&
		    scanner->text[scanner->at + 1] != ',')
			return pl_scan_fail(scanner, "a '/' ends the terms; put a value that has one in quotes");
		term->value = pl_scan_term_value(scanner, &term->value_span);
		if (!term->value)
			return false;
		term->is_number = pl_parse_unsigned(term->value, &term->number);
	}
	return add_term(spec, g_steal_pointer(&term), scanner->error);
}

bool pl_terms_parse(struct pl_scan *scanner, struct pl_event_spec *spec)
{
	pl_scan_blanks(scanner);
	if (pl_scan_accept(scanner, "/"))
		return true;
	do {
		if (!parse_term(scanner, spec))
			return false;
	} while (pl_scan_accept_spaced(scanner, ","));
	return pl_scan_accept(scanner, "/") || pl_scan_fail(scanner, "expected ',' or the '/' that ends the terms");
}

static void print_term(GString *out, const struct pl_term *term)
{
	g_string_append(out, term->key);
	if (term->value) {
		g_string_append_c(out, '=');
		if (term->is_number)
			g_string_append(out, term->value);
		else
			pl_append_quoted(out, term->value);
	}
	g_string_append_c(out, ',');
}

void pl_terms_print(GString *out, const struct pl_event_spec *spec)
{
	g_autoptr(GString) terms = g_string_new(NULL);

	for (guint i = 0; i < spec->terms->len; i++)
		print_term(terms, spec->terms->pdata[i]);
	for (int i = 0; i < PL_OPTION_COUNT; i++)
		if (spec->options[i])
			print_term(terms, spec->options[i]);
	pl_script_terms_print(terms, spec);
	if (terms->len)
		g_string_append_printf(out, "/%.*s/", (int)terms->len - 1, terms->str);
}
