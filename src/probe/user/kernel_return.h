/*
 * When the kernel's return probe may be used. It replaces a return address, so it breaks code that reads that address,
 * unwinds past it, or returns in another order than it called. docs/user-probes.md has the rules.
 */
#pragma once

#include "probe/user/user.h"
#include "symbols/flow.h"

struct pl_kernel_return {
	char *obstacle;		  /* NULL if it may be used; the caller frees it */
	bool only_known_programs; /* it is safe in the programs that the targets run now, and perhaps in no others */
};

/* For a jump from @user's file to @callee. */
struct pl_kernel_return pl_kernel_return_judge(const struct pl_user_probe *user,
					       const struct pl_linked_function *callee);
/* Whether @name needs its real return address. */
bool pl_uses_return_address(const char *name);
