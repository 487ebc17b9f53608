#include "spec/event.h"

#include <linux/hw_breakpoint.h>

#include "spec/event_names.h"
#include "spec/script_path.h"
#include "spec/terms.h"
#include "spec/probe_event.h"
#include "spec/script_terms.h"

#define NAME_CHARACTERS ".-*?[]!%"
#define MAX_PRECISE 3

/* In the order of enum pl_modifier's bits. */
#define MODIFIER_LETTERS "ukhIGHDeP"
/* In the order of the HW_BREAKPOINT_* bits. */
#define ACCESS_LETTERS "rwx"

static struct pl_event_spec *spec_new(const char *shared_text)
{
	struct pl_event_spec *spec = g_new0(struct pl_event_spec, 1);

	spec->text = g_ref_string_acquire((char *)shared_text);
	spec->terms = g_ptr_array_new_with_free_func(pl_term_free);
	spec->map_terms = g_ptr_array_new_with_free_func(pl_map_term_free);
	spec->program_terms = g_ptr_array_new_with_free_func(pl_program_term_free);
	spec->hint_terms = g_ptr_array_new_with_free_func(pl_term_free);
	return spec;
}

void pl_event_spec_free(struct pl_event_spec *spec)
{
	if (!spec)
		return;
	for (int i = 0; i < PL_OPTION_COUNT; i++)
		pl_term_free(spec->options[i]);
	g_ptr_array_unref(spec->terms);
	g_ptr_array_unref(spec->map_terms);
	g_ptr_array_unref(spec->program_terms);
	g_ptr_array_unref(spec->hint_terms);
	g_ref_string_release(spec->text);
	g_free(spec->name);
	g_free(spec->system);
	g_free(spec->alias);
	g_free(spec->label);
	g_free(spec);
}

/* Whether the cursor is at a ':' and a word made of @letters alone. */
static bool at_letters(const struct pl_scan *scanner, const char *letters)
{
	struct pl_scan ahead = *scanner;

	if (!pl_scan_accept(&ahead, ":"))
		return false;

	size_t length = strspn(pl_scan_rest(&ahead), letters);

	return length && pl_scan_word(&ahead, NAME_CHARACTERS).length == length;
}

static bool parse_modifiers(struct pl_scan *scanner, struct pl_event_spec *spec)
{
	static const char letters[] = MODIFIER_LETTERS;

	do {
		char letter = pl_scan_peek(scanner);

		if (letter == 'p' && ++spec->precise > MAX_PRECISE)
			return pl_scan_fail(scanner, "the highest precision is 'ppp'");
		if (pl_is_one_of(letter, letters))
			spec->modifiers |= 1 << (strchr(letters, letter) - letters);
		else if (letter != 'p')
			return pl_scan_fail(scanner, "expected a modifier: u, k, h, p, P, I, G, H, D or e");
		scanner->at++;
	} while (g_ascii_isalnum(pl_scan_peek(scanner)));
	return true;
}

static bool parse_breakpoint(struct pl_scan *scanner, struct pl_event_spec *spec)
{
	static const char letters[] = ACCESS_LETTERS;
	u64 length = 0;
	u32 access = 0;

	spec->kind = PL_EVENT_BREAKPOINT;
	spec->type = PERF_TYPE_BREAKPOINT;
	if (!pl_scan_number(scanner, "an address", UINT64_MAX, &spec->breakpoint.address))
		return false;
	if (pl_scan_peek(scanner) == '/' && g_ascii_isdigit(pl_scan_rest(scanner)[1])) {
		u32 start = ++scanner->at;

		if (!pl_scan_number(scanner, "a length", UINT32_MAX, &length))
			return false;
		if (!length)
			return pl_fail_span(scanner->error, pl_scan_since(scanner, start),
					    "the length is 1, 2, 4 or 8");
	}
	if (at_letters(scanner, letters)) {
		u32 start = ++scanner->at;

		for (; pl_is_one_of(pl_scan_peek(scanner), letters); scanner->at++)
			access |= 1 << (strchr(letters, pl_scan_peek(scanner)) - letters);
		if (access & HW_BREAKPOINT_X && access & HW_BREAKPOINT_RW)
			return pl_fail_span(scanner->error, pl_scan_since(scanner, start),
					    "a breakpoint watches either execution (x) or data (r, w)");
	}
	spec->breakpoint.access = access ?: HW_BREAKPOINT_RW;
	spec->breakpoint.length = length ?: access == HW_BREAKPOINT_X ? sizeof(long) : HW_BREAKPOINT_LEN_4;
	return true;
}

