/* Which system calls a trace shows. It speaks of all four ABIs, so that it also applies to a recording. */
#pragma once

#include "base/error.h"
#include "systrace/calls.h"

/* All zero selects every call. */
struct pl_call_selection {
	bool failures_only;
	u64 min_duration; /* nanoseconds */
	bool has_wanted;
	bool has_unwanted;
	bool wanted[PL_ABI_COUNT][PL_SYSCALL_LIMIT];
	bool unwanted[PL_ABI_COUNT][PL_SYSCALL_LIMIT];
};

/* Whether @word is the name of a call, or has the look of a pattern, a class or a negation. */
bool pl_call_selection_takes(const char *word);
/* @word is a name, a pattern such as "open*", or a class such as "%file". Fails when it matches no call. */
bool pl_call_selection_add(struct pl_call_selection *selection, const char *word, bool is_wanted, GError **error);

bool pl_call_selection_has(const struct pl_call_selection *selection, enum pl_abi abi, s32 number);
/* For a call that has ended. */
bool pl_call_selection_keeps(const struct pl_call_selection *selection, const struct pl_traced_call *call);

/* Whether only a call's exit can tell if it is wanted. */
static inline bool pl_call_selection_needs_exit(const struct pl_call_selection *selection)
{
	return selection->failures_only || selection->min_duration;
}
