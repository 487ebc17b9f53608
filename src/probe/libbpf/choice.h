/*
 * Does what a libbpf program's loader would: chooses which of the file's programs run on this kernel. Every program
 * that is left out, other than by a term, is named in a note.
 */
#pragma once

#include "object/script.h"
#include "probe/env.h"

/* Resolves the probes that have libbpf's sections, and marks those that it leaves out as absent. */
bool pl_libbpf_probes_resolve(struct pl_probe_env *env, struct pl_script *script, GError **error);
/* For one whose place the kernel has refused. */
void pl_libbpf_note_lacking(struct pl_notes *notes, const struct pl_probe *probe, const GError *why);
