/*
 * Where a script's path ends. '/' separates both directories and terms, and ',' both events and parts of a file's name,
 * so this is decided by what follows each ".c", ".o" or ".obj", and never by looking at the disk.
 */
#pragma once

#include "base/types.h"

#define PL_UNNAMED_SCRIPT "script"

/* These go by the suffix, in either case. */
bool pl_has_script_suffix(const char *name);
bool pl_script_is_source(const char *name);
bool pl_script_is_object(const char *name);
/* Whether @name is the script itself: C text, which is neither a path nor one of perf's events. */
bool pl_script_is_text(const char *name);
/* "-", or one of the paths that a shell gives to a pipe. */
bool pl_script_is_stream(const char *name);
/* What messages and events call the script: its @name, or for those two PL_UNNAMED_SCRIPT. */
const char *pl_script_title(const char *name);
/* Whether the binary carries a script called @name. */
bool pl_script_is_builtin(const char *name);
/* The length of the path that @text starts with, or 0. With @in_list, a ',' or '}' may end the script. */
size_t pl_script_path_length(const char *text, bool in_list);
