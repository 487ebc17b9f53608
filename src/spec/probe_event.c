#include "spec/probe_event.h"

#include "spec/terms.h"

static const struct form {
	const char *kind;
	u32 colons; /* at least, after the kind's own */
	const char *usage;
} forms[] = {
	{ "uprobe", 1, "uprobe:FILE:FUNCTION, or uprobe:FILE:SOURCE:LINE" },
	{ "uretprobe", 1, "uretprobe:FILE:FUNCTION" },
	{ "usdt", 2, "usdt:FILE:PROVIDER:NAME" },
	{ "kprobe", 0, "kprobe:FUNCTION" },
	{ "kretprobe", 0, "kretprobe:FUNCTION" },
};

static const struct form *form_of(const char *text)
{
	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
		if (g_str_has_prefix(text, forms[i].kind) && text[strlen(forms[i].kind)] == ':')
			return &forms[i];
	return NULL;
}

bool pl_is_probe_event(const char *text)
{
	return form_of(text);
}

/* A Go function's name has slashes too, as in net/http.Get. */
static bool starts_terms(const char *text)
{
	return *text == '/' && g_regex_match_simple("^/([^/.:]*/\\s*(,|}|$)|[\\w-]+\\s*=)", text, G_REGEX_RAW, 0);
}

/* A file's path has slashes and commas of its own, and a C++ name has commas in its brackets. */
static void skip_target(struct pl_scan *scanner, const struct form *form)
{
	int brackets = 0;

	if (form->colons)
		pl_scan_until(scanner, ":");
	for (char c; (c = pl_scan_peek(scanner)) && !starts_terms(pl_scan_rest(scanner)); scanner->at++) {
		if (c == ',' && brackets <= 0)
			break;
		brackets += pl_is_one_of(c, "<([") - pl_is_one_of(c, ">)]");
	}
	while (g_ascii_isspace(scanner->text[scanner->at - 1]))
		scanner->at--;
}

static bool has_all_parts(const char *target, const struct form *form)
{
	g_auto(GStrv) parts = g_strsplit(target, ":", (int)form->colons + 1);

	if (g_strv_length(parts) <= form->colons)
		return false;
	return !g_strv_contains((const char *const *)parts, "");
}

bool pl_probe_event_parse(struct pl_scan *scanner, struct pl_event_spec *spec)
{
	const struct form *form = form_of(pl_scan_rest(scanner));
	u32 start = scanner->at, target = start + strlen(form->kind) + 1;

	scanner->at = target;
	skip_target(scanner, form);
	spec->kind = PL_EVENT_PROBE;
	spec->system = g_strdup(form->kind);
	spec->name = pl_span_dup(pl_scan_since(scanner, target));
	spec->name_span = pl_scan_since(scanner, start);
	if (!has_all_parts(spec->name, form))
		return pl_fail_span(scanner->error, spec->name_span, "expected %s", form->usage);
	pl_scan_blanks(scanner);
	return !pl_scan_accept(scanner, "/") || pl_terms_parse(scanner, spec);
}
