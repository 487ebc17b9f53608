/* The one place where a program is handed to the kernel. */
#pragma once

#include "bpf/asm.h"

/* Of probelet's own programs, and of a script that names none. */
#define PL_OWN_LICENCE "Dual MIT/GPL"

/* What the kernel must know of a program's hook to verify it. */
struct pl_program_attr {
	enum bpf_prog_type type;
	enum bpf_attach_type attach_type;
	u32 attach_btf_id;
	int attach_btf_fd; /* a module's BTF, or 0 */
	u32 flags;
};

/* An array of one value that only one program uses. The loader creates it; the code refers to &@fd. */
struct pl_private_map {
	const char *name;
	const char *purpose; /* for a message: "a probe's scratch memory" */
	u32 size;
	void *contents; /* NULL for zeroes */
	int fd;
};

struct pl_program {
	const char *name; /* for messages */
	const char *licence;
	struct pl_program_attr attr;
	const GPtrArray *maps;	  /* struct pl_private_map; may be NULL */
	bool verbose;		  /* a rejection then comes with the verifier's own log */
	struct pl_notes *listing; /* if not NULL, it gets the program's instructions before the kernel does */
};

struct pl_private_map *pl_private_map_new(const char *name, const char *purpose);
void pl_private_map_free(struct pl_private_map *map);

/*
 * Assembles @entry with all that it calls, and loads it. Returns the descriptor, or -1. To explain a refusal takes
 * another pass of the verifier, which a NULL @error saves.
 */
int pl_program_load(const struct pl_program *program, const struct pl_asm *entry, GError **error);
/*
 * For a small program whose refusal is an answer, and needs no explanation. With a NULL @entry, the program only
 * returns 0. Returns the descriptor, or -1 with errno set.
 */
int pl_program_try(const struct pl_program_attr *attr, const struct pl_asm *entry);

/* How often the kernel skipped the program because it was already running on that CPU. */
u64 pl_program_misses(int fd);
