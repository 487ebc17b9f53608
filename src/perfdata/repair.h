/* Finishes a recording that was cut or damaged. */
#pragma once

#include "base/error.h"

/* Replaces @path atomically with a copy of its whole records, and keeps it as PATH.old. A sound file is left alone. */
bool pl_perfdata_repair(const char *path, struct pl_notes *notes, GError **error);
