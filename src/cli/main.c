/* Picks the command, and turns its error into a message and an exit status. */
#include <stdio.h>

#include "base/nearest.h"
#include "cli/command.h"

#define COMMAND_ADDRESS(name) &pl_command_##name,
static const struct pl_command *const commands[] = { PL_COMMANDS(COMMAND_ADDRESS) NULL };

/* Messages quote file names and traced text, which must not drive the terminal. */
static void say(void *data, const char *text)
{
	g_autoptr(GString) message = g_string_new("probelet: ");

	while (*text) {
		gunichar character = g_utf8_get_char_validated(text, -1);

		if (character == '\n') {
			g_string_append(message, "\n          ");
			text++;
		} else if ((gint32)character < 0 || (g_unichar_iscntrl(character) && character != '\t')) {
			g_string_append_printf(message, "\\x%02x", (u8)*text++);
		} else {
			g_string_append_unichar(message, character);
			text = g_utf8_next_char(text);
		}
	}
	fprintf(stderr, "%s\n", message->str);
}

static void print_usage(FILE *stream)
{
	fprintf(stream, "usage: probelet COMMAND [OPTION...]\n\n");
	for (const struct pl_command *const *command = commands; *command; command++)
		fprintf(stream, "  %-9s %s\n", (*command)->name, (*command)->summary);
	fprintf(stream, "\n'probelet COMMAND --help' lists a command's options.\n");
}

static bool run_command(int argc, char **argv, struct pl_notes *notes, int *status, GError **error)
{
	g_auto(pl_nearest) nearest = { .wanted = argv[0] };

	for (const struct pl_command *const *command = commands; *command; command++) {
		if (!strcmp((*command)->name, argv[0]))
			return (*command)->run(argc, argv, notes, status, error);
		pl_nearest_offer(&nearest, (*command)->name);
	}
	return pl_fail(error, PL_ERROR_USAGE, "unknown command '%s'%s\n'probelet --help' lists the commands", argv[0],
		       pl_nearest_hint(&nearest));
}

int main(int argc, char **argv)
{
	struct pl_notes notes = { .say = say };
	g_autoptr(GError) error = NULL;

	if (argc < 2) {
		print_usage(stderr);
		return 2;
	}
	if (argc == 3 && !strcmp(argv[1], "help")) {
		argv[1] = argv[2];
		argv[2] = "--help";
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		print_usage(stdout);
		return 0;
	}
	if (!strcmp(argv[1], "--version")) {
		puts("probelet " PL_VERSION);
		return 0;
	}

	int status = 0;
	bool succeeded = run_command(argc - 1, argv + 1, &notes, &status, &error);

	pl_notes_clear(&notes);
	if (succeeded)
		return status;
	if (g_error_matches(error, PL_ERROR, PL_ERROR_CLOSED_PIPE))
		return 0;
	say(NULL, error->message);
	return g_error_matches(error, PL_ERROR, PL_ERROR_USAGE) ? 2 : 1;
}