static bool parse_word(struct pl_scan *scanner, struct pl_event_spec *spec, const char *what)
{
	spec->name_span = pl_scan_word(scanner, NAME_CHARACTERS);
	spec->name = pl_span_dup(spec->name_span);
	return *spec->name || pl_scan_fail(scanner, "expected %s", what);
}

/* Everything before the terms and modifiers, which decides the kind. */
static bool parse_name(struct pl_scan *scanner, struct pl_event_spec *spec)
{
	u32 start = scanner->at;

	if (pl_scan_accept(scanner, "mem:")) {
		if (!parse_breakpoint(scanner, spec))
			return false;
		spec->name_span = pl_scan_since(scanner, start);
		spec->name = pl_span_dup(spec->name_span);
		return true;
	}
	if (!parse_word(scanner, spec, "an event, or a script whose name ends in .c or .o"))
		return false;
	if (pl_script_is_stream(spec->name))
		return pl_fail_span(scanner->error, spec->name_span,
				    "'-' reads a script from standard input; give it an -e of its own");

	bool is_generic = pl_generic_event_find(spec->name, &spec->type, &spec->config);
	bool is_system = pl_scan_peek(scanner) == ':' && !at_letters(scanner, MODIFIER_LETTERS "p");

	/* r8169 is a driver, as well as a raw event. */
	if (is_system && (!is_generic || spec->type == PERF_TYPE_RAW)) {
		spec->kind = PL_EVENT_TRACEPOINT;
		spec->type = PERF_TYPE_TRACEPOINT;
		spec->config = 0;
		spec->system = g_steal_pointer(&spec->name);
		scanner->at++;
		if (!parse_word(scanner, spec, "a tracepoint's name, or a modifier"))
			return false;
		spec->name_span = pl_scan_since(scanner, start);
	} else if (is_generic) {
		bool is_output = spec->type == PERF_TYPE_SOFTWARE && spec->config == PERF_COUNT_SW_BPF_OUTPUT;

		spec->kind = is_output ? PL_EVENT_BPF_OUTPUT : PL_EVENT_GENERIC;
	} else {
		spec->is_builtin = !spec->alias && pl_script_is_builtin(spec->name);
		spec->kind = spec->is_builtin ? PL_EVENT_SCRIPT : PL_EVENT_OTHER;
	}
	return true;
}

static bool names_a_file(const struct pl_event_spec *spec)
{
	for (guint i = 0; i < spec->terms->len; i++)
		if (pl_has_script_suffix(((struct pl_term *)spec->terms->pdata[i])->key))
			return true;
	return pl_has_script_suffix(spec->name);
}

/* Completes @spec, which began at @start, and checks what comes after it. */
static bool finish(struct pl_scan *scanner, struct pl_event_spec *spec, u32 start, bool in_list)
{
	const struct pl_term *name = spec->options[PL_OPTION_NAME];
	bool after_terms = scanner->text[scanner->at - 1] == '/';

	spec->span = pl_scan_since(scanner, start);
	spec->label = name ? g_strdup(name->value) : pl_span_dup(spec->span);
	pl_scan_blanks(scanner);
	if (!pl_scan_peek(scanner) || (in_list && pl_is_one_of(pl_scan_peek(scanner), ",}")))
		return true;
	if (after_terms)
		return pl_scan_fail(scanner,
				    "the terms ended at the '/' before this; put a value that has a '/' in quotes");
	return pl_scan_fail(scanner, in_list ? "expected ',' or the end of the event" : "expected /TERMS/ or nothing");
}

