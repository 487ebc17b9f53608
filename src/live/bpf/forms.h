/* Loads a linked program in the first of its forms that the kernel takes. */
#pragma once

#include "link/link.h"

/* As pl_program_load(). The maps are @linked's, whatever @program says. */
int pl_linked_load(const struct pl_linked *linked, const struct pl_program *program, GError **error);
