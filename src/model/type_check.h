/* Checks types that come from outside, children first, so that walking and reading them is safe and quick. */
#pragma once

#include "model/type.h"

/* Remembers the types that have passed. */
GHashTable *pl_type_checker_new(void);
/* The types that @type refers to must have passed. */
bool pl_type_check(GHashTable *checker, const struct pl_type *type, GError **error);
