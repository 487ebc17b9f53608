/* Divides a live event's filter between the kernel and user space. A sample passes it when it passes both parts. */
#pragma once

#include "filter/bpf/sample_fields.h"
#include "filter/predicate.h"

/* A part with nothing to do is PL_PREDICATE_TRUE. */
struct pl_split {
	struct pl_predicate *kernel;
	struct pl_predicate *user;
};

/*
 * Notes what is left to user space, and why. @access is NULL where no BPF program can be loaded. It fails only when
 * something that no record holds would have to be tested there.
 */
bool pl_filter_split(const struct pl_filter *filter, const struct pl_event *event, const struct pl_access *access,
		     struct pl_notes *notes, struct pl_split *split, GError **error);
void pl_split_clear(struct pl_split *split);

typedef struct pl_split pl_split;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pl_split, pl_split_clear)
