/* Makes clang's messages about a script fit to show. */
#pragma once

#include "base/types.h"

/* Leaves out repeats and what only concerns the inside of probelet's headers, and adds the fix for common errors. */
char *pl_diagnostics_tidy(GBytes *output);
