/* Generates the function that runs the plan of the place that was hit, and sends its record. */
#pragma once

#include "link/linker.h"

/* (the context) -> 0, or 1 if a read failed and nothing was sent. */
const struct pl_asm *pl_send_captured(const struct pl_caller *caller, const struct pl_site *site);
