/*
 * Calls that force data to the disk: sync(), fsync() and their kin, with their time.
 *
 * Instead of: syncsnoop
 */
#include <probelet.h>

SYSCALL_TIME("sync, syncfs, fsync, fdatasync, *sync_file_range*, msync")
{
	as_syscall call = current_syscall();
	as_errno error = -args->result;

	show(call, args->took, error);
}
