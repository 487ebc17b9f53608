/*
 * Probe kinds. A kind claims a script's programs by their section, and resolves each to sites (probe/site.h). A site
 * says how its arguments are fetched, and names the method that attaches it (probe/attachment.h). The target check,
 * emit() and the rest are the linker's (link/link.h).
 *
 * The build lists every file NAME.c in this directory or below that defines pl_probe_NAME.
 */
#pragma once

#include "probe/attachment.h"

struct pl_probe_ops {
	/* No two kinds claim the same probe. */
	bool (*claims)(const struct pl_probe *probe);
	/*
	 * Adds sites with pl_site_add(), or fails. Only a name of a list may end with none (probe/lists.h). Nothing is
	 * loaded or attached yet.
	 */
	bool (*resolve)(struct pl_probe_env *env, struct pl_probe *probe, GError **error);
};
