/*
 * The structs that probelet fills for a body, such as a tracepoint's arguments. Their accesses are compiled with CO-RE
 * only to record which fields are used: no kernel has these types.
 */
#pragma once

#include "object/script.h"

/* Takes those relocations out of the object, and adds their fields to @script->used_fields. */
void pl_context_structs_take_relocations(struct pl_script *script);
