/*
 * An output file that appears whole or not at all. It has no name until it is published, so a killed writer leaves
 * nothing behind. No symbolic link that another user could have planted is followed, anywhere in the path.
 * "-" is standard output. That, a device or a FIFO is written in place.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/* Of a file with traced data. */
#define PL_PRIVATE_MODE 0600

/* What becomes of a file that already has the name. */
enum pl_existing {
	PL_EXISTING_REFUSE, /* an error that suggests -f */
	PL_EXISTING_REPLACE,
	PL_EXISTING_KEEP_OLD, /* as NAME.old */
};

struct pl_outfile {
	struct pl_buffer out;
	char *path;
	bool in_place; /* not a regular file of ours: it may not seek */
	/* Private. */
	enum pl_existing existing;
	int directory;
	char *name;
	char *temporary;
	bool published;
};

/* Finds out now whether @path can be written, and changes nothing that is there. */
struct pl_outfile *pl_outfile_open(const char *path, mode_t mode, enum pl_existing existing, GError **error);
/* Flushes, and gives the file its name. Live output calls this when the run starts, goes on, and calls it again. */
bool pl_outfile_publish(struct pl_outfile *file, GError **error);
/* Removes the last component of @path from the directory that holds @file, if it is there. */
void pl_outfile_remove_beside(const struct pl_outfile *file, const char *path);
/* Discards a file that was not published. */
void pl_outfile_free(struct pl_outfile *file);

typedef struct pl_outfile pl_outfile;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_outfile, pl_outfile_free)

/*
 * Walks @path with the same care, through the last component too. Returns an O_PATH descriptor of the directory that
 * holds it, or would, and its @name there; -1 on failure.
 */
int pl_open_parent(const char *path, char **name, GError **error);

/* Opens the directory @path with the same care, and first makes what is missing of it. An O_PATH descriptor, or -1. */
int pl_open_directory(const char *path, mode_t mode, GError **error);

/* Gives the file @fd, which O_TMPFILE made, its @name in @directory. Returns as linkat() does. */
int pl_link_unnamed(int fd, int directory, const char *name);

/* Whether writing @output would replace the regular file @input. For either, "-" is the standard stream. */
bool pl_is_same_file(const char *input, const char *output);
/* The same as an error, which calls the input @what. */
bool pl_check_not_input(const char *input, const char *output, const char *what, GError **error);
