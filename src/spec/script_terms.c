#include "spec/script_terms.h"

static const char *const map_options[] = {
	[PL_MAP_VALUE] = "value",	[PL_MAP_EVENT] = "event",
	[PL_MAP_TYPE] = "type",		[PL_MAP_MAX_ENTRIES] = "max_entries",
	[PL_MAP_KEY_SIZE] = "key_size", [PL_MAP_VALUE_SIZE] = "value_size",
};

static const char *const program_options[] = {
	[PL_PROGRAM_ON] = "on",
	[PL_PROGRAM_OFF] = "off",
	[PL_PROGRAM_ANY_TASK] = "any-task",
	[PL_PROGRAM_AT] = "at",
};

void pl_map_term_free(void *map_term)
{
	struct pl_map_term *self = map_term;

	g_free(self->map);
	g_free(self->key);
	g_free(self->name);
	g_array_unref(self->ranges);
	g_free(self);
}

void pl_program_term_free(void *program_term)
{
	struct pl_program_term *self = program_term;

	g_free(self->pattern);
	g_free(self->place);
	g_free(self);
}

static bool parse_range(struct pl_scan *scanner, GArray *ranges)
{
	u32 start = scanner->at;
	u64 first, last;

	if (!pl_scan_number(scanner, "an index", UINT32_MAX, &first))
		return false;
	last = first;
	if (pl_scan_accept_spaced(scanner, "...") && !pl_scan_number(scanner, "an index", UINT32_MAX, &last))
		return false;

	struct pl_index_range range = { first, last, pl_scan_since(scanner, start) };

	if (first > last)
		return pl_fail_span(scanner->error, range.span,
				    "this range runs backwards; write %" PRIu64 "...%" PRIu64, last, first);
	g_array_append_val(ranges, range);
	return true;
}

static bool parse_indices(struct pl_scan *scanner, GArray *ranges)
{
	if (!pl_scan_accept_spaced(scanner, "all")) {
		do {
			if (!parse_range(scanner, ranges))
				return false;
		} while (pl_scan_accept_spaced(scanner, ","));
	}
	return pl_scan_accept(scanner, "]") ||
	       pl_scan_fail(scanner, "expected ']'; indices look like [all] or [0,3...5,7]");
}

static bool parse_key(struct pl_scan *scanner, struct pl_map_term *term)
{
	term->key = pl_scan_term_value(scanner, &term->key_span);
	if (!term->key)
		return false;
	if (!pl_scan_accept_spaced(scanner, "]"))
		return pl_scan_fail(scanner, "expected ']'; a term takes one key in quotes");
	return true;
}

/* NAME.OPTION. It is split at the last dot, because libbpf's own maps have dots in their names. */
static bool split_at_option(struct pl_span both, struct pl_span *name, struct pl_span *option)
{
	const char *start = both.text + both.offset, *dot = memrchr(start, '.', both.length);

	if (!dot || dot == start)
		return false;
	*name = (struct pl_span){ both.text, both.offset, dot - start };
	*option = (struct pl_span){ both.text, dot + 1 - both.text, both.length - name->length - 1 };
	return true;
}

static bool parse_map_and_option(struct pl_scan *scanner, struct pl_map_term *term)
{
	struct pl_span both = pl_scan_word(scanner, "."), option;

	if (!split_at_option(both, &term->map_span, &option))
		return pl_fail_span(scanner->error, both, "expected MAP.value, MAP.event or MAP.type");
	term->map = pl_span_dup(term->map_span);
	for (term->option = 0; term->option < G_N_ELEMENTS(map_options); term->option++)
		if (pl_span_is(option, map_options[term->option]))
			return true;
	return pl_fail_span(scanner->error, option,
			    "a map's options are 'value', 'event', 'type', 'max_entries', 'key_size' and 'value_size'");
}

