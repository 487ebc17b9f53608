/* probelet data convert: perf's spelling of "probelet convert". */
#include "cli/command.h"

static bool run(int argc, char **argv, struct pl_notes *notes, int *status, GError **error)
{
	if (argc > 1 && !strcmp(argv[1], "convert"))
		return pl_command_convert.run(argc - 1, argv + 1, notes, status, error);
	if (argc == 2 && (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h")))
		return pl_command_convert.run(argc, argv, notes, status, error);
	return pl_fail(error, PL_ERROR_USAGE, "'data' has one subcommand: probelet data convert %s",
		       pl_command_convert.usage);
}

const struct pl_command pl_command_data = {
	.name = "data",
	.usage = "convert [OPTION...]",
	.summary = "'data convert' is perf's name for convert",
	.run = run,
};