/* [ALIAS=]NAME[/TERMS/][:MODIFIERS] */
static bool parse_named(struct pl_scan *scanner, struct pl_event_spec *spec)
{
	u32 start = scanner->at;
	struct pl_span alias = pl_scan_word(scanner, ".-");

	if (alias.length && pl_scan_accept(scanner, "="))
		spec->alias = pl_span_dup(alias);
	else
		scanner->at = start;
	if (!parse_name(scanner, spec))
		return false;

	bool has_terms = pl_scan_accept(scanner, "/");

	if (has_terms && !pl_terms_parse(scanner, spec))
		return false;
	if (names_a_file(spec))
		return pl_fail_span(scanner->error, pl_scan_since(scanner, start), "expected FILE.c or FILE.c/TERMS/");
	if (spec->kind != PL_EVENT_SCRIPT &&
	    (pl_scan_accept(scanner, ":") || (has_terms && g_ascii_isalpha(pl_scan_peek(scanner)))) &&
	    !parse_modifiers(scanner, spec))
		return false;
	return finish(scanner, spec, start, true);
}

/* PATH[/TERMS/], where PATH is in quotes or has @length bytes. */
static struct pl_event_spec *parse_script(struct pl_scan *scanner, size_t length, bool in_list)
{
	g_autoptr(pl_event_spec) spec = spec_new(scanner->text);
	u32 start = scanner->at;

	spec->kind = PL_EVENT_SCRIPT;
	spec->name = length ? g_strndup(pl_scan_rest(scanner), length) : pl_scan_quoted(scanner);
	scanner->at += length;
	spec->name_span = pl_scan_since(scanner, start);
	if (!spec->name || (pl_scan_accept(scanner, "/") && !pl_terms_parse(scanner, spec)))
		return NULL;
	return finish(scanner, spec, start, in_list) ? g_steal_pointer(&spec) : NULL;
}

static struct pl_event_spec *parse_probe(struct pl_scan *scanner, bool in_list)
{
	g_autoptr(pl_event_spec) spec = spec_new(scanner->text);
	u32 start = scanner->at;

	return pl_probe_event_parse(scanner, spec) && finish(scanner, spec, start, in_list) ? g_steal_pointer(&spec)
											    : NULL;
}

/* Whatever does not read as one of perf's own events gets a second chance as a path. */
static struct pl_event_spec *parse_event(struct pl_scan *scanner)
{
	pl_scan_blanks(scanner);
	if (pl_scan_at_quote(scanner))
		return parse_script(scanner, 0, true);
	if (pl_is_probe_event(pl_scan_rest(scanner)))
		return parse_probe(scanner, true);

	g_autoptr(pl_event_spec) spec = spec_new(scanner->text);
	g_autoptr(GError) failure = NULL;
	struct pl_scan attempt = { scanner->text, scanner->at, &failure };

	if (parse_named(&attempt, spec)) {
		scanner->at = attempt.at;
		return g_steal_pointer(&spec);
	}

	size_t length = pl_script_path_length(pl_scan_rest(scanner), true);

	if (length)
		return parse_script(scanner, length, true);
	if (pl_is_one_of(pl_scan_peek(scanner), "./"))
		pl_scan_fail(scanner, "this looks like a file, and a script's name ends in .c, .o or .obj");
	else
		g_propagate_error(scanner->error, g_steal_pointer(&failure));
	return NULL;
}

