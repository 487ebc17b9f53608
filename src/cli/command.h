/* What the commands share. The file cmd_NAME.c defines pl_command_NAME, and the build lists it. */
#pragma once

#include "base/error.h"
#include "commands.h"

struct pl_command {
	const char *name;
	const char *usage; /* what follows the name */
	const char *summary;
	/*
	 * argv[0] is the command's name. On failure it sets @error and returns false, and the error's code decides the
	 * exit status. On success the exit status is *@status, which starts as 0: a command sets it to pass on that of
	 * a traced command, or a verdict.
	 */
	bool (*run)(int argc, char **argv, struct pl_notes *notes, int *status, GError **error);
};

#define PL_DECLARE_COMMAND(name) extern const struct pl_command pl_command_##name;
PL_COMMANDS(PL_DECLARE_COMMAND)
