/* Gives scripts the values of the command line. @params is each --param as "NAME=VALUE", and may be NULL. */
#pragma once

#include "instance/instance.h"

/* A script's own terms win over --param, which goes to every script that has the name. */
bool pl_script_params_set(const struct pl_instance *instance, const GPtrArray *params, GError **error);
/* Fails for a --param that none of @instances has. */
bool pl_script_params_check(const GPtrArray *instances, const GPtrArray *params, GError **error);
