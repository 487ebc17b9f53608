#include "cli/options.h"

#include <getopt.h>
#include <stdio.h>

#include "base/nearest.h"
#include "live/config.h"

#define FIRST_LONG_VALUE 256
#define HELP_COLUMN 30

/* Options that came after the first release, and must not take an abbreviation away from one that it had. */
static const char *const newer_options[] = { "calls",	"critical-path", "delta", "depth", "dump-programs",
					     "idle",	"live",		 "map",	  "span",  "switch-max-files",
					     "threads", "to-pftrace",	 "tod",	  "wall",  NULL };

bool pl_set_flag(void *field, const char *argument, GError **error)
{
	*(bool *)field = true;
	return true;
}

bool pl_set_text(void *field, const char *argument, GError **error)
{
	*(const char **)field = argument;
	return true;
}

bool pl_add_text(void *field, const char *argument, GError **error)
{
	GPtrArray **list = field;

	if (!*list)
		*list = g_ptr_array_new();
	g_ptr_array_add(*list, (char *)argument);
	return true;
}

bool pl_set_count(void *field, const char *argument, GError **error)
{
	if (!g_ascii_string_to_unsigned(argument, 10, 1, G_MAXINT64, field, NULL))
		return pl_fail(error, PL_ERROR_USAGE, "'%s' is not a whole number from 1 to 2^63", argument);
	return true;
}

bool pl_set_size(void *field, const char *argument, GError **error)
{
	static const char *const suffixes[][3] = {
		{ "", "b", "b" }, { "k", "kb", "kib" }, { "m", "mb", "mib" }, { "g", "gb", "gib" }
	};
	char *suffix;
	u64 number = g_ascii_strtoull(argument, &suffix, 10);

	for (size_t i = 0; g_ascii_isdigit(*argument) && i < G_N_ELEMENTS(suffixes); i++)
		for (size_t j = 0; j < G_N_ELEMENTS(suffixes[i]); j++)
			if (!g_ascii_strcasecmp(suffix, suffixes[i][j]) && number && number < 1ULL << (62 - 10 * i)) {
				*(u64 *)field = number << (10 * i);
				return true;
			}
	return pl_fail(error, PL_ERROR_USAGE, "'%s' is not a size; write one as 4096, 64K, 8M or 1G", argument);
}

bool pl_set_seconds(void *field, const char *argument, GError **error)
{
	char *end;
	double seconds = g_ascii_strtod(argument, &end);

	if (*end || !(seconds >= 1e-9 && seconds <= 1e9))
		return pl_fail(error, PL_ERROR_USAGE, "'%s' is not a time in seconds above 0, such as 10 or 0.5",
			       argument);
	*(u64 *)field = seconds * 1e9;
	return true;
}

struct bound_option {
	const struct pl_option *option;
	void *settings;
};

struct parser {
	GArray *bound; /* struct bound_option */
	GArray *longs; /* struct option */
	GString *letters;
	GStringChunk *prefixes;
	GArray **loose; /* the field of PL_ANY_OPTION; NULL without that */
};

static int argument_rule(const struct pl_option *option)
{
	if (!option->argument)
		return no_argument;
	return option->argument[0] == '[' ? optional_argument : required_argument;
}

static void parser_add(struct parser *parser, const struct pl_option *option, void *settings)
{
	int has_argument = argument_rule(option);
	struct option entry = { option->name, has_argument, NULL, FIRST_LONG_VALUE + parser->bound->len };
	struct bound_option bound = { option, settings };

	if (strcmp(option->name, PL_ANY_OPTION) == 0) {
		parser->loose = (GArray **)((char *)settings + option->offset);
		return;
	}
	g_array_append_val(parser->longs, entry);
	g_array_append_val(parser->bound, bound);
	if (option->letter)
		g_string_append_printf(parser->letters, "%c%.*s", option->letter, has_argument, "::");
}

static const struct pl_option *option_at(const struct parser *parser, guint index)
{
	return g_array_index(parser->bound, struct bound_option, index).option;
}

static bool is_newer(const struct pl_option *option)
{
	return g_strv_contains(newer_options, option->name);
}

/* Makes @prefix a name of the one older option that starts with it, if there is exactly one. */
static void keep_prefix(struct parser *parser, const char *prefix)
{
	struct option entry = { 0 };
	guint matches = 0;

	for (guint i = 0; i < parser->bound->len; i++) {
		if (!is_newer(option_at(parser, i)) && g_str_has_prefix(option_at(parser, i)->name, prefix)) {
			entry = g_array_index(parser->longs, struct option, i);
			matches++;
		}
	}
	entry.name = prefix;
	if (matches == 1)
		g_array_append_val(parser->longs, entry);
}

static void keep_old_prefixes(struct parser *parser)
{
	for (guint i = 0; i < parser->bound->len; i++) {
		const struct pl_option *option = option_at(parser, i);

		for (size_t length = 1; is_newer(option) && length < strlen(option->name); length++)
			keep_prefix(parser, g_string_chunk_insert_len(parser->prefixes, option->name, (gssize)length));
	}
}

static const struct bound_option *parser_find(const struct parser *parser, int value)
{
	for (guint i = 0; value && i < parser->bound->len; i++) {
		const struct bound_option *bound = &g_array_index(parser->bound, struct bound_option, i);

		if (value == FIRST_LONG_VALUE + (int)i || value == bound->option->letter)
			return bound;
	}
	return NULL;
}

