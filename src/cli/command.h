/* What the commands share. The file cmd_NAME.c defines pl_command_NAME, and the build lists it. */
#pragma once

#include "base/error.h"
#include "commands.h"

struct pl_command {
	const char *name;
	const char *usage; /* what follows the name */
	const char *summary;
	/* Returns the exit status, which is ignored when it sets @error. argv[0] is the command's name. */
	int (*run)(int argc, char **argv, struct pl_notes *notes, GError **error);
};

#define PL_DECLARE_COMMAND(name) extern const struct pl_command pl_command_##name;
PL_COMMANDS(PL_DECLARE_COMMAND)
