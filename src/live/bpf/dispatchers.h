/* The two programs that run all system call sites of a session: one at each call's entry, and one at its exit. */
#pragma once

#include "link/wrapper.h"
#include "bpf/program.h"

struct pl_scripts;

struct pl_dispatcher {
	/* From its generation until it is loaded. There is no code when no site needs it. */
	struct pl_wrapped *code;
	struct pl_program description;
	int program, link;
};

bool pl_dispatchers_generate(struct pl_scripts *scripts, GError **error);
bool pl_dispatchers_load(struct pl_scripts *scripts, GError **error);
bool pl_dispatchers_attach(struct pl_scripts *scripts, GError **error);
void pl_dispatcher_clear(struct pl_dispatcher *dispatcher);
