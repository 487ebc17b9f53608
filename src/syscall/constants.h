/* The names of the constants and flags that system calls take. They do not depend on the machine that reads them. */
#pragma once

#include "syscall/table.h"

/* A list ends with an entry that has no name. */
struct pl_constant {
	u64 value;
	const char *name;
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

/* For the members of structs, and for arguments whose meaning depends on another. */
extern const struct pl_constants pl_clone3_flags, pl_descriptor_flags, pl_resolve_flags, pl_poll_events,
	pl_epoll_events, pl_sigaction_flags, pl_ip_protocols, pl_netlink_protocols, pl_socket_options, pl_tcp_options,
	pl_ip_options, pl_ipv6_options, pl_signal_codes, pl_child_codes, pl_segv_codes;

/* NULL when @list, which may be NULL, lacks @value. */
const char *pl_constant_name(const struct pl_constant *list, u64 value);
/* "ENOENT", and its @text. NULL for a number that is no error. */
const char *pl_errno_name(int number, const char **text);