/* The cursor is just past the '{'. */
static bool parse_group(struct pl_scan *scanner, GPtrArray *specs)
{
	guint first = specs->len;

	do {
		struct pl_event_spec *spec = parse_event(scanner);

		if (!spec)
			return false;
		spec->leader = specs->len > first ? specs->pdata[first] : NULL;
		g_ptr_array_add(specs, spec);
		if (spec->kind == PL_EVENT_SCRIPT || spec->kind == PL_EVENT_BPF_OUTPUT || spec->kind == PL_EVENT_PROBE)
			return pl_fail_span(scanner->error, spec->name_span,
					    "'%s' is not a counter, and cannot be in a group", spec->name);
	} while (pl_scan_accept(scanner, ","));
	if (!pl_scan_accept(scanner, "}"))
		return pl_scan_fail(scanner, "expected the '}' that ends the group");
	if (!pl_scan_accept(scanner, ":"))
		return true;

	u32 modifiers = scanner->at;

	for (guint i = first; i < specs->len; i++) {
		scanner->at = modifiers;
		if (!parse_modifiers(scanner, specs->pdata[i]))
			return false;
	}
	return true;
}

static bool parse_list(struct pl_scan *scanner, GPtrArray *specs)
{
	do {
		pl_scan_blanks(scanner);
		if (pl_scan_accept(scanner, "{")) {
			if (!parse_group(scanner, specs))
				return false;
		} else {
			struct pl_event_spec *spec = parse_event(scanner);

			if (!spec)
				return false;
			g_ptr_array_add(specs, spec);
		}
		pl_scan_blanks(scanner);
	} while (pl_scan_accept(scanner, ","));
	return !pl_scan_peek(scanner) || pl_scan_fail(scanner, "expected ',' or the end of the events");
}

static bool check_length(const char *text, GError **error)
{
	if (strlen(text) > PL_EVENT_MAX_TEXT)
		return pl_fail(error, PL_ERROR_USAGE, "this argument has %zu bytes, and the limit for events is %d",
			       strlen(text), PL_EVENT_MAX_TEXT);
	return true;
}

/* For script text and for a stream, which take no terms. */
static struct pl_event_spec *unnamed_script(const char *text)
{
	g_autoptr(GRefString) shared = g_ref_string_new(text);
	struct pl_event_spec *spec = spec_new(shared);
	const struct pl_scan whole = { shared, strlen(text), NULL };

	spec->kind = PL_EVENT_SCRIPT;
	spec->name = g_strdup(text);
	spec->is_unnamed = true;
	spec->label = g_strdup(PL_UNNAMED_SCRIPT);
	spec->span = spec->name_span = pl_scan_since(&whole, 0);
	return spec;
}

GPtrArray *pl_event_specs_parse(const char *text, GError **error)
{
	if (!check_length(text, error))
		return NULL;

	g_autoptr(GPtrArray) specs = g_ptr_array_new_with_free_func((GDestroyNotify)pl_event_spec_free);
	g_autoptr(GRefString) shared = g_ref_string_new(text);
	g_autoptr(GError) failure = NULL;
	struct pl_scan scanner = { shared, 0, &failure };

	/* Events come first, because the value of a term may look like C. */
	if (!pl_script_is_stream(text) && parse_list(&scanner, specs))
		return g_steal_pointer(&specs);
	if (failure && !pl_script_is_text(text)) {
		g_propagate_error(error, g_steal_pointer(&failure));
		return NULL;
	}
	g_ptr_array_set_size(specs, 0);
	g_ptr_array_add(specs, unnamed_script(text));
	return g_steal_pointer(&specs);
}

struct pl_event_spec *pl_script_spec_parse(const char *text, GError **error)
{
	if (!check_length(text, error))
		return NULL;
	if (!*text) {
		pl_fail(error, PL_ERROR_USAGE, "the script's name is empty");
		return NULL;
	}
	if (!pl_is_probe_event(text) && (pl_script_is_text(text) || pl_script_is_stream(text)))
		return unnamed_script(text);

	g_autoptr(GRefString) shared = g_ref_string_new(text);
	struct pl_scan scanner = { shared, 0, error };

	if (pl_is_probe_event(text))
		return parse_probe(&scanner, false);

