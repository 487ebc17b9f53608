/* The files that make up running programs: their executables and libraries. */
#pragma once

#include "symbols/binary.h"

struct pl_program_files {
	GPtrArray *binaries; /* each once; within a program, in the order in which the loader searches them */
	u32 traits;	     /* of all together: see symbols/traits.h */
	char *missing;	     /* the name of a file that could not be read, or NULL. With one, it may have any trait */
	GHashTable *seen;    /* private */
};

struct pl_program_files *pl_program_files_new(void);
void pl_program_files_free(struct pl_program_files *files);

/* Adds something of which nothing is known. */
void pl_program_files_add_missing(struct pl_program_files *files, const char *name);
/* Adds what process @pid has mapped. */
void pl_program_files_add_process(struct pl_program_files *files, pid_t pid);
/* Adds @binary, and the libraries that the loader would give it when started from this process's environment. */
void pl_program_files_add_binary(struct pl_program_files *files, const struct pl_binary *binary);
/* The same for a command's name or path. A script counts as missing. */
void pl_program_files_add_command(struct pl_program_files *files, const char *name);

/* The file whose function @name the programs call. One that replaces the C library's comes first. May be NULL. */
struct pl_binary *pl_program_files_exporter(const struct pl_program_files *files, const char *name);
/* The first file that has one of @traits, or NULL. */
struct pl_binary *pl_program_files_with(const struct pl_program_files *files, u32 traits);

typedef struct pl_program_files pl_program_files;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_program_files, pl_program_files_free)
