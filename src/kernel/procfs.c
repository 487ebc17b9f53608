#include "kernel/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/kernel_files.h"
#include "kernel/sysfile.h"

/* The kernel gives its first pid namespace a fixed inode number. */
#define INITIAL_PID_NAMESPACE 0xeffffffcU
/* In /proc/PID/stat, counted from the end of the name. */
#define START_TIME_FIELD 20

static u64 status_number(const char *text, const char *label)
{
	const char *line = strstr(text, label);

	return line ? g_ascii_strtoull(line + strlen(label), NULL, 10) : 0;
}

bool pl_proc_status(pid_t tid, struct pl_task_status *status)
{
	g_autofree char *text = pl_sysfile_read("/proc/%d/status", tid);

	if (!text)
		return false;
	status->pid = status_number(text, "\nTgid:");
	status->parent = status_number(text, "\nPPid:");
	status->uid = status_number(text, "\nUid:");
	status->dead = strstr(text, "\nState:\tZ") || strstr(text, "\nState:\tX");
	return true;
}

u64 pl_proc_start_time(pid_t tid)
{
	g_autofree char *text = pl_sysfile_read("/proc/%d/stat", tid);
	/* The task's name, which may hold anything, ends at the last parenthesis. */
	const char *rest = text ? strrchr(text, ')') : NULL;
	g_auto(GStrv) fields = g_strsplit(rest ?: "", " ", 0);

	if (g_strv_length(fields) <= START_TIME_FIELD)
		return PL_NO_START_TIME;
	return g_ascii_strtoull(fields[START_TIME_FIELD], NULL, 10);
}

static GArray *numbered_entries(const char *path)
{
	int fd = pl_kernel_file_open(path, O_RDONLY | O_DIRECTORY);
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	GArray *ids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	const struct dirent *entry;

	if (!directory)
		return ids;
	while ((entry = readdir(directory))) {
		pid_t id = g_ascii_strtoull(entry->d_name, NULL, 10);

		if (id)
			g_array_append_val(ids, id);
	}
	closedir(directory);
	return ids;
}

GArray *pl_proc_processes(void)
{
	return numbered_entries("/proc");
}

GArray *pl_proc_threads(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);

	return numbered_entries(path);
}

static bool descends_from(GHashTable *parents, GHashTable *roots, pid_t pid)
{
	pid_t self = getpid();

	/* The count bounds the walk, should reused pids have made a loop. */
	for (guint left = g_hash_table_size(parents); left && pid && pid != self; left--) {
		if (g_hash_table_contains(roots, GINT_TO_POINTER(pid)))
			return true;
		pid = GPOINTER_TO_INT(g_hash_table_lookup(parents, GINT_TO_POINTER(pid)));
	}
	return false;
}

GArray *pl_proc_family(const GArray *roots)
{
	g_autoptr(GArray) all = pl_proc_processes();
	g_autoptr(GHashTable) parents = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) root_set = g_hash_table_new(NULL, NULL);
	GArray *family = g_array_new(FALSE, FALSE, sizeof(pid_t));
	struct pl_task_status status;

	for (guint i = 0; i < roots->len; i++)
		g_hash_table_add(root_set, GINT_TO_POINTER(g_array_index(roots, pid_t, i)));
	for (guint i = 0; i < all->len; i++) {
		pid_t pid = g_array_index(all, pid_t, i);

		if (pl_proc_status(pid, &status))
			g_hash_table_insert(parents, GINT_TO_POINTER(pid), GINT_TO_POINTER(status.parent));
	}
	for (guint i = 0; i < all->len; i++)
		if (descends_from(parents, root_set, g_array_index(all, pid_t, i)))
			g_array_append_val(family, g_array_index(all, pid_t, i));
	return family;
}

u64 pl_proc_own_map_bytes(void)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) fds = numbered_entries("/proc/self/fdinfo");
	u64 total = 0;

	for (guint i = 0; i < fds->len; i++) {
		g_autofree char *text = pl_sysfile_read("/proc/self/fdinfo/%d", g_array_index(fds, int, i));
		bool is_map = text && strstr(text, "\nmap_type:");

		/* Several descriptors may lead to one map. */
		if (is_map && g_hash_table_add(seen, GSIZE_TO_POINTER(status_number(text, "\nmap_id:"))))
			total += status_number(text, "\nmemlock:");
	}
	return total;
}

bool pl_proc_in_pid_namespace(void)
{
	struct stat status;

	return !pl_kernel_file_stat("/proc/self/ns/pid", &status) && status.st_ino != INITIAL_PID_NAMESPACE;
}

bool pl_proc_check_self(GError **error)
{
	struct stat status;

	if (!pl_kernel_file_stat("/proc/self", &status))
		return true;
	return pl_fail(error, PL_ERROR_SYSTEM,
		       "probelet cannot find itself in /proc, and mounting one of its own needs CAP_SYS_ADMIN\n"
		       "have root run: " PL_MOUNT_PROC);
}

bool pl_proc_check(GError **error)
{
	g_autofree char *self = g_file_read_link("/proc/self", NULL);

	if (!self && access("/proc/sys", F_OK))
		return pl_fail(error, PL_ERROR_SYSTEM,
			       "/proc is not mounted, so running processes cannot be found\n"
			       "trace a command instead, or run: " PL_MOUNT_PROC);
	if (self && g_ascii_strtoll(self, NULL, 10) == getpid())
		return true;
	return pl_fail(error, PL_ERROR_SYSTEM,
		       "/proc does not show probelet's own pid namespace, so running processes cannot be found\n"
		       "mount one that does, as 'unshare --mount-proc' would");
}
