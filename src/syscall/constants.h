/* The names of the constants and flags that system calls take. They do not depend on the machine that reads them. */
#pragma once

#include "syscall/table.h"

/* A list ends with an entry that has no name. */
struct pl_constant {
	u64 value;
	const char *name;
	const struct pl_form *form; /* of what it stands for, such as the value of a socket option; or NULL */
	/* Of an operation: what it makes of the later arguments and the result, and whether it ignores those not
	 * listed. */
	const struct pl_detail *details;
	bool ignores_rest;
};

/* A number is one of @values in the bits of @mask, and any of @flags in the others. */
struct pl_constants {
	u64 mask;
	const struct pl_constant *values;
	const struct pl_constant *flags;		   /* one of several bits comes before its parts */
	const struct pl_constant *abi_flags[PL_ABI_COUNT]; /* further ones, whose bits depend on the ABI */
	const char *zero;
};

/* By enum pl_arg_kind; all zero for a kind that has no names. */
extern const struct pl_constants pl_arg_constants[PL_ARG_KIND_COUNT];

/* For what depends on another value. */
extern const struct pl_constants pl_ip_protocols, pl_netlink_protocols, pl_signal_codes, pl_child_codes, pl_segv_codes;

/* These give NULL when @list, which may be NULL, lacks @value. */
const struct pl_constant *pl_constant_find(const struct pl_constant *list, u64 value);
const char *pl_constant_name(const struct pl_constant *list, u64 value);
const struct pl_form *pl_constant_form(const struct pl_constant *list, u64 value);
/* "ENOENT", and its @text. NULL for a number that is no error. */
const char *pl_errno_name(int number, const char **text);
