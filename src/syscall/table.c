#include "syscall/table.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "syscall/notation.h"

#define CALL(name, ...) VARIANT(name, name, __VA_ARGS__)

/* Each call's position in pl_syscalls. */
enum {
#define VARIANT(identifier, ...) INDEX_##identifier,
#include "syscall/calls.def"
#undef VARIANT
};

#define FILE PL_CLASS_FILE
#define DESC PL_CLASS_DESC
#define NET PL_CLASS_NET
#define PROCESS PL_CLASS_PROCESS
#define SIGNAL PL_CLASS_SIGNAL
#define MEMORY PL_CLASS_MEMORY
#define IPC PL_CLASS_IPC
#define CREDS PL_CLASS_CREDS
#define CLOCK PL_CLASS_CLOCK
#define STAT PL_CLASS_STAT
#define FORK PL_CLASS_FORK
#define EXEC PL_CLASS_EXEC
#define TRAMPOLINE PL_CLASS_TRAMPOLINE
/* clang-format off */
#define A(type, word) { .name = #word, .kind = PL_ARG_##type }
#define D(type, word, ...) { .name = #word, .kind = PL_ARG_##type, .detail = &(const struct pl_detail){ __VA_ARGS__ } }
/* clang-format on */

const struct pl_syscall pl_syscalls[] = {
#define VARIANT(identifier, name, classes, result, ...) { #name, classes, PL_ARG_##result, .args = { __VA_ARGS__ } },
#include "syscall/calls.def"
	{ 0 },
};

#define NUMBER(number, identifier) [number] = INDEX_##identifier + 1,

/* By ABI and number: one more than the call's position, or 0 for none. */
static const u16 numbered[PL_ABI_COUNT][PL_SYSCALL_LIMIT] = {
	[PL_ABI_X86_64] = {
#include "syscall/numbers/x86_64.def"
	},
	[PL_ABI_I386] = {
#include "syscall/numbers/i386.def"
	},
	[PL_ABI_ARM64] = {
#include "syscall/numbers/arm64.def"
	},
	[PL_ABI_ARM] = {
#include "syscall/numbers/arm.def"
	},
};

static const struct {
	const char *name;
	unsigned int word_size;
} abis[] = {
#define PL_ABI(constant, name, word_size) { name, word_size },
#include "arch/abis.def"
#undef PL_ABI
};

/* Where a kernel function or tracepoint is not named after its system call. */
static const struct {
	const char *kernel;
	const char *call;
} spellings[] = {
	{ "newstat", "stat" },	 { "newlstat", "lstat" },      { "newfstat", "fstat" },
	{ "newuname", "uname" }, { "sendfile64", "sendfile" }, { "umount", "umount2" },
	{ "llseek", "_llseek" }, { "sysctl", "_sysctl" },      { "fadvise64_64", "fadvise64" },
};

const char *pl_abi_name(enum pl_abi abi)
{
	return abis[abi].name;
}

unsigned int pl_abi_word_size(enum pl_abi abi)
{
	return abis[abi].word_size;
}

int pl_syscall_number_of(enum pl_abi abi, const struct pl_syscall *call)
{
	for (int number = 0; number < PL_SYSCALL_LIMIT; number++)
		if (numbered[abi][number] == call - pl_syscalls + 1)
			return number;
	return -1;
}

static const struct pl_syscall *find(enum pl_abi abi, const char *name)
{
	for (const struct pl_syscall *call = pl_syscalls; call->name; call++)
		if (g_str_equal(call->name, name) && pl_syscall_number_of(abi, call) >= 0)
			return call;
	return NULL;
}

const struct pl_syscall *pl_syscall_by_name(enum pl_abi abi, const char *name)
{
	const struct pl_syscall *call = find(abi, name);

	for (size_t i = 0; !call && i < G_N_ELEMENTS(spellings); i++)
		if (g_str_equal(spellings[i].kernel, name))
			call = find(abi, spellings[i].call);
	return call;
}

const struct pl_syscall *pl_syscall_by_number(enum pl_abi abi, s64 number)
{
	if (number < 0 || number >= PL_SYSCALL_LIMIT || !numbered[abi][number])
		return NULL;
	return &pl_syscalls[numbered[abi][number] - 1];
}

const char *pl_syscall_name_on(const char *arch_name, bool is_compat, s64 number)
{
	const struct pl_arch *arch = pl_arch_by_name(arch_name);

	if (!arch)
		return NULL;

	const struct pl_syscall *call =
		pl_syscall_by_number(is_compat ? arch->syscalls.compat_abi : arch->syscalls.abi, number);

	return call ? call->name : NULL;
}

int pl_syscall_number(enum pl_abi abi, const char *name)
{
	const struct pl_syscall *call = pl_syscall_by_name(abi, name);

	return call ? pl_syscall_number_of(abi, call) : -1;
}

unsigned int pl_syscall_arg_count(const struct pl_syscall *call)
{
	unsigned int count = 0;

	while (count < PL_SYSCALL_ARGS && call->args[count].name)
		count++;
	return count;
}

void pl_syscall_offer_names(struct pl_nearest *nearest)
{
	pl_syscall_for_each(call, PL_ABI_NATIVE)
		pl_nearest_offer(nearest, call->name);
}
