#include "spec/section.h"

#include "base/nearest.h"
#include "spec/scan.h"

#define GLOB_CHARACTERS "*?[]"

static const char *const keys[] = { "exec", "module", "inlines", "force" };
static const char *const special_variables[] = { "$retval", "$params", "$vars", NULL };
static const char *const source_suffixes[] = { ".c", ".h", ".cc", ".cpp", ".cxx", ".hpp", ".rs", ".go", ".S" };

bool pl_section_is_perf_style(const char *text)
{
	return pl_is_one_of(text[strcspn(text, "/=:;")], "=:;");
}

void pl_section_free(struct pl_section *section)
{
	if (!section)
		return;
	for (u32 i = 0; i < section->argument_count; i++) {
		struct pl_section_argument *argument = &section->arguments[i];

		for (u32 j = 0; j < argument->step_count; j++)
			g_free(argument->steps[j].member);
		g_free(argument->alias);
		g_free(argument->variable);
	}
	g_free(section->exec);
	g_free(section->module);
	g_free(section->name);
	g_free(section->system);
	g_free(section->function);
	g_free(section->source);
	g_free(section->text);
	g_free(section);
}

static bool parse_switch(struct pl_span value, bool *on, GError **error)
{
	static const char *const yes[] = { "yes", "y", "true", "on", "1", NULL };
	static const char *const no[] = { "no", "n", "false", "off", "0", NULL };
	g_autofree char *word = g_ascii_strdown(value.text + value.offset, value.length);

	*on = g_strv_contains(yes, word);
	if (*on || g_strv_contains(no, word))
		return true;
	return pl_fail_span(error, value, "expected 'yes' or 'no'");
}

static bool set_key(struct pl_section *section, struct pl_span key, struct pl_span value, GError **error)
{
	if (pl_span_is(key, "inlines"))
		return parse_switch(value, &section->inlines, error);
	if (pl_span_is(key, "force"))
		return parse_switch(value, &section->force, error);
	if (!pl_span_is(key, "exec") && !pl_span_is(key, "module")) {
		g_autofree char *name = pl_span_dup(key);
		g_auto(pl_nearest) nearest = { .wanted = name };

		for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
			pl_nearest_offer(&nearest, keys[i]);
		return pl_fail_span(error, key, "the keys before a ';' are exec, module, inlines and force%s",
				    pl_nearest_hint(&nearest));
	}

	char **file = pl_span_is(key, "exec") ? &section->exec : &section->module;

	g_free(*file);
	*file = pl_span_dup(value);
	if (section->exec && section->module)
		return pl_fail_span(error, key, "a probe is in a program (exec) or in a kernel module, not in both");
	if (!value.length)
		return pl_fail_span(error, value, "expected a name");
	return true;
}

static bool parse_keys(struct pl_scan *scanner, struct pl_section *section, struct pl_notes *notes)
{
	for (pl_scan_blanks(scanner); strchr(pl_scan_rest(scanner), ';'); pl_scan_blanks(scanner)) {
		struct pl_span key = pl_scan_until(scanner, "=;");

		pl_scan_blanks(scanner);
		if (pl_scan_accept(scanner, "=")) {
			pl_scan_blanks(scanner);
			if (!set_key(section, key, pl_scan_until(scanner, ";"), scanner->error))
				return false;
			pl_scan_blanks(scanner);
		} else if (key.length) {
			pl_note(notes, "section '%s': skipping '%.*s', which is not KEY=VALUE", section->text,
				(int)key.length, key.text + key.offset);
		}
		scanner->at++;
	}
	return true;
}

static bool parse_name(struct pl_scan *scanner, const char *also, const char *what, char **name)
{
	*name = pl_span_dup(pl_scan_word(scanner, also));
	return **name || pl_scan_fail(scanner, "expected %s", what);
}

static bool parse_tracepoint(struct pl_scan *scanner, struct pl_section *section)
{
	section->kind = PL_SECTION_TRACEPOINT;
	section->unattached = pl_scan_accept(scanner, "!");

	u32 start = scanner->at;

	if (!parse_name(scanner, "-" GLOB_CHARACTERS, "SYSTEM:EVENT or NAME=FUNCTION", &section->system))
		return false;
	if (!pl_scan_accept(scanner, ":"))
		return pl_scan_fail(scanner, "expected ':' and a tracepoint, or '=' and a function");
	if (!parse_name(scanner, "-" GLOB_CHARACTERS, "a tracepoint's name", &section->name))
		return false;
	section->place_span = pl_scan_since(scanner, start);
	if (section->exec || section->module)
		return pl_fail_span(scanner->error, section->place_span,
				    "exec= and module= do not apply to a tracepoint");
	pl_scan_blanks(scanner);
	return !pl_scan_peek(scanner) || pl_scan_fail(scanner, "expected the end; a tracepoint takes no arguments");
}

