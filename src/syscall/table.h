/*
 * Every system call of x86-64, i386, arm64 and 32-bit arm: its number in each ABI, its arguments and its classes.
 * All four are always present, because a recording is read on any machine. Look-ups are linear: do them once.
 */
#pragma once

#include "base/nearest.h"
#include "syscall/kinds.h"

/* Recordings hold these values. */
enum pl_abi {
	PL_ABI_X86_64,
	PL_ABI_I386,
	PL_ABI_ARM64,
	PL_ABI_ARM,
	PL_ABI_COUNT,
};

#if defined(__x86_64__)
#define PL_ABI_NATIVE PL_ABI_X86_64
#define PL_ABI_COMPAT PL_ABI_I386
#elif defined(__aarch64__)
#define PL_ABI_NATIVE PL_ABI_ARM64
#define PL_ABI_COMPAT PL_ABI_ARM
#endif

/* Every number in the table is below this. */
#define PL_SYSCALL_LIMIT 512
#define PL_SYSCALL_ARGS 6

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
};

struct pl_syscall_arg {
	const char *name; /* NULL past the last argument */
	enum pl_arg_kind kind;
};

/* A name has several of these when its arguments differ between ABIs. */
struct pl_syscall {
	const char *name;
	s16 numbers[PL_ABI_COUNT]; /* -1 where the ABI lacks it */
	u16 classes;
	enum pl_arg_kind result;
	struct pl_syscall_arg args[PL_SYSCALL_ARGS];
};

/* Ends with an entry that has no name. */
extern const struct pl_syscall pl_syscalls[];

#define pl_syscall_for_each(call, abi)                                        \
	for (const struct pl_syscall *call = pl_syscalls; call->name; call++) \
		if (call->numbers[abi] >= 0)

const char *pl_abi_name(enum pl_abi abi);
/* The size of a long and of a pointer. */
unsigned int pl_abi_word_size(enum pl_abi abi);

/* These give NULL, or -1, when @abi has no such call. The kernel's own spellings, such as "newstat", are found too. */
const struct pl_syscall *pl_syscall_by_name(enum pl_abi abi, const char *name);
const struct pl_syscall *pl_syscall_by_number(enum pl_abi abi, s64 number);
int pl_syscall_number(enum pl_abi abi, const char *name);

unsigned int pl_syscall_arg_count(const struct pl_syscall *call);
/* Offers the names of this machine's calls, for pl_nearest_hint(). */
void pl_syscall_offer_names(struct pl_nearest *nearest);
