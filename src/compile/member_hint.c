#include "compile/member_hint.h"

#include "base/nearest.h"
#include "compile/program_types.h"
#include "include/probelet/abi.h"

/* As diagnostics.c leaves it. */
#define NO_MEMBER                                                                   \
	"no member named '(?<member>\\w+)' in "                                     \
	"('(struct|union) (?<tag>\\w+)'|the program's (struct|union) (?<own>\\w+)|" \
	"the tracepoint (?<system>\\w+):(?<event>\\w+))$"
#define FLAGS (G_REGEX_RAW | G_REGEX_MULTILINE)

/* The text between the braces of the struct or union called @tag; "" when @source does not define it. */
static char *body_of(const char *source, const char *tag)
{
	g_autofree char *pattern = g_strdup_printf("\\b(?:struct|union)\\s+%s\\s*\\{", tag);
	g_autoptr(GRegex) regex = g_regex_new(pattern, FLAGS, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	int start, end;

	if (!g_regex_match(regex, source, 0, &match))
		return g_strdup("");
	g_match_info_fetch_pos(match, 0, NULL, &start);
	end = start;
	for (int depth = 1; depth && source[end]; end++) {
		if (source[end] == '{')
			depth++;
		else if (source[end] == '}')
			depth--;
	}
	return g_strndup(source + start, end - start);
}

/* In a struct's body, a member's name is the word before the end of a declarator, a length or a width. */
static void offer_members(struct pl_nearest *nearest, const char *body)
{
	g_autoptr(GRegex) regex = g_regex_new("\\b[A-Za-z_]\\w*(?=\\s*([;,:[]|__attribute__))", FLAGS, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	for (g_regex_match(regex, body, 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL)) {
		g_autofree char *name = g_match_info_fetch(match, 0);

		pl_nearest_offer(nearest, name);
	}
}

static char *tag_in(const GMatchInfo *complaint)
{
	g_autofree char *system = g_match_info_fetch_named(complaint, "system");
	g_autofree char *event = g_match_info_fetch_named(complaint, "event");
	g_autofree char *own = g_match_info_fetch_named(complaint, "own");

	if (own && *own)
		return g_strconcat(PL_PROGRAM_STRUCT_PREFIX, own, NULL);
	if (system && *system)
		return g_strconcat(PL_TRACEPOINT_STRUCT_PREFIX, system, "__", event, NULL);
	return g_match_info_fetch_named(complaint, "tag");
}

static gboolean append_with_hint(const GMatchInfo *complaint, GString *message, void *source)
{
	g_autofree char *words = g_match_info_fetch(complaint, 0);
	g_autofree char *member = g_match_info_fetch_named(complaint, "member");
	g_autofree char *tag = tag_in(complaint);
	g_autofree char *body = body_of(source, tag);
	g_auto(pl_nearest) nearest = { .wanted = member };

	offer_members(&nearest, body);
	g_string_append_printf(message, "%s%s", words, pl_nearest_hint(&nearest));
	return false;
}

bool pl_member_hint_is_wanted(const GError *error)
{
	return g_regex_match_simple(NO_MEMBER, error->message, FLAGS, 0);
}

void pl_member_hint_add(GError *error, GBytes *preprocessed)
{
	size_t size;
	const char *data = g_bytes_get_data(preprocessed, &size);
	g_autofree char *source = g_strndup(size ? data : "", size);
	g_autofree char *plain = error->message;
	g_autoptr(GRegex) regex = g_regex_new(NO_MEMBER, FLAGS, 0, NULL);

	error->message = g_regex_replace_eval(regex, plain, -1, 0, 0, append_with_hint, source, NULL);
}
