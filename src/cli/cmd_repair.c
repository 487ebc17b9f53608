#include "cli/options.h"
#include "perfdata/repair.h"

static bool run(int argc, char **argv, struct pl_notes *notes, int *status, GError **error)
{
	const struct pl_option_group groups[] = { {} };
	struct pl_arguments arguments;

	if (!pl_options_parse(argc, argv, groups, true, &arguments, error))
		return false;
	if (arguments.help) {
		pl_options_print_help(&pl_command_repair, groups);
		return true;
	}

	const char *path = arguments.operand ?: arguments.rest[0];

	if (!path || arguments.rest[!arguments.operand])
		return pl_fail(error, PL_ERROR_USAGE, "repair takes one file: probelet repair FILE");
	return pl_perfdata_repair(path, notes, error);
}

const struct pl_command pl_command_repair = {
	.name = "repair",
	.usage = "FILE",
	.summary = "Finish a recording that was cut, and keep the original as FILE.old",
	.run = run,
};
