/*
 * Files opened: the path, the flags, and the descriptor or the error.
 *
 * Instead of: opensnoop
 */
#include <probelet.h>

PARAM(bool, failed, false, "Show only the calls that failed");

EVENT(opened) {
	int fd;
	as_errno error;
	as_hex flags;
	STRING(path, 4096);
};

struct call {
	const char *path;
	u64 flags;
};

HASH(_calls, int, struct call, 16384);

static void begin(const char *path, u32 flags)
{
	int thread = current_tid();
	struct call call = { path, flags };

	bpf_map_update_elem(&_calls, &thread, &call, BPF_ANY);
}

/* The path is read at the end, when the kernel has certainly brought its page into memory. */
static void end(long result)
{
	int thread = current_tid();
	struct call *call = bpf_map_lookup_elem(&_calls, &thread);

	if (!call)
		return;
	if (!failed || result < 0) {
		struct opened *event = scratch(opened);

		event->fd = result < 0 ? -1 : result;
		event->error = result < 0 ? -result : 0;
		event->flags = call->flags;
		read_user_str(event->path, call->path);
		submit(opened, event);
	}
	bpf_map_delete_elem(&_calls, &thread);
}

SYSCALL_ENTER(openat, int folder, const char *path, int flags)
{
	begin(path, flags);
}

SYSCALL_EXIT(openat, long result)
{
	end(result);
}

SYSCALL_ENTER(openat2, int folder, const char *path, const u64 *how)
{
	u64 flags = 0;

	bpf_probe_read_user(&flags, sizeof(flags), how);
	begin(path, flags);
}

SYSCALL_EXIT(openat2, long result)
{
	end(result);
}

/* Newer architectures have only the two calls above. */
#ifdef __TARGET_ARCH_x86
SYSCALL_ENTER(open, const char *path, int flags)
{
	begin(path, flags);
}

SYSCALL_EXIT(open, long result)
{
	end(result);
}

SYSCALL_ENTER(creat, const char *path)
{
	begin(path, 0x241 /* O_WRONLY | O_CREAT | O_TRUNC */);
}

SYSCALL_EXIT(creat, long result)
{
	end(result);
}
#endif
