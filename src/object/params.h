/* A script's parameters: its PARAMs, and any other global variable, which a libbpf program's loader would set. */
#pragma once

#include "model/value.h"
#include "object/script.h"

/* The present value of the parameter @name, with its type in @types. An unknown name is a usage error. */
bool pl_param_get(const struct pl_script *script, struct pl_types *types, const char *name, struct pl_value *value,
		  GError **error);
bool pl_param_exists(const struct pl_script *script, const char *name);
/* The error for a @name that does not exist. */
bool pl_param_fail_unknown(const struct pl_script *script, const char *name, GError **error);
/* A list of const char *, in the order of declaration. */
GPtrArray *pl_params_list(const struct pl_script *script);
/* Lines for a user: names, types, defaults and help. */
char *pl_params_describe(const struct pl_script *script);
/* Replaces each "$name" in the probes' targets by that string parameter. */
bool pl_params_expand_targets(struct pl_script *script, GError **error);
