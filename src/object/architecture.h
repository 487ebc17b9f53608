/*
 * BPF code is the same everywhere, but the places of registers, some constants and a script's own #ifdefs are not.
 * So an object is refused if <probelet.h> marked it as the other architecture's, or if it reads that one's registers.
 */
#pragma once

#include "object/script.h"

bool pl_script_check_architecture(const struct pl_script *script, GError **error);
