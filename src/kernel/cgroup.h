/* The hierarchy of cgroups that perf events go by. A cgroup's id is the inode number of its directory. */
#pragma once

#include "base/error.h"

/* Where it is mounted, or NULL. The caller frees it. */
char *pl_cgroup_root(void);
/* The directory of the cgroup @name, which counts from the root, with or without the mount point; -1 on failure. */
int pl_cgroup_open(const char *name, GError **error);
/* Whether the cgroup behind @fd has no perf_event controller. Its tasks' samples then name an ancestor. */
bool pl_cgroup_lacks_controller(int fd);
