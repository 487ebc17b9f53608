/* Tracepoints whose records a program copies into probelet's rings. */
#pragma once

#include "probe/probe.h"

/* Attaches to the tracepoint that a site's ->tracepoint names. */
extern const struct pl_attach_method pl_attach_tracepoint;
bool pl_tracepoint_attach(struct pl_probe_env *env, struct pl_attachment *attachment, GError **error);

/*
 * Adds a site that records its hits for each tracepoint that the two patterns match. With @is_tail_called, filters in C
 * will run in the site's place, and lead to it.
 */
bool pl_tracepoint_add_recorded(struct pl_probe_env *env, struct pl_probe *probe, const char *system, const char *name,
				bool is_tail_called, GError **error);
