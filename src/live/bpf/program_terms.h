/* Applies a script's "prog:" terms, in their order, so that a later one wins. */
#pragma once

#include "object/script.h"
#include "spec/event.h"

/* Before the probes are resolved. @spec must outlive @script. */
bool pl_program_terms_apply(struct pl_script *script, const struct pl_event_spec *spec, GError **error);
