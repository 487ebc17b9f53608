/*
 * All the system call sites of a run become one entry and one exit program. A table of bytes says which sites want
 * which calls, so a call that nobody probes leaves before the first helper.
 */
#pragma once

#include "link/link.h"

/* Fills @linked's entry. The sites run in the order of @inputs at entry, and in reverse at exit, so that they nest. */
bool pl_link_dispatcher(struct pl_linked *linked, const GArray *inputs, GError **error);
