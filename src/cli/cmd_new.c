/* probelet new: prints a built-in script, as the start of one's own. */
#include <stdio.h>

#include "cli/options.h"
#include "compile/toolbox.h"

static void print_help(const struct pl_option_group *groups)
{
	g_autoptr(GArray) scripts = pl_builtin_list();

	pl_options_print_help(&pl_command_new, groups);
	printf("\nScripts:\n");
	for (guint i = 0; i < scripts->len; i++) {
		const struct pl_builtin *script = &g_array_index(scripts, struct pl_builtin, i);

		printf("  %-15s %s\n", script->name, script->summary);
	}
}

static bool run_new(int argc, char **argv, struct pl_notes *notes, int *status, GError **error)
{
	const struct pl_option_group groups[] = { { 0 } };
	struct pl_arguments arguments;

	if (!pl_options_parse(argc, argv, groups, true, &arguments, error))
		return false;
	if (arguments.help) {
		print_help(groups);
		return true;
	}
	if (!arguments.operand || *arguments.rest)
		return pl_fail(error, PL_ERROR_USAGE,
			       "name one built-in script, as in 'probelet new writes >mine.c'\n"
			       "'probelet new --help' lists them");

	const char *source = pl_builtin_source(arguments.operand, error);

	if (!source)
		return false;
	if (fputs(source, stdout) == EOF || fflush(stdout))
		return pl_fail_errno(error, errno, "cannot write the script");
	return true;
}

const struct pl_command pl_command_new = { "new", "NAME", "Print a built-in script, to edit as one's own", run_new };
