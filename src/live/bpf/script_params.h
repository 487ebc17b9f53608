/* Gives scripts the values of the command line: each --param NAME=VALUE, and each --NAME VALUE. */
#pragma once

#include "instance/instance.h"
#include "live/config.h"

/* A script's own terms win over an option, which goes to every script that has the name. */
bool pl_script_params_set(const struct pl_instance *instance, const struct pl_live_config *config, GError **error);
/* Fails for a parameter that none of @instances has. */
bool pl_script_params_check(const GPtrArray *instances, const struct pl_live_config *config, struct pl_notes *notes,
			    GError **error);
