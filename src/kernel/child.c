#include "kernel/child.h"

#include <dirent.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "base/kernel_files.h"
#include "kernel/rights.h"

#define STATUS_NOT_RUN 127

/* What probelet or libbpf may raise, and the command must not inherit. */
static const int restored_limits[] = { RLIMIT_NOFILE, RLIMIT_MEMLOCK };

struct identity {
	uid_t uid;
	gid_t gid;
	gid_t *groups; /* NULL to stay who we are */
	int group_count;
};

struct pl_child {
	char **argv;
	char **environment;
	char *path;
	struct identity identity;
	struct rlimit limits[G_N_ELEMENTS(restored_limits)];
	pid_t pid;
	int pidfd;
	int gate; /* open while the child is held back */
	int status;
	void (*after_exec)(pid_t pid, void *data);
	void *after_exec_data;
	bool diverts_output;
	bool terminated;
};

static char *find_program(const char *name, GError **error)
{
	if (!strchr(name, '/')) {
		char *path = g_find_program_in_path(name);

		if (!path)
			pl_fail(error, PL_ERROR_SYSTEM, "cannot run '%s': command not found\n%s%s", name,
				g_file_test(name, G_FILE_TEST_IS_REGULAR) ? "for the file in this folder, write ./" :
									    "it is in none of the folders of PATH=",
				g_file_test(name, G_FILE_TEST_IS_REGULAR) ? name : g_getenv("PATH") ?: "");
		return path;
	}
	if (g_file_test(name, G_FILE_TEST_IS_DIR))
		errno = EISDIR;
	else if (!access(name, X_OK))
		return g_strdup(name);

	if (errno == EACCES && !access(name, F_OK))
		pl_fail(error, PL_ERROR_SYSTEM, "cannot run '%s': it is not executable; try chmod +x", name);
	else
		pl_fail_errno(error, errno, "cannot run '%s'", name);
	return NULL;
}

static bool become_sudo_user(struct pl_child *child, GError **error)
{
	struct identity *identity = &child->identity;
	guint64 uid, gid;

	if (!g_ascii_string_to_unsigned(g_getenv("SUDO_UID") ?: "", 10, 0, G_MAXUINT32 - 1, &uid, NULL) ||
	    !g_ascii_string_to_unsigned(g_getenv("SUDO_GID") ?: "", 10, 0, G_MAXUINT32 - 1, &gid, NULL))
		return pl_fail(
			error, PL_ERROR_USAGE,
			"--as-sudo-user needs probelet to be started by sudo: SUDO_UID and SUDO_GID are not set");

	const struct passwd *user = getpwuid(uid);

	*identity = (struct identity){ uid, gid, g_new(gid_t, NGROUPS_MAX), 0 };
	if (!user)
		return true;
	child->environment = g_environ_setenv(child->environment, "HOME", user->pw_dir, TRUE);
	child->environment = g_environ_setenv(child->environment, "USER", user->pw_name, TRUE);
	child->environment = g_environ_setenv(child->environment, "LOGNAME", user->pw_name, TRUE);
	identity->group_count = NGROUPS_MAX;
	getgrouplist(user->pw_name, gid, identity->groups, &identity->group_count);
	return true;
}

struct pl_child *pl_child_new(char **argv, bool as_sudo_user, GError **error)
{
	struct pl_child *child = g_new(struct pl_child, 1);

	*child = (struct pl_child){ argv, g_get_environ(), .pidfd = -1, .gate = -1, .status = -1 };
	for (size_t i = 0; i < G_N_ELEMENTS(restored_limits); i++)
		getrlimit(restored_limits[i], &child->limits[i]);
	child->path = find_program(argv[0], error);
	if (child->path && (!as_sudo_user || become_sudo_user(child, error)))
		return child;
	pl_child_free(child);
	return NULL;
}

void pl_child_free(struct pl_child *child)
{
	if (!child)
		return;
	if (child->gate >= 0 && child->status < 0) {
		kill(child->pid, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
	} else if (child->pidfd >= 0) {
		pl_child_terminate(child);
	}
	pl_close(&child->gate);
	pl_close(&child->pidfd);
	g_strfreev(child->environment);
	g_free(child->identity.groups);
	g_free(child->path);
	g_free(child);
}

void pl_child_divert_output(struct pl_child *child)
{
	child->diverts_output = true;
}

/* As an exec would, only sooner. What is ignored stays so, as under nohup, but for SIGPIPE, which Python ignores. */
static void reset_signals(void)
{
	struct sigaction action;
	sigset_t none;

	for (int number = 1; number < NSIG; number++)
		if (!sigaction(number, NULL, &action) && (action.sa_handler != SIG_IGN || number == SIGPIPE))
			signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

/*
 * As an exec would, only sooner. Otherwise the child could become the last holder of a BPF link that its parent has
 * closed, and the command would start by waiting for the kernel to release it.
 */
static void close_cloexec_descriptors(int gate)
{
	pl_autofd int directory = pl_kernel_file_open("/proc/self/fd", O_RDONLY | O_DIRECTORY);
	struct dirent64 entries[16];
	ssize_t size;

	while ((size = getdents64(directory, entries, sizeof(entries))) > 0) {
		for (ssize_t at = 0; at < size;) {
			const struct dirent64 *entry = (const void *)((const char *)entries + at);
			char *end;
			int fd = (int)strtol(entry->d_name, &end, 10);

			if (!*end && fd != gate && fd != directory && fcntl(fd, F_GETFD) == FD_CLOEXEC)
				close(fd);
			at += entry->d_reclen;
		}
	}
}

static bool take_identity(const struct identity *identity)
{
	return !identity->groups || (!setgroups(identity->group_count, identity->groups) && !setgid(identity->gid) &&
				     !setuid(identity->uid));
}

/* The parent may have threads, so nothing here allocates. */
static G_NORETURN void run_child(const struct pl_child *child, int gate, void (*before_exec)(void *data), void *data)
{
	char go;

	reset_signals();
	close_cloexec_descriptors(gate);
	if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) != 1)
		_exit(STATUS_NOT_RUN);
	for (size_t i = 0; i < G_N_ELEMENTS(restored_limits); i++)
		setrlimit(restored_limits[i], &child->limits[i]);
	if (child->diverts_output)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (take_identity(&child->identity)) {
		if (before_exec) {
			prctl(PR_SET_NAME, pl_child_name(child));
			before_exec(data);
		}
		execvpe(child->path, child->argv, child->environment);
	}
	send(gate, &errno, sizeof(errno), MSG_NOSIGNAL);
	_exit(STATUS_NOT_RUN);
}

