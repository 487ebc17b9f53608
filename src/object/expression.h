/* What can be told from the text of a macro's arguments. */
#pragma once

#include "base/types.h"

/* Splits at the commas that are in no brackets and no quotes. */
GStrv pl_expressions_split(const char *text);
/* "fd" for args->fd, "comm" for current_comm(), and "value" for a - b. The caller frees it. */
char *pl_expression_name(const char *expression);
/* Whether its value is the result of arithmetic, and so need not have its operands' unit. */
bool pl_expression_is_computed(const char *expression);