/* A function may have dots too, as in "main.work" and "f.isra.0". */
static bool is_source(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(source_suffixes); i++)
		if (g_str_has_suffix(name, source_suffixes[i]))
			return true;
	return false;
}

static bool parse_line(struct pl_scan *scanner, struct pl_section *section)
{
	u64 line;

	if (!pl_scan_number(scanner, "a line", INT32_MAX, &line))
		return false;
	section->line = line;
	section->has_line = true;
	return true;
}

/* The "::" of a C++ or Rust name is not the ':' of a line. */
static char *parse_function(struct pl_scan *scanner)
{
	u32 start = scanner->at;

	do
		pl_scan_word(scanner, "./-$~" GLOB_CHARACTERS);
	while (pl_scan_accept(scanner, "::"));
	return pl_span_dup(pl_scan_since(scanner, start));
}

static bool parse_place(struct pl_scan *scanner, struct pl_section *section)
{
	if (!g_ascii_strncasecmp(pl_scan_rest(scanner), "0x", 2))
		return pl_scan_number(scanner, "an address", UINT64_MAX, &section->offset);
	section->function = parse_function(scanner);
	if (!*section->function)
		return pl_scan_fail(scanner, "expected a function, FILE:LINE or an address");
	if (is_source(section->function) && pl_scan_accept(scanner, ":")) {
		section->source = g_steal_pointer(&section->function);
		return parse_line(scanner, section);
	}
	if (pl_scan_accept(scanner, "@") && !parse_name(scanner, "./-", "a source file", &section->source))
		return false;
	if (pl_scan_accept(scanner, ":"))
		return parse_line(scanner, section);
	if (pl_scan_accept(scanner, "+"))
		return pl_scan_number(scanner, "an offset", UINT32_MAX, &section->offset);
	if (pl_scan_accept(scanner, "%")) {
		struct pl_span word = pl_scan_word(scanner, "");

		section->is_return = true;
		if (!pl_span_is(word, "return"))
			return pl_fail_span(scanner->error, word, "expected 'return'");
		return true;
	}
	return true;
}

static bool parse_step(struct pl_scan *scanner, struct pl_step *step)
{
	u64 index;

	if (pl_scan_accept(scanner, "[")) {
		bool negative = pl_scan_accept(scanner, "-");

		if (!pl_scan_number(scanner, "an index", INT32_MAX, &index))
			return false;
		step->kind = PL_STEP_INDEX;
		step->index = negative ? -(s32)index : (s32)index;
		return pl_scan_accept(scanner, "]") || pl_scan_fail(scanner, "expected ']'");
	}
	if (pl_scan_accept(scanner, "."))
		step->kind = PL_STEP_DOT;
	else if (pl_scan_accept(scanner, "->"))
		step->kind = PL_STEP_ARROW;
	else
		return pl_scan_fail(scanner, "expected '->'");
	return parse_name(scanner, "", "a member's name", &step->member);
}

static bool parse_type(struct pl_scan *scanner, struct pl_section_argument *argument)
{
	struct pl_span type = pl_scan_word(scanner, "");
	g_autofree char *name = pl_span_dup(type);

	for (u32 size = 1; size <= 8 && pl_is_one_of(name[0], "usx"); size *= 2) {
		g_autofree char *bits = g_strdup_printf("%u", size * 8);

		if (!strcmp(name + 1, bits)) {
			argument->size = size;
			argument->is_signed = name[0] == 's';
			return true;
		}
	}
	return pl_fail_span(
		scanner->error, type,
		"an argument is an integer (u8 to u64, s8 to s64, x8 to x64); for a string, take the pointer and read it in the program");
}

