/*
 * Every system call of every ABI in arch/abis.def: its numbers, its arguments and its classes. All ABIs are always
 * present, because a recording is read on any machine. Only the look-up by number is fast: do the others once.
 */
#pragma once

#include "arch/arch.h"
#include "base/nearest.h"
#include "syscall/forms.h"
#include "syscall/kinds.h"

#define PL_ABI_NATIVE (pl_machine.syscalls.abi)
#define PL_ABI_COMPAT (pl_machine.syscalls.compat_abi)

/* Every number in the table is below this. */
#define PL_SYSCALL_LIMIT 512

enum pl_syscall_class {
	PL_CLASS_FILE = 1 << 0, /* takes a path */
	PL_CLASS_DESC = 1 << 1, /* takes or makes a descriptor */
	PL_CLASS_NET = 1 << 2,
	PL_CLASS_PROCESS = 1 << 3,
	PL_CLASS_SIGNAL = 1 << 4,
	PL_CLASS_MEMORY = 1 << 5,
	PL_CLASS_IPC = 1 << 6,
	PL_CLASS_CREDS = 1 << 7,
	PL_CLASS_CLOCK = 1 << 8,
	PL_CLASS_STAT = 1 << 9,
	PL_CLASS_FORK = 1 << 10, /* also returns in a new task */
	PL_CLASS_EXEC = 1 << 11,
	PL_CLASS_TRAMPOLINE = 1 << 12, /* the kernel's own code makes it, and it returns without a number */
};

struct pl_syscall_arg {
	const char *name;		/* NULL past the last argument */
	enum pl_arg_kind kind;		/* gives scripts its type and JSON its field, so it never changes */
	const struct pl_detail *detail; /* what else is known of it, or NULL */
};

/* A name has several of these when its arguments differ between ABIs. */
struct pl_syscall {
	const char *name;
	u16 classes;
	enum pl_arg_kind result;
	struct pl_syscall_arg args[PL_SYSCALL_ARGS];
};

/* Ends with an entry that has no name. */
extern const struct pl_syscall pl_syscalls[];

/* The position of the argument called @name, or -1. */
static inline int pl_syscall_argument(const struct pl_syscall *call, const char *name)
{
	for (int i = 0; i < PL_SYSCALL_ARGS; i++)
		if (!g_strcmp0(call->args[i].name, name))
			return i;
	return -1;
}

/* The calls that @abi has, in the order of their names. */
#define pl_syscall_for_each(call, abi)                                        \
	for (const struct pl_syscall *call = pl_syscalls; call->name; call++) \
		if (pl_syscall_number_of(abi, call) >= 0)

const char *pl_abi_name(enum pl_abi abi);
/* The size of a long and of a pointer. */
unsigned int pl_abi_word_size(enum pl_abi abi);

/* These give NULL, or -1, when @abi has no such call. The kernel's own spellings, such as "newstat", are found too. */
const struct pl_syscall *pl_syscall_by_name(enum pl_abi abi, const char *name);
const struct pl_syscall *pl_syscall_by_number(enum pl_abi abi, s64 number);
int pl_syscall_number(enum pl_abi abi, const char *name);
int pl_syscall_number_of(enum pl_abi abi, const struct pl_syscall *call);
/* The name of a call of the machine that made a recording, or NULL. @arch_name is as uname(2) gives it. */
const char *pl_syscall_name_on(const char *arch_name, bool is_compat, s64 number);

unsigned int pl_syscall_arg_count(const struct pl_syscall *call);
/* Offers the names of this machine's calls, for pl_nearest_hint(). */
void pl_syscall_offer_names(struct pl_nearest *nearest);
