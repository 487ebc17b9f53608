/* Applies a script's "as:" terms, which give display hints to the data of a program that was written without them. */
#pragma once

#include "instance/instance.h"

/*
 * @type with the hints of the terms whose path is @root or starts with it. With "", those are the terms that start with
 * one of its members. Each term that fits is added to @instance->used_hints.
 */
const struct pl_type *pl_hint_terms_apply(struct pl_instance *instance, const char *root, const struct pl_type *type,
					  GError **error);
/* Whether a term's path starts with the map or the variable @name. */
bool pl_hint_terms_name(const struct pl_instance *instance, const char *name);
/* Fails for a term that has fitted nothing. */
bool pl_hint_terms_check(const struct pl_instance *instance, GError **error);
/* The hints' names, for a message. The caller frees it. */
char *pl_hint_terms_list(void);
