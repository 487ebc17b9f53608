#include "syscall/table.h"

const struct pl_syscall pl_syscalls[] = {
#include "syscall/calls.def"
	{ 0 },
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
	static const char *const names[] = { "x86-64", "i386", "arm64", "arm" };

	return names[abi];
}

unsigned int pl_abi_word_size(enum pl_abi abi)
{
	return abi == PL_ABI_I386 || abi == PL_ABI_ARM ? 4 : 8;
}

static const struct pl_syscall *find(enum pl_abi abi, const char *name)
{
	pl_syscall_for_each(call, abi) {
		if (g_str_equal(call->name, name))
			return call;
	}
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
	pl_syscall_for_each(call, abi) {
		if (call->numbers[abi] == number)
			return call;
	}
	return NULL;
}

int pl_syscall_number(enum pl_abi abi, const char *name)
{
	const struct pl_syscall *call = pl_syscall_by_name(abi, name);

	return call ? call->numbers[abi] : -1;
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
