/* Resolves all of a script's probes: lists of names, and probes that may be missing. */
#pragma once

#include "object/script.h"
#include "probe/env.h"

bool pl_probes_resolve(struct pl_probe_env *env, struct pl_script *script, GError **error);
/* Once the script is loaded, for which libbpf needs them all. */
void pl_probes_drop_absent(struct pl_script *script);
/* Tells the user that the run goes on without an optional probe. */
void pl_probe_note_absent(struct pl_notes *notes, const struct pl_probe *probe, const GError *why);
