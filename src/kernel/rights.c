#include "kernel/rights.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/kernel_files.h"
#include "kernel/sysfile.h"

/* The kernel gives its first user namespace a fixed inode number. */
#define INITIAL_USER_NAMESPACE 0xeffffffdU

static bool in_user_namespace(void)
{
	struct stat status;

	return !pl_kernel_file_stat("/proc/self/ns/user", &status) && status.st_ino != INITIAL_USER_NAMESPACE;
}

bool pl_rights_has(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (in_user_namespace() || syscall(SYS_capget, &header, sets))
		return false;

	u64 effective = (u64)sets[1].effective << 32 | sets[0].effective;

	if (effective & 1ULL << CAP_SYS_ADMIN)
		effective |= 1ULL << CAP_BPF | 1ULL << CAP_PERFMON;
	return effective & 1ULL << capability;
}

bool pl_rights_locked_down(void)
{
	g_autofree char *modes = pl_sysfile_read("/sys/kernel/security/lockdown");

	return modes && strstr(modes, "[confidentiality]");
}

char *pl_rights_remedy(const char *capabilities)
{
	if (in_user_namespace())
		return g_strdup("capabilities inside a user namespace do not count: run probelet as root outside it");
	if (!geteuid())
		return g_strdup_printf("give this container or service %s", capabilities);
	return g_strdup_printf("run probelet with sudo, or give it %s", capabilities);
}

const char *pl_rights_obstacle(void)
{
	if (pl_rights_locked_down())
		return "\nthe kernel is in lockdown (confidentiality), which forbids tracing it; boot with lockdown=integrity";
	if (prctl(PR_GET_SECCOMP) > 0)
		return "\nprobelet runs under a seccomp filter, which must allow bpf() and perf_event_open()";
	return "";
}

bool pl_rights_check_bpf(GError **error)
{
	bool bpf = pl_rights_has(CAP_BPF);
	bool perfmon = pl_rights_has(CAP_PERFMON);

	if (bpf && perfmon)
		return true;

	const char *missing = "CAP_BPF and CAP_PERFMON";

	if (bpf)
		missing = "CAP_PERFMON";
	else if (perfmon)
		missing = "CAP_BPF";

	g_autofree char *remedy = pl_rights_remedy(missing);

	return pl_fail(error, PL_ERROR_SYSTEM, "loading BPF programs needs root: this process lacks %s\n%s", missing,
		       remedy);
}

bool pl_fail_kernel(GError **error, int errnum, const char *format, ...)
{
	bool refused = errnum == EPERM || errnum == EACCES;
	va_list arguments;
	struct rlimit limit;

	if (refused && !pl_rights_check_bpf(error))
		return false;

	va_start(arguments, format);
	g_autofree char *what = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	if (errnum == EMFILE && !getrlimit(RLIMIT_NOFILE, &limit))
		return pl_fail(error, PL_ERROR_SYSTEM,
			       "%s: the limit of %ju open files is too low\nraise it with 'ulimit -n'", what,
			       (uintmax_t)limit.rlim_cur);
	return pl_fail(error, PL_ERROR_SYSTEM, "%s: %s%s", what, g_strerror(errnum),
		       refused || errnum == ENOSYS ? pl_rights_obstacle() : "");
}
