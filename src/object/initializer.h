/* Gives a typed value the contents that a user has written: 7, true, some text, [80, 443] or {pid=1, comm="sh"}. */
#pragma once

#include "model/value.h"

/* Writes to @value's bytes. What a list or a struct leaves out becomes zero. Messages call the value @name. */
bool pl_value_set(const struct pl_value *value, const char *name, const char *text, GError **error);

/* As a script writes it. */
const char *pl_type_written_name(const struct pl_type *type);
