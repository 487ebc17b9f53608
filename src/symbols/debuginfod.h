/*
 * Fetches files by their build ids from the servers in DEBUGINFOD_URLS. libdebuginfod does that, and keeps the cache.
 * It is loaded only when that variable is set, because the libraries that it needs take longer to load than probelet
 * does.
 */
#pragma once

#include "base/error.h"
#include "symbols/build_id.h"

enum pl_debuginfod_file {
	PL_DEBUGINFOD_DEBUG_FILE,
	PL_DEBUGINFOD_PROGRAM,
};

/* False when no server is set, and with a note when one is but cannot be used. */
bool pl_debuginfod_is_wanted(struct pl_notes *notes);
/* The path of the cached copy, which the caller frees; or NULL. */
char *pl_debuginfod_fetch(enum pl_debuginfod_file file, const struct pl_build_id *id);
