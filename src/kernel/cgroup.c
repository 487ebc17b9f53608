#include "kernel/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <sched.h>
#include <stdio.h>

#include "base/fd.h"
#include "kernel/perf.h"

/* The first version's hierarchy with the perf_event controller takes it away from the unified one. */
char *pl_cgroup_root(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char *root = NULL;

	for (const struct mntent *mount; mounts && (mount = getmntent(mounts));) {
		if ((!root && !strcmp(mount->mnt_type, "cgroup2")) ||
		    (!strcmp(mount->mnt_type, "cgroup") && hasmntopt(mount, "perf_event"))) {
			g_free(root);
			root = g_strdup(mount->mnt_dir);
		}
	}
	if (mounts)
		endmntent(mounts);
	return root;
}

int pl_cgroup_open(const char *name, GError **error)
{
	g_autofree char *root = pl_cgroup_root();

	if (!root) {
		pl_fail(error, PL_ERROR_UNSUPPORTED, "cannot find the cgroup %s: no cgroup file system is mounted",
			name);
		return -1;
	}

	g_autofree char *path = g_str_has_prefix(name, root) ? g_strdup(name) : g_build_filename(root, name, NULL);
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		pl_fail_errno(error, errno, "cannot open the cgroup %s", path);
	return fd;
}

/* The kernel says only ENOENT, as it does for an event that the machine lacks. So this asks with one that all have. */
bool pl_cgroup_lacks_controller(int fd)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .disabled = true };
	pl_autofd int trial = pl_perf_try_open(&attr, fd, sched_getcpu(), -1, PERF_FLAG_PID_CGROUP);

	return trial < 0 && errno == ENOENT;
}
