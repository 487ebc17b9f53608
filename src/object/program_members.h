/*
 * Finds the members of a traced program's structs again, in the build that the run meets, and moves the script's
 * accesses to where they are now. libbpf does the same for the kernel's structs, and never sees these.
 */
#pragma once

#include <linux/bpf.h>

#include "object/script.h"
#include "values/variable.h"

/* Whether @relocation, of code in @section, is about such a struct. If so, the script keeps it. */
bool pl_program_members_take(struct pl_script *script, const char *section, const struct bpf_core_relo *relocation);

/*
 * Before the script is loaded: settles the structs that were found through the probe function @function, which has
 * @variables at one of its places. A failure names the member.
 */
bool pl_program_members_settle(struct pl_script *script, const char *function, struct pl_source_types *types,
			       const GArray *variables, GError **error);
