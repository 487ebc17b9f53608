/* Fills TRACEPOINT()'s struct, as the script was compiled with it, from the record that the running kernel makes. */
#pragma once

#include "probe/probe.h"

/* Sets @site's fetch. Fails when the script uses a field that this kernel lacks, or has in a form that does not fit. */
bool pl_tracepoint_fields_bind(struct pl_site *site, struct pl_types *types, const char *system, const char *name,
			       const char *format, GError **error);
/* After that: whether the script reads a field whose name @matches. */
bool pl_tracepoint_fields_use(const struct pl_site *site, bool (*matches)(const char *field));
