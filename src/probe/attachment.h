/*
 * An attachment owns what one loaded program holds in the kernel: clearing it detaches the program. An attach method
 * is the set of operations that a live run applies to it. The run treats all methods alike, so a new way to run a
 * program is a new method and nothing else.
 */
#pragma once

#include "probe/env.h"
#include "probe/site.h"

struct pl_attachment {
	const struct pl_site *site; /* of a dispatcher: the first of its sites */
	int program_fd;		    /* -1 while the program is not loaded */
	GArray *fds;		    /* int: links, perf events and timers */
	int wake_fd;		    /* one of @fds, which wakes the reader when it is readable; or -1 */
	void *state;		    /* the method's own */
	GDestroyNotify free_state;
};

/* Hits that never reached a site's body. */
struct pl_misses {
	u64 skipped;	/* that CPU was busy with another tracing program */
	u64 crowded;	/* too many calls were in progress at once */
	u64 unreadable; /* an argument could not be read */
};

/* Every operation is optional. They are called in this order. */
struct pl_attach_method {
	/*
	 * Only for system calls: all sites of this method are linked into one program, which picks among them by the
	 * call's number. Messages call that program by this name.
	 */
	const char *dispatcher;
	/* Hands the program to whoever else needs it. Such a program is loaded even by a run that ends at once. */
	void (*loaded)(const struct pl_attachment *attachment);
	/* The program does nothing until the run starts. Give each descriptor to pl_attachment_keep(). */
	bool (*attach)(struct pl_probe_env *env, struct pl_attachment *attachment, GError **error);
	/* Just before the run is on. */
	void (*start)(struct pl_probe_env *env, struct pl_attachment *attachment);
	/* Whenever the reader wakes, for any reason, while the run is on. */
	void (*poll)(struct pl_probe_env *env, struct pl_attachment *attachment);
	/* When the run has ended, and before the maps are read. */
	void (*stop)(struct pl_probe_env *env, struct pl_attachment *attachment);
	/* At any time after attach: the hits that the kernel has dropped, beyond the program's recursion misses. */
	struct pl_misses (*missed)(const struct pl_attachment *attachment);
};

/* For a program that only a tail call runs. */
extern const struct pl_attach_method pl_attach_nowhere;

void pl_attachment_init(struct pl_attachment *attachment, const struct pl_site *site);
void pl_attachment_clear(struct pl_attachment *attachment);
/* Takes @fd. Returns false if it is negative, which lets a caller pass a result on. */
bool pl_attachment_keep(struct pl_attachment *attachment, int fd);
/* Runs the program once, in this thread. */
void pl_attachment_run(const struct pl_attachment *attachment, struct pl_notes *notes);
