/*
 * Paths that stat() and its kin were asked about, with the error.
 *
 * Instead of: statsnoop
 */
#include <probelet.h>

PARAM(bool, failed, false, "Show only the calls that failed");

EVENT(asked) {
	as_syscall call;
	as_errno error;
	STRING(path, 4096);
};

static void report(long result, const char *path)
{
	struct asked *event = scratch(asked);

	if (failed && result == 0)
		return;
	event->call = current_syscall();
	event->error = -result;
	/* Without a path the call is about a descriptor, which is how the C library makes fstat(). */
	if (path && read_user_str(event->path, path) != 1)
		submit(asked, event);
}

SYSCALL_EXIT("stat, lstat, stat64, lstat64, statfs, statfs64", long result, const char *path)
{
	report(result, path);
}

SYSCALL_EXIT("newfstatat, fstatat64, statx", long result, int folder, const char *path)
{
	report(result, path);
}
