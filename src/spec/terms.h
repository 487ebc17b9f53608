/* The /TERM,.../ part of an event: perf's options, and what is left for a PMU or a script. */
#pragma once

#include "spec/event.h"
#include "spec/scan.h"

/* The cursor is just past the opening '/'. What is allowed depends on @spec's kind. */
bool pl_terms_parse(struct pl_scan *scanner, struct pl_event_spec *spec);
/* Appends nothing when @spec has no terms. */
void pl_terms_print(GString *out, const struct pl_event_spec *spec);

void pl_term_free(void *term);