static bool parse_map_value(struct pl_scan *scanner, struct pl_map_term *term)
{
	bool is_quoted = pl_scan_at_quote(scanner);
	g_autofree char *value = pl_scan_term_value(scanner, &term->value_span);

	if (!value)
		return false;

	bool is_number = pl_parse_unsigned(value, &term->number);

	switch (term->option) {
	case PL_MAP_VALUE:
		if (!is_number && !is_quoted)
			return pl_fail_span(
				scanner->error, term->value_span,
				"expected an unsigned number of at most 64 bits, or another value in quotes");
		break;
	case PL_MAP_EVENT:
	case PL_MAP_TYPE:
		if (!*value || is_number)
			return pl_fail_span(scanner->error, term->value_span, "expected the name of %s",
					    term->option == PL_MAP_EVENT ? "an event" : "a struct");
		break;
	default:
		if (!is_number || !term->number || term->number > UINT32_MAX)
			return pl_fail_span(scanner->error, term->value_span, "%s is a number from 1 to %u",
					    map_options[term->option], UINT32_MAX);
	}
	if (!is_number)
		term->name = g_steal_pointer(&value);
	return true;
}

static bool parse_map_term(struct pl_scan *scanner, struct pl_event_spec *spec)
{
	struct pl_map_term *term = g_new0(struct pl_map_term, 1);

	term->ranges = g_array_new(FALSE, FALSE, sizeof(struct pl_index_range));
	g_ptr_array_add(spec->map_terms, term);
	if (!parse_map_and_option(scanner, term))
		return false;
	if (term->option >= PL_MAP_TYPE && pl_scan_peek(scanner) == '[')
		return pl_scan_fail(scanner, "'.%s' applies to the whole map, and takes no index",
				    map_options[term->option]);
	if (pl_scan_accept_spaced(scanner, "[")) {
		bool has_key = term->option == PL_MAP_VALUE && pl_scan_at_quote(scanner);

		if (has_key ? !parse_key(scanner, term) : !parse_indices(scanner, term->ranges))
			return false;
	}
	if (!pl_scan_accept_spaced(scanner, "="))
		return pl_scan_fail(scanner, "expected '=' and the map's %s", map_options[term->option]);
	if (term->option == PL_MAP_TYPE)
		pl_scan_accept_spaced(scanner, "struct ");
	return parse_map_value(scanner, term);
}

static bool parse_place(struct pl_scan *scanner, struct pl_program_term *term)
{
	struct pl_span span;

	if (!pl_scan_accept_spaced(scanner, "="))
		return pl_scan_fail(scanner, "expected '=' and the program's place");

	bool is_quoted = pl_scan_at_quote(scanner);

	term->place = pl_scan_term_value(scanner, &span);
	if (!term->place)
		return false;

	const char *rest = pl_scan_rest(scanner);

	if (!is_quoted && rest[0] == '/' && rest[1] && !pl_is_one_of(rest[1], ",} "))
		return pl_scan_fail(scanner, "a '/' ends the terms; put a place that has one in quotes, as in "
					     "\"FILE.c/prog:NAME.at='/bin/bash:readline'/\"");
	if (!*term->place)
		return pl_fail_span(scanner->error, span, "the place is empty");
	return true;
}

static bool parse_program_term(struct pl_scan *scanner, struct pl_event_spec *spec)
{
	struct pl_program_term *term = g_new0(struct pl_program_term, 1);
	struct pl_span both = pl_scan_word(scanner, ".-*?[]!"), option;

	g_ptr_array_add(spec->program_terms, term);
	if (!split_at_option(both, &term->pattern_span, &option))
		return pl_fail_span(scanner->error, both, "expected NAME.on, NAME.off, NAME.any-task or NAME.at=PLACE");
	term->pattern = pl_span_dup(term->pattern_span);
	for (term->option = 0; term->option < G_N_ELEMENTS(program_options); term->option++)
		if (pl_span_is(option, program_options[term->option]))
			return term->option != PL_PROGRAM_AT || parse_place(scanner, term);
	return pl_fail_span(scanner->error, option, "a program's options are 'on', 'off', 'any-task' and 'at'");
}

