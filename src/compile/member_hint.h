/* Suggests the member that a misspelt one meant, which clang did by itself before version 21. */
#pragma once

#include "base/error.h"

/* Whether a compile error names a missing member, and suggests none. */
bool pl_member_hint_is_wanted(const GError *error);
/* Adds the suggestions to its message. @preprocessed is the script, with all that it includes. */
void pl_member_hint_add(GError *error, GBytes *preprocessed);
