/* The probe macros of a preprocessed script, found by the PL__MARK() that each leaves. */
#pragma once

#include "compile/dependencies.h"

struct pl_written_probe {
	char *function;
	char *kind; /* as in its section; of a timed probe, that of the entry */
	char *target;
	u32 declared; /* parameters */
	bool is_timed;
	bool is_optional;
	GPtrArray *members; /* const char *, each once: what follows "args->" from here to the next probe */
};

/* An array of struct pl_written_probe *, which borrows from @dependencies. */
GPtrArray *pl_written_probes(const struct pl_dependencies *dependencies);
bool pl_written_probe_uses(const struct pl_written_probe *probe, const char *member);
