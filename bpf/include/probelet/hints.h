/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* More field types that say how a value reads. */
#pragma once

/* The part from "__" on only tells the sizes of one hint apart. */
typedef u32 pl_as_hex__32;
typedef long pl_as_hex__signed;

/* clang-format off */
enum pl_signal {
	pl_named__SIGHUP = 1, pl_named__SIGINT, pl_named__SIGQUIT, pl_named__SIGILL, pl_named__SIGTRAP,
	pl_named__SIGABRT, pl_named__SIGBUS, pl_named__SIGFPE, pl_named__SIGKILL, pl_named__SIGUSR1,
	pl_named__SIGSEGV, pl_named__SIGUSR2, pl_named__SIGPIPE, pl_named__SIGALRM, pl_named__SIGTERM,
	pl_named__SIGSTKFLT, pl_named__SIGCHLD, pl_named__SIGCONT, pl_named__SIGSTOP, pl_named__SIGTSTP,
	pl_named__SIGTTIN, pl_named__SIGTTOU, pl_named__SIGURG, pl_named__SIGXCPU, pl_named__SIGXFSZ,
	pl_named__SIGVTALRM, pl_named__SIGPROF, pl_named__SIGWINCH, pl_named__SIGIO, pl_named__SIGPWR,
	pl_named__SIGSYS,
};

enum pl_capability {
	pl_named__CAP_CHOWN = 0, pl_named__CAP_DAC_OVERRIDE, pl_named__CAP_DAC_READ_SEARCH, pl_named__CAP_FOWNER,
	pl_named__CAP_FSETID, pl_named__CAP_KILL, pl_named__CAP_SETGID, pl_named__CAP_SETUID, pl_named__CAP_SETPCAP,
	pl_named__CAP_LINUX_IMMUTABLE, pl_named__CAP_NET_BIND_SERVICE, pl_named__CAP_NET_BROADCAST,
	pl_named__CAP_NET_ADMIN, pl_named__CAP_NET_RAW, pl_named__CAP_IPC_LOCK, pl_named__CAP_IPC_OWNER,
	pl_named__CAP_SYS_MODULE, pl_named__CAP_SYS_RAWIO, pl_named__CAP_SYS_CHROOT, pl_named__CAP_SYS_PTRACE,
	pl_named__CAP_SYS_PACCT, pl_named__CAP_SYS_ADMIN, pl_named__CAP_SYS_BOOT, pl_named__CAP_SYS_NICE,
	pl_named__CAP_SYS_RESOURCE, pl_named__CAP_SYS_TIME, pl_named__CAP_SYS_TTY_CONFIG, pl_named__CAP_MKNOD,
	pl_named__CAP_LEASE, pl_named__CAP_AUDIT_WRITE, pl_named__CAP_AUDIT_CONTROL, pl_named__CAP_SETFCAP,
	pl_named__CAP_MAC_OVERRIDE, pl_named__CAP_MAC_ADMIN, pl_named__CAP_SYSLOG, pl_named__CAP_WAKE_ALARM,
	pl_named__CAP_BLOCK_SUSPEND, pl_named__CAP_AUDIT_READ, pl_named__CAP_PERFMON, pl_named__CAP_BPF,
	pl_named__CAP_CHECKPOINT_RESTORE,
};

enum pl_tcp_state {
	pl_named__ESTABLISHED = 1, pl_named__SYN_SENT, pl_named__SYN_RECV, pl_named__FIN_WAIT1, pl_named__FIN_WAIT2,
	pl_named__TIME_WAIT, pl_named__CLOSE, pl_named__CLOSE_WAIT, pl_named__LAST_ACK, pl_named__LISTEN,
	pl_named__CLOSING, pl_named__NEW_SYN_RECV, pl_named__BOUND_INACTIVE,
};
/* clang-format on */

/* An IPv4 address is kept as ::ffff:a.b.c.d. */
typedef struct {
	u8 pl_bytes[16];
} pl_as_ip;

#define PL__AF_INET 2
#define PL__AF_INET6 10

/* Any other family gives "::", as does an address that cannot be read. That is counted. */
PL__INLINE pl_as_ip pl_ip_address(int family, const void *address)
{
	pl_as_ip ip = {};
	long result = 0;

	if (family == PL__AF_INET6) {
		result = PL__READ(ip.pl_bytes, 16, address);
	} else if (family == PL__AF_INET) {
		result = PL__READ(ip.pl_bytes + 12, 4, address);
		ip.pl_bytes[10] = ip.pl_bytes[11] = result < 0 ? 0 : 0xff;
	}
	if (result < 0)
		PL__CALL(void, PL_CALL_UNREADABLE_VALUE, 0, void)();
	return ip;
}
