/* The members of args in a user probe that are the program's own variables, by its debug information. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "compile/program_types.h"
#include "compile/written_probes.h"

/* The programs that a script's probes name. */
struct pl_program_reader;

/* Files are found as the process @pid would, unless that is 0. */
struct pl_program_reader *pl_program_reader_new(GString *prelude, struct pl_dependencies *dependencies, pid_t pid);
/* After the last probe: completes the prelude. */
void pl_program_reader_finish(struct pl_program_reader *reader);
void pl_program_reader_free(struct pl_program_reader *reader);
/* The names of the files that it has looked for. The caller frees the list. */
GList *pl_program_reader_files(const struct pl_program_reader *reader);
/* Changes when that file does. The caller frees it. */
char *pl_program_file_state(const char *name, pid_t pid);

/* Some members of args, from one of its words on. */
struct pl_program_members {
	GString *fields;
	GString *tag; /* the function's: see PL_VARIABLES_TAG */
	u32 next_word;
};

struct pl_program_members pl_program_members_new(void);
void pl_program_members_clear(struct pl_program_members *members);

typedef struct pl_program_members pl_program_members;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pl_program_members, pl_program_members_clear)

/*
 * Adds the variables called @names, for the probe function @function. The name "result" is a return's result. Fails
 * with PL_ERROR_UNSUPPORTED where the probe's file, its place or their debug information are not to be had.
 */
bool pl_program_members_add(struct pl_program_reader *reader, const struct pl_written_probe *probe,
			    const char *function, const GPtrArray *names, bool at_return,
			    struct pl_program_members *members, GError **error);