static bool parse_variable(struct pl_scan *scanner, struct pl_section_argument *argument)
{
	u32 start = scanner->at;
	bool has_sigil = pl_scan_accept(scanner, "$") || pl_scan_accept(scanner, "%");

	if (g_ascii_isdigit(pl_scan_peek(scanner)) || !pl_scan_word(scanner, "").length)
		return pl_scan_fail(scanner, "expected a variable's name");
	argument->variable_span = pl_scan_since(scanner, start);
	argument->variable = pl_span_dup(argument->variable_span);
	if (argument->variable[0] == '$' && !g_strv_contains(special_variables, argument->variable))
		return pl_fail_span(scanner->error, argument->variable_span, "expected $retval, $params or $vars");
	while (!has_sigil && pl_is_one_of(pl_scan_peek(scanner), "-.[")) {
		if (argument->step_count == PL_SECTION_MAX_STEPS)
			return pl_scan_fail(scanner, "an argument has at most %d steps", PL_SECTION_MAX_STEPS);

		struct pl_step *step = &argument->steps[argument->step_count++];

		start = scanner->at;
		if (!parse_step(scanner, step))
			return false;
		step->span = pl_scan_since(scanner, start);
	}
	return true;
}

static bool parse_argument(struct pl_scan *scanner, struct pl_section_argument *argument)
{
	u32 start = scanner->at;
	struct pl_span alias = pl_scan_word(scanner, "");

	if (alias.length && pl_scan_accept(scanner, "="))
		argument->alias = pl_span_dup(alias);
	else
		scanner->at = start;
	if (!parse_variable(scanner, argument))
		return false;
	/* Perf's manual has the type first, and its parser has it last. */
	argument->is_user = pl_scan_accept(scanner, "@user");
	if (pl_scan_accept(scanner, ":") && !parse_type(scanner, argument))
		return false;
	argument->is_user |= pl_scan_accept(scanner, "@user");
	argument->span = pl_scan_since(scanner, start);
	return true;
}

static bool parse_arguments(struct pl_scan *scanner, struct pl_section *section)
{
	while (pl_scan_peek(scanner)) {
		if (!g_ascii_isspace(pl_scan_peek(scanner)))
			return pl_scan_fail(scanner, "expected a blank or the end");
		pl_scan_blanks(scanner);
		if (!pl_scan_peek(scanner))
			break;
		if (section->argument_count == PL_SECTION_MAX_ARGUMENTS)
			return pl_fail_span(
				scanner->error, pl_scan_until(scanner, " "),
				"a section passes at most %d arguments; KPROBE(function, arguments...) and UPROBE take more",
				PL_SECTION_MAX_ARGUMENTS);
		if (!parse_argument(scanner, &section->arguments[section->argument_count++]))
			return false;
	}
	return true;
}

static bool parse_probe(struct pl_scan *scanner, struct pl_section *section)
{
	u32 start;

	section->kind = PL_SECTION_PROBE;
	pl_scan_accept(scanner, PL_SECTION_GROUP ":");
	start = scanner->at;
	if (!parse_name(scanner, "", "the event's name, as in NAME=FUNCTION", &section->name))
		return false;
	if (pl_scan_peek(scanner) == ':')
		return pl_fail_span(scanner->error, pl_scan_since(scanner, start),
				    "the group is always '" PL_SECTION_GROUP "'; leave it out");
	pl_scan_blanks(scanner);
	if (!pl_scan_accept(scanner, "="))
		return pl_scan_fail(scanner, "expected '='; an event's name has only letters, digits and '_'");
	pl_scan_blanks(scanner);
	start = scanner->at;
	if (!parse_place(scanner, section))
		return false;
	section->place_span = pl_scan_since(scanner, start);
	return parse_arguments(scanner, section);
}

struct pl_section *pl_section_parse(const char *text, struct pl_notes *notes, GError **error)
{
	if (strlen(text) > PL_SECTION_MAX_TEXT) {
		pl_fail(error, PL_ERROR_USAGE, "a section's name has %zu bytes, and the limit is %d", strlen(text),
			PL_SECTION_MAX_TEXT);
		return NULL;
	}

	g_autoptr(pl_section) section = g_new0(struct pl_section, 1);
	struct pl_scan scanner = { .error = error };

	scanner.text = section->text = g_strdup(text);
	section->inlines = true;
	if (!parse_keys(&scanner, section, notes))
		return NULL;
	if (!(strchr(pl_scan_rest(&scanner), '=') ? parse_probe : parse_tracepoint)(&scanner, section))
		return NULL;
	return g_steal_pointer(&section);
}
