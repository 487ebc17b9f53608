/* Copies a script's code with its calls replaced: those of <probelet.h>, and helpers that probelet stands in for. */
#pragma once

#include "link/link.h"
#include "link/linker.h"

/*
 * The body of @site's probe, which @caller's linker owns. It expects the real context in r6, beside its arguments.
 * NULL when the script calls what it may not. Of the site's @counters, it makes those that the body needs.
 */
const struct pl_asm *pl_rewrite_body(const struct pl_caller *caller, const struct pl_site *site,
				     struct pl_site_counters *counters, GError **error);
