/* The terms that only a script takes: "map:" for its maps, "prog:" for its programs, and "as:" for display hints. */
#pragma once

#include "spec/event.h"
#include "spec/scan.h"

bool pl_script_term_is_next(const struct pl_scan *scanner);
/* Adds the term at the cursor to @spec. */
bool pl_script_term_parse(struct pl_scan *scanner, struct pl_event_spec *spec);
/* Appends each with a comma after it. */
void pl_script_terms_print(GString *out, const struct pl_event_spec *spec);

void pl_map_term_free(void *map_term);
void pl_program_term_free(void *program_term);
