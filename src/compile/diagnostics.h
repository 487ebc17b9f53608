/* Makes clang's messages about a script fit to show. */
#pragma once

#include "base/types.h"

/* Leaves out repeats and what only concerns the inside of probelet's headers, and adds the fix for common errors. */
char *pl_diagnostics_tidy(GBytes *output);
/* Whether the tidied text has a mistake that gives wrong values, although this clang only warns of it. */
bool pl_diagnostics_refuse(const char *tidied);