bool pl_child_fork(struct pl_child *child, void (*before_exec)(void *data), void *data, GError **error)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return pl_fail_kernel(error, errno, "cannot start '%s'", child->argv[0]);

	pl_autofd int ours = ends[0];
	pl_autofd int theirs = ends[1];

	child->pid = fork();
	if (child->pid < 0)
		return pl_fail_errno(error, errno, "cannot start '%s'", child->argv[0]);
	if (!child->pid) {
		close(ours);
		run_child(child, theirs, before_exec, data);
	}
	child->gate = g_steal_fd(&ours);
	child->pidfd = pidfd_open(child->pid, 0);
	if (child->pidfd < 0)
		return pl_fail_kernel(error, errno, "cannot watch '%s'", child->argv[0]);
	return true;
}

void pl_child_after_exec(struct pl_child *child, void (*after_exec)(pid_t pid, void *data), void *data)
{
	child->after_exec = after_exec;
	child->after_exec_data = data;
}

/* The child is being traced. Lets go of it at its first stop, and passes on a signal that came before the exec. */
static void visit_at_exec(const struct pl_child *child)
{
	siginfo_t stop = { 0 };

	TEMP_FAILURE_RETRY(waitid(P_PID, child->pid, &stop, WEXITED | WSTOPPED | WNOWAIT));

	int event = stop.si_status >> 8;

	if (stop.si_code == CLD_TRAPPED && event == PTRACE_EVENT_EXEC)
		child->after_exec(child->pid, child->after_exec_data);
	ptrace(PTRACE_DETACH, child->pid, NULL, GINT_TO_POINTER(event ? 0 : stop.si_status));
}

bool pl_child_release(struct pl_child *child, GError **error)
{
	pl_autofd int gate = g_steal_fd(&child->gate);
	bool is_traced =
		child->after_exec && !ptrace(PTRACE_SEIZE, child->pid, NULL, GINT_TO_POINTER(PTRACE_O_TRACEEXEC));
	int errnum;

	/* A child that was killed meanwhile shows as one that has exited. */
	send(gate, "", 1, MSG_NOSIGNAL);
	if (is_traced)
		visit_at_exec(child);
	if (TEMP_FAILURE_RETRY(read(gate, &errnum, sizeof(errnum))) != sizeof(errnum))
		return true;
	pl_child_wait(child, -1);
	if (errnum == ENOENT && !access(child->path, F_OK))
		return pl_fail(error, PL_ERROR_SYSTEM,
			       "cannot run '%s': its interpreter does not exist\n"
			       "check the #! line, which a CRLF line end also breaks",
			       child->argv[0]);
	return pl_fail_errno(error, errnum, "cannot run '%s'%s", child->argv[0],
			     child->identity.groups ? " as the user who ran sudo" : "");
}

pid_t pl_child_pid(const struct pl_child *child)
{
	return child->pid;
}

const char *pl_child_name(const struct pl_child *child)
{
	return strrchr(child->path, '/') + 1;
}

const char *pl_child_path(const struct pl_child *child)
{
	return child->path;
}

int pl_child_fd(const struct pl_child *child)
{
	return child->pidfd;
}

void pl_child_terminate(struct pl_child *child)
{
	if (child->terminated || child->status >= 0)
		return;
	child->terminated = true;
	pidfd_send_signal(child->pidfd, SIGTERM, NULL, 0);
	/* A stopped process would not act on it. */
	pidfd_send_signal(child->pidfd, SIGCONT, NULL, 0);
}

int pl_child_wait(struct pl_child *child, int milliseconds)
{
	struct pollfd exited = { child->pidfd, POLLIN, 0 };
	int status = 0;

	if (child->status >= 0 || TEMP_FAILURE_RETRY(poll(&exited, 1, milliseconds)) <= 0)
		return child->status;
	TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0));
	child->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	return child->status;
}
