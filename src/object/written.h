/* Which maps and variables a script's code writes to. The others are only its input. This errs towards "writes". */
#pragma once

#include "object/functions.h"

/* A set of symbols. */
GHashTable *pl_written_symbols(const struct pl_object *object, const GPtrArray *functions);
