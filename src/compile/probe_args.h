/*
 * What a probe's args has. The macros ask for that with PL__ANSWER(), and this defines the answers: the struct's
 * members, how many arguments the probe must fetch, and which of them a timed probe must keep until the return.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "compile/written_probes.h"

struct btf;
struct pl_program_reader;

/* Starts with the first three set, and the rest zeroed. */
struct pl_args_writer {
	GString *prelude;
	struct pl_dependencies *dependencies; /* gains the kernel's types that the members name */
	pid_t pid;			      /* as in struct pl_compile_options */
	struct pl_program_reader *programs;   /* not NULL once a user probe names a variable */
	struct btf *kernel_btf;		      /* not NULL once those are needed */
};

/* For any kind of probe but a TRACEPOINT. */
bool pl_args_define(struct pl_args_writer *writer, const struct pl_written_probe *probe, GError **error);
void pl_args_writer_clear(struct pl_args_writer *writer);

typedef struct pl_args_writer pl_args_writer;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pl_args_writer, pl_args_writer_clear)
