/* Reads ~/.perfconfig, which has the syntax of git's configuration files. */
#pragma once

#include "base/error.h"

/* The values of one section by key; empty when there is no file. $PERF_CONFIG names another file, as it does for perf.
 */
GHashTable *pl_perfconfig_read(const char *section, struct pl_notes *notes);
