#include "base/kernel_files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/vfs.h>

#include "base/fd.h"
#include "base/thread.h"

static const struct file_system {
	const char *place;
	const char *type;
	long magic;
} file_systems[] = {
	{ "/proc/", "proc", PROC_SUPER_MAGIC },
	{ "/sys/", "sysfs", SYSFS_MAGIC },
};

int pl_mount_detached(const char *type)
{
	pl_autofd int context = fsopen(type, FSOPEN_CLOEXEC);

	if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return -1;
	return fsmount(context, FSMOUNT_CLOEXEC, 0);
}

/* Returns a mount that has @path as *@inside. Returns -1 where the usual mount is there, or no other can be had. */
static int mount_for(const char *path, const char **inside)
{
	for (size_t i = 0; i < G_N_ELEMENTS(file_systems); i++) {
		const struct file_system *system = &file_systems[i];
		struct statfs mounted;

		if (!g_str_has_prefix(path, system->place))
			continue;
		if (!statfs(system->place, &mounted) && mounted.f_type == system->magic)
			return -1;
		*inside = path + strlen(system->place);
		return pl_mount_detached(system->type);
	}
	return -1;
}

int pl_kernel_file_open(const char *path, int flags)
{
	int fd = open(path, flags | O_CLOEXEC);
	const char *inside;

	if (fd >= 0 || errno != ENOENT)
		return fd;

	pl_autofd int mount = mount_for(path, &inside);

	if (mount >= 0)
		return openat(mount, inside, flags | O_CLOEXEC);
	errno = ENOENT;
	return -1;
}

int pl_kernel_file_stat(const char *path, struct stat *status)
{
	pl_autofd int fd = pl_kernel_file_open(path, O_PATH);

	return fd < 0 ? -1 : fstat(fd, status);
}

FILE *pl_kernel_file_stream(const char *path)
{
	int fd = pl_kernel_file_open(path, O_RDONLY);

	return fd < 0 ? NULL : fdopen(fd, "r");
}

char *pl_read_to_end(int fd, size_t *size)
{
	GString *text = g_string_new(NULL);
	char chunk[4096];
	ssize_t count;

	while ((count = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)))) > 0)
		g_string_append_len(text, chunk, count);
	if (size)
		*size = count < 0 ? 0 : text->len;
	return g_string_free(text, count < 0);
}

char *pl_kernel_file_read(const char *path, size_t *size)
{
	pl_autofd int fd = pl_kernel_file_open(path, O_RDONLY);

	return fd < 0 ? NULL : pl_read_to_end(fd, size);
}

struct loan {
	int mount;
	const char *inside;
	int (*use)(const char *path, void *data);
	void *data;
	int result;
	int errnum;
};

/* Only a relative path can lead into a detached mount. This thread gets a current directory of its own for that. */
static void *use_inside(void *data)
{
	struct loan *loan = data;

	if (!unshare(CLONE_FS) && !fchdir(loan->mount))
		loan->result = loan->use(loan->inside, loan->data);
	loan->errnum = errno;
	return NULL;
}

int pl_kernel_file_lend(const char *path, int (*use)(const char *path, void *data), void *data)
{
	const char *inside = NULL;
	pl_autofd int mount = mount_for(path, &inside);

	if (mount < 0)
		return use(path, data);

	struct loan loan = { mount, inside, use, data, .result = -1, .errnum = EAGAIN };
	GThread *thread = pl_thread_new(use_inside, &loan);

	if (thread)
		g_thread_join(thread);
	errno = loan.errnum;
	return loan.result;
}
