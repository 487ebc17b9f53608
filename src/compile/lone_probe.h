/*
 * Starting clang is most of the cost of a one-liner, and the preprocessor's pass is one of two starts. For a script
 * that is one probe and nothing else, what that pass would find can be read from the text itself.
 */
#pragma once

#include "compile/dependencies.h"

/*
 * @written is a script without directives or comments, as it was written. Returns what it depends on, or NULL unless it
 * is a lone probe. The answer may lack something that a macro brings in, and then the script fails to compile with it.
 */
struct pl_dependencies *pl_lone_probe_dependencies(const struct pl_dependencies *written);
/* Whether it is sure to need the kernel's types. */
bool pl_lone_probe_reads_kernel(const struct pl_dependencies *dependencies);
