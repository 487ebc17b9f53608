/*
 * The names in <probelet/names.h> are newer than the first release, whose scripts may have a show() or an args of their
 * own. So a script gets only those that it uses, and does not declare. One that it has made a macro of never shows.
 */
#pragma once

#include "compile/dependencies.h"

/* Adds those to the set of strings @names. Returns whether the script now preprocesses to something else. */
bool pl_optional_names_find(GHashTable *names, const struct pl_dependencies *dependencies);
/* Appends the lines that define just @names. */
void pl_optional_names_define(GHashTable *names, GString *prelude);
/* Whether "args" is among @names. */
bool pl_optional_names_have_args(GHashTable *names);
