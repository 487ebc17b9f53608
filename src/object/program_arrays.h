/* The arrays of a script's tail calls. Once the script is loaded they hold placeholders, which these steps replace. */
#pragma once

#include "object/script.h"

/*
 * Before its probes are loaded: notes which probe each slot names, and puts an empty array behind the same descriptors.
 * An array takes only programs that are like its first in type, attach type and target, and no placeholder is.
 */
bool pl_script_renew_program_arrays(struct pl_script *script, GError **error);

/* Gives the descriptor of the loaded program that a tail call to @probe runs, or -1 when it has none. */
typedef int (*pl_probe_program_fn)(const struct pl_probe *probe, const void *data);
/* Once its probes are loaded: puts their programs in those slots. */
bool pl_script_link_tail_calls(const struct pl_script *script, pl_probe_program_fn program_of, const void *data,
			       GError **error);
