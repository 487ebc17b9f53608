#include "live/wall.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "bpf/features.h"
#include "live/bpf/script_set.h"
#include "stream/thread_states.h"
#include "syscall/table.h"

/* The switches give the time, and the samples only divide it among stacks. So few are enough. */
#define SAMPLE_RATE ",freq=499"

/* A name that an ABI lacks is skipped. */
static const struct {
	u8 reason;
	const char *calls;
} waits[] = {
	{ PL_WAIT_BY_DESCRIPTOR, "read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 ioctl "
				 "sendfile sendfile64 splice tee vmsplice copy_file_range getdents getdents64" },
	{ PL_WAIT_DISK, "fsync fdatasync sync syncfs sync_file_range msync fallocate io_getevents io_pgetevents" },
	{ PL_WAIT_LOCK, "futex futex_time64 futex_wait futex_waitv flock fcntl fcntl64 semop semtimedop" },
	{ PL_WAIT_SOCKET,
	  "accept accept4 connect recv recvfrom recvmsg recvmmsg send sendto sendmsg sendmmsg socketcall" },
	{ PL_WAIT_CHILD, "wait4 waitid waitpid vfork clone clone3" },
	{ PL_WAIT_SLEEP, "nanosleep clock_nanosleep clock_nanosleep_time64" },
	{ PL_WAIT_POLL, "poll ppoll ppoll_time64 select _newselect pselect6 pselect6_time64 epoll_wait epoll_pwait "
			"epoll_pwait2 io_uring_enter" },
	{ PL_WAIT_SIGNAL, "pause sigsuspend rt_sigsuspend rt_sigtimedwait rt_sigtimedwait_time64" },
};

struct pl_script *pl_wall_add(struct pl_session *session, const struct pl_live_config *config, GError **error)
{
	bool has_rate = config->sampling.frequency || config->sampling.period;
	g_autofree char *samples = g_strconcat("cpu-clock/name=" PL_WALL_SAMPLES, has_rate ? "" : SAMPLE_RATE,
					       config->stacks ? "" : ",call-graph=whole", "/", NULL);

	if (config->target.cpus) {
		pl_fail(error, PL_ERROR_USAGE, "--wall follows threads from one CPU to another; leave out -C");
		return NULL;
	}

	struct pl_script *wall = pl_script_set_add_wall(pl_session_scripts(session), error);

	if (!wall) {
		pl_features_blame(error);
		return NULL;
	}
	return pl_session_add(session, &(struct pl_event_request){ .text = g_intern_string(samples) }, error) ? wall
													      : NULL;
}

static void list_reasons(enum pl_abi abi, u8 reasons[PL_WALL_CALLS])
{
	G_STATIC_ASSERT(PL_WALL_CALLS == PL_SYSCALL_LIMIT);
	for (size_t i = 0; i < G_N_ELEMENTS(waits); i++) {
		g_auto(GStrv) names = g_strsplit(waits[i].calls, " ", 0);

		for (char **name = names; *name; name++) {
			int number = pl_syscall_number(abi, *name);

			if (number >= 0)
				reasons[number] = waits[i].reason;
		}
	}
}

bool pl_wall_set_up(const struct pl_script *wall, const struct pl_live_config *config, GError **error)
{
	struct pl_wall_setup setup = { .scope = PL_WALL_OF_THREADS };

	if (config->target.kind == PL_TARGET_COMMAND)
		setup.scope = PL_WALL_OF_COMMAND;
	if (config->target.kind == PL_TARGET_PROCESSES)
		setup.scope = PL_WALL_OF_PROCESSES;
	if (config->target.kind == PL_TARGET_ALL)
		setup.scope = PL_WALL_OF_MACHINE;
	list_reasons(PL_ABI_NATIVE, setup.reasons[0]);
	list_reasons(PL_ABI_COMPAT, setup.reasons[1]);
	if (bpf_map_update_elem(pl_script_map_fd(wall, "setup"), &(u32){ 0 }, &setup, BPF_ANY))
		return pl_fail_errno(error, errno, "cannot tell the kernel what each system call waits for");
	return true;
}
