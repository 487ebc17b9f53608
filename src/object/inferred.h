/* The declarations that stand inside functions, such as show()'s. Their names come from the text of the call. */
#pragma once

#include "object/script.h"

/* Turns them into the declarations of named events and aggregates, and gives each aggregate its unit. */
bool pl_inferred_declarations_settle(struct pl_script *script, GError **error);
/* @type, the struct of such a @declaration, with the names that it has for the members. */
const struct pl_type *pl_inferred_name_members(struct pl_types *types, const struct pl_type *type,
					       const struct pl_declaration *declaration);