static bool fail_option(const struct parser *parser, int result, const char *command, const char *word, GError **error)
{
	const struct bound_option *known = parser_find(parser, optopt);

	if (known && result == ':')
		return pl_fail(error, PL_ERROR_USAGE, "%s needs a value: %s", word, known->option->argument);
	if (known)
		return pl_fail(error, PL_ERROR_USAGE, "--%s takes no value", known->option->name);
	if (optopt)
		return pl_fail(error, PL_ERROR_USAGE, "unknown option '-%c'; 'probelet %s --help' lists the options",
			       optopt, command);

	g_autofree char *name = g_strndup(word, strcspn(word, "="));
	g_auto(pl_nearest) nearest = { .wanted = name };

	for (guint i = 0; i < parser->bound->len; i++) {
		g_autofree char *spelt = g_strconcat("--", option_at(parser, i)->name, NULL);

		pl_nearest_offer(&nearest, spelt);
	}
	return pl_fail(error, PL_ERROR_USAGE,
		       "unknown or ambiguous option '%s'%s\n'probelet %s --help' lists the options", name,
		       pl_nearest_hint(&nearest), command);
}

static void clear_loose_option(void *element)
{
	struct pl_loose_option *option = element;

	g_free(option->name);
	g_free(option->refusal);
}

/* @word is "--NAME" or "--NAME=VALUE". */
static struct pl_loose_option *add_loose_option(const struct parser *parser, const char *word)
{
	const char *equals = strchr(word, '=');
	struct pl_loose_option option = { .name = g_strndup(word + 2, strcspn(word + 2, "=")),
					  .value = equals ? equals + 1 : NULL };
	GArray **list = parser->loose;

	if (!*list) {
		*list = g_array_new(FALSE, FALSE, sizeof(option));
		g_array_set_clear_func(*list, clear_loose_option);
	}
	g_array_append_val(*list, option);
	return &g_array_index(*list, struct pl_loose_option, (*list)->len - 1);
}

static bool is_value(const char *word)
{
	return word && (word[0] != '-' || g_ascii_isdigit(word[1]));
}

/* Whether it is a mistake shows only once the scripts are compiled. */
static void put_off_unknown_option(const struct parser *parser, char **argv)
{
	struct pl_loose_option *option = add_loose_option(parser, argv[optind - 1]);
	g_autoptr(GError) refusal = NULL;

	fail_option(parser, '?', argv[0], argv[optind - 1], &refusal);
	option->refusal = g_strdup(refusal->message);
	if (!option->value && is_value(argv[optind]))
		option->value = argv[optind++];
}

static void remember_abbreviation(const struct parser *parser, const char *word, const struct pl_option *option)
{
	if (parser->loose && g_str_has_prefix(word, "--") && strcspn(word + 2, "=") < strlen(option->name))
		add_loose_option(parser, word)->abbreviates = option->name;
}

bool pl_options_parse(int argc, char **argv, const struct pl_option_group *groups, bool takes_operand,
		      struct pl_arguments *arguments, GError **error)
{
	static const struct pl_option help = {
		"help", 'h', NULL, "", pl_set_flag, offsetof(struct pl_arguments, help)
	};
	g_autoptr(GArray) bound = g_array_new(FALSE, FALSE, sizeof(struct bound_option));
	g_autoptr(GArray) longs = g_array_new(TRUE, FALSE, sizeof(struct option));
	g_autoptr(GString) letters = g_string_new("-:");
	g_autoptr(GStringChunk) prefixes = g_string_chunk_new(64);
	struct parser parser = { bound, longs, letters, prefixes, NULL };

	*arguments = (struct pl_arguments){ 0 };
	parser_add(&parser, &help, arguments);
	for (const struct pl_option_group *group = groups; group->title; group++)
		for (const struct pl_option *option = group->options; option->name; option++)
			parser_add(&parser, option, group->settings);
	keep_old_prefixes(&parser);

	optind = 0;
	for (;;) {
		const char *word = argv[MAX(optind, 1)];
		int result = getopt_long(argc, argv, letters->str, (struct option *)longs->data, NULL);

		if (result == -1)
			break;
		if (result == 1 && (!takes_operand || arguments->operand)) {
			optind--;
			break;
		}
		if (result == 1) {
			arguments->operand = optarg;
			continue;
		}

		const struct bound_option *found = parser_find(&parser, result);

		if (!found && !optopt && parser.loose) {
			put_off_unknown_option(&parser, argv);
			continue;
		}
		if (!found)
			return fail_option(&parser, result, argv[0], argv[optind - 1], error);
		remember_abbreviation(&parser, word, found->option);
		if (!found->option->set((char *)found->settings + found->option->offset, optarg, error)) {
			/* A caret line must stay under its text, and a message may name an option itself. */
			if (error && !strchr((*error)->message, '\n') && !g_str_has_prefix((*error)->message, "--"))
				g_prefix_error(error, "--%s: ", found->option->name);
			return false;
		}
	}
	arguments->rest = argv + optind;
	return true;
}

void pl_options_print_help(const struct pl_command *command, const struct pl_option_group *groups)
{
	printf("usage: probelet %s %s\n\n%s.\n", command->name, command->usage, command->summary);
	for (const struct pl_option_group *group = groups; group->title; group++) {
		printf("\n%s:\n", group->title);
		for (const struct pl_option *option = group->options; option->name; option++) {
			bool is_optional = option->argument && *option->argument == '[';
			int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");

			width += printf("--%s%s%s", option->name, is_optional ? "" : " ", option->argument ?: "");
			printf("%*s%s\n", MAX(HELP_COLUMN - width, 1), "", option->help);
		}
	}
}
