/* Reads the value of a comparison as the number that its left side calls for. */
#pragma once

#include "filter/names.h"

/* A negative number comes as its two's complement. */
bool pl_literal_number(const struct pl_expr *expr, const struct pl_meaning *meaning, u64 *number, GError **error);
