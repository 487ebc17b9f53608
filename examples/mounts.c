/*
 * File systems mounted and unmounted.
 *
 * Instead of: mountsnoop
 */
#include <probelet.h>

#define FSCONFIG_SET_STRING 1

static const char *or_empty(const char *text)
{
	return text ? text : "";
}

SYSCALL_EXIT(mount, long result, const char *from, const char *target, const char *kind, as_hex flags)
{
	const char *source = or_empty(from), *type = or_empty(kind);
	as_errno error = -result;

	show(source, target, type, flags, error);
}

SYSCALL_EXIT(umount2, long result, const char *target, int flags)
{
	as_errno error = -result;

	show(target, (as_hex)flags, error);
}

/* A newer mount(8) works in steps: it opens a file system or a tree, configures it, and moves it into place. */
SYSCALL_EXIT(fsopen, long result, const char *type)
{
	as_errno error = result < 0 ? -result : 0;

	show(type, error);
}

SYSCALL_EXIT(open_tree, long result, int folder, const char *source)
{
	as_errno error = result < 0 ? -result : 0;

	show(source, error);
}

SYSCALL_EXIT(fsconfig, long result, int fd, int command, const char *key, const char *value)
{
	as_errno error = -result;

	/* Other options are left out, since one may be a password. */
	if (command == FSCONFIG_SET_STRING && !strcmp(key, "source"))
		show(key, value, error);
}

SYSCALL_EXIT(move_mount, long result, int from_folder, const char *from, int to_folder, const char *to)
{
	const char *source = or_empty(from), *target = or_empty(to);
	as_errno error = -result;

	show(source, target, error);
}