	struct pl_span word = pl_scan_word(&scanner, "-");
	const char *rest = pl_scan_rest(&scanner);
	size_t length = pl_script_path_length(text, false);
	/* In "opens/prefix=a.c/" the suffix is a parameter's; in "day=1/a.c" it is the file's. */
	bool has_terms = *rest == '/' && rest[1 + strcspn(rest + 1, "=/")] == '=' && !pl_has_script_suffix(text) &&
			 (!length || length <= word.length + 1 + strcspn(rest + 1, "/"));
	bool is_name = word.length && (!*rest || has_terms || (!length && g_str_has_suffix(text, "/")));

	scanner.at = 0;

	struct pl_event_spec *spec = parse_script(&scanner, is_name ? word.length : length ?: strlen(text), false);

	if (spec)
		spec->is_builtin = is_name;
	return spec;
}

static void print_letters(GString *out, const char *letters, u32 bits)
{
	for (int i = 0; letters[i]; i++)
		if (bits & 1 << i)
			g_string_append_c(out, letters[i]);
}

static void print_spec(GString *out, const struct pl_event_spec *spec)
{
	if (spec->alias)
		g_string_append_printf(out, "%s=", spec->alias);
	if (spec->system)
		g_string_append_printf(out, "%s:", spec->system);
	if (spec->kind == PL_EVENT_SCRIPT && !spec->is_builtin && !spec->is_unnamed)
		pl_append_quoted(out, spec->name);
	else
		g_string_append(out, spec->name);
	pl_terms_print(out, spec);
	if (spec->modifiers || spec->precise) {
		g_string_append_c(out, ':');
		print_letters(out, MODIFIER_LETTERS, spec->modifiers);
		g_string_append_len(out, "ppp", spec->precise);
	}
}

char *pl_event_specs_print(const GPtrArray *specs)
{
	GString *out = g_string_new(NULL);

	for (guint i = 0; i < specs->len; i++) {
		const struct pl_event_spec *spec = specs->pdata[i];
		bool group_goes_on = i + 1 < specs->len && ((struct pl_event_spec *)specs->pdata[i + 1])->leader;

		g_string_append_printf(out, "%s%s", i ? "," : "", group_goes_on && !spec->leader ? "{" : "");
		print_spec(out, spec);
		if (spec->leader && !group_goes_on)
			g_string_append_c(out, '}');
	}
	return g_string_free(out, FALSE);
}

bool pl_event_spec_answers_to(const struct pl_event_spec *spec, const char *name)
{
	return !strcmp(spec->label, name) || !g_strcmp0(spec->alias, name);
}

void pl_event_spec_fill_attr(const struct pl_event_spec *spec, struct perf_event_attr *attr)
{
	u32 given = spec->modifiers;

	attr->type = spec->type;
	attr->config = spec->config;
	if (spec->kind == PL_EVENT_BREAKPOINT) {
		attr->bp_addr = spec->breakpoint.address;
		attr->bp_len = spec->breakpoint.length;
		attr->bp_type = spec->breakpoint.access;
	}
	if (given & (PL_MODIFIER_USER | PL_MODIFIER_KERNEL | PL_MODIFIER_HYPERVISOR)) {
		attr->exclude_user = !(given & PL_MODIFIER_USER);
		attr->exclude_kernel = !(given & PL_MODIFIER_KERNEL);
		attr->exclude_hv = !(given & PL_MODIFIER_HYPERVISOR);
	}
	attr->precise_ip = given & PL_MODIFIER_MAX_PRECISE ? MAX_PRECISE : spec->precise;
	if (given & (PL_MODIFIER_GUEST | PL_MODIFIER_HOST)) {
		attr->exclude_guest = !(given & PL_MODIFIER_GUEST);
		attr->exclude_host = !(given & PL_MODIFIER_HOST);
	}
	attr->exclude_idle = !!(given & PL_MODIFIER_NOT_IDLE);
	/* The kernel takes these two from a group's leader only. */
	attr->pinned = given & PL_MODIFIER_PINNED && !spec->leader;
	attr->exclusive = given & PL_MODIFIER_EXCLUSIVE && !spec->leader;
}