static bool parse_hint_term(struct pl_scan *scanner, struct pl_event_spec *spec)
{
	struct pl_term *term = g_new0(struct pl_term, 1);

	g_ptr_array_add(spec->hint_terms, term);
	term->key_span = pl_scan_word(scanner, ".");
	term->key = pl_span_dup(term->key_span);
	if (!*term->key || !pl_scan_accept_spaced(scanner, "="))
		return pl_scan_fail(scanner, "a display hint looks like as:MAP.FIELD=hex");
	term->value = pl_scan_term_value(scanner, &term->value_span);
	return term->value != NULL;
}

static const struct form {
	const char *prefix;
	const char *subject;
	bool (*parse)(struct pl_scan *scanner, struct pl_event_spec *spec);
} forms[] = {
	{ "map:", "maps", parse_map_term },	     { "maps:", "maps", parse_map_term },
	{ "maps.", "maps", parse_map_term },	     { "prog:", "programs", parse_program_term },
	{ "as:", "display hints", parse_hint_term },
};

static const struct form *form_at(const struct pl_scan *scanner)
{
	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
		if (g_str_has_prefix(pl_scan_rest(scanner), forms[i].prefix))
			return &forms[i];
	return NULL;
}

bool pl_script_term_is_next(const struct pl_scan *scanner)
{
	return form_at(scanner) != NULL;
}

bool pl_script_term_parse(struct pl_scan *scanner, struct pl_event_spec *spec)
{
	const struct form *form = form_at(scanner);
	u32 start = scanner->at;

	pl_scan_accept(scanner, form->prefix);
	if (spec->kind != PL_EVENT_SCRIPT)
		return pl_fail_span(scanner->error, pl_scan_since(scanner, start), "only a script has %s",
				    form->subject);
	return form->parse(scanner, spec);
}

static void print_map_term(GString *out, const struct pl_map_term *term)
{
	g_string_append_printf(out, "map:%s.%s", term->map, map_options[term->option]);
	if (term->key) {
		g_string_append_c(out, '[');
		pl_append_quoted(out, term->key);
	}
	for (guint i = 0; i < term->ranges->len; i++) {
		const struct pl_index_range *range = &g_array_index(term->ranges, struct pl_index_range, i);

		g_string_append_printf(out, "%c%u", i ? ',' : '[', range->first);
		if (range->last != range->first)
			g_string_append_printf(out, "...%u", range->last);
	}
	g_string_append(out, term->key || term->ranges->len ? "]=" : "=");
	if (term->name)
		pl_append_quoted(out, term->name);
	else
		g_string_append_printf(out, "%" PRIu64, term->number);
	g_string_append_c(out, ',');
}

static void print_program_term(GString *out, const struct pl_program_term *term)
{
	g_string_append_printf(out, "prog:%s.%s", term->pattern, program_options[term->option]);
	if (term->place) {
		g_string_append_c(out, '=');
		pl_append_quoted(out, term->place);
	}
	g_string_append_c(out, ',');
}

static void print_hint_term(GString *out, const struct pl_term *term)
{
	g_string_append_printf(out, "as:%s=", term->key);
	pl_append_quoted(out, term->value);
	g_string_append_c(out, ',');
}

void pl_script_terms_print(GString *out, const struct pl_event_spec *spec)
{
	for (guint i = 0; i < spec->map_terms->len; i++)
		print_map_term(out, spec->map_terms->pdata[i]);
	for (guint i = 0; i < spec->program_terms->len; i++)
		print_program_term(out, spec->program_terms->pdata[i]);
	for (guint i = 0; i < spec->hint_terms->len; i++)
		print_hint_term(out, spec->hint_terms->pdata[i]);
}
