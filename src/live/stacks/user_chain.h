/* From one copy of a user stack to the user part of a call chain, with Python's frames among the native ones. */
#pragma once

#include "live/stacks/languages.h"
#include "symbols/unwind.h"

#define PL_MAX_USER_FRAMES 1024

/* Starts zeroed, and can be used again. */
struct pl_user_chain {
	/* Of u64, without the first PERF_CONTEXT_USER. Another one precedes each address that follows no call. */
	GArray *entries;
	u64 ip;	      /* the innermost native frame */
	u64 identity; /* a hash of the frames and their files */
	bool is_truncated, lacks_python;
	/* For the memo, where the copy has a root. */
	u64 root, sp;
	GArray *inputs;
};

void pl_user_chain_clear(struct pl_user_chain *chain);

struct pl_chain_maker {
	const struct pl_tasks *tasks;
	struct pl_code_files *files;
	struct pl_languages *languages;
	struct pl_buffer *definitions; /* gets the records that define Python's frames */
};

/* @unwinder has been started, and has its pieces. @state is NULL for a copy that the kernel has made. */
void pl_user_chain_make(struct pl_user_chain *chain, const struct pl_chain_maker *maker,
			const struct pl_ring_sample_origin *origin, const struct pl_user_state *state,
			struct pl_unwinder *unwinder);
/* For a stack of which only the innermost address is known. */
void pl_user_chain_make_truncated(struct pl_user_chain *chain, u64 ip);
