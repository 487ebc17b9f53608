/* Hands finished code to the kernel. */
#pragma once

#include "bpf/asm.h"

struct pl_program {
	const char *name; /* for messages */
	const char *licence;
	enum bpf_prog_type type;
	enum bpf_attach_type attach_type;
	u32 attach_btf_id;
	int attach_btf_fd;
	u32 flags;
	bool verbose; /* a rejection then comes with the verifier's own log */
};

/* Links @entry with all that it calls, and loads it. Returns the descriptor, or -1. */
int pl_program_load(const struct pl_program *program, const struct pl_asm *entry, GError **error);
/* How often the kernel skipped the program because it was already running on that CPU. */
u64 pl_program_misses(int fd);
