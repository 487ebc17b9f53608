/*
 * Gives each copied stack one id. The runtime may make several (bpf/runtime/stack_memo.h). The first stands for all,
 * and takes the place of the others in events and in maps.
 */
#pragma once

#include "live/bpf/script_set.h"
#include "live/stacks/user_chain.h"

struct pl_identities;

struct pl_identities *pl_identities_new(const struct pl_script_set *scripts, GError **error);
void pl_identities_free(struct pl_identities *identities);

/* Learns that @id is the stack of the @count @kernel_entries and @user. Returns whether that stack is new. */
bool pl_identities_define(struct pl_identities *identities, u64 id, const u64 *kernel_entries, size_t count,
			  const struct pl_user_chain *user);

/* Whether a sample of @event holds ids. */
bool pl_identities_are_in(const struct pl_identities *identities, const struct pl_event *event);
/* Replaces them in such a @sample. */
void pl_identities_replace(const struct pl_identities *identities, const struct pl_event *event,
			   struct perf_event_header *sample);
/*
 * Takes one row of such a map into @rows. At the map's last row, moves them all to @out, with those of equal keys
 * merged.
 */
void pl_identities_take_row(struct pl_identities *identities, const struct pl_event *event,
			    const struct perf_event_header *row, struct pl_buffer *rows, struct pl_buffer *out);
void pl_identities_count(const struct pl_identities *identities, GArray *statistics);
