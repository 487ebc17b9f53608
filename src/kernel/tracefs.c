#include "kernel/tracefs.h"

#include <fcntl.h>

#include "base/fd.h"
#include "base/glob.h"
#include "base/kernel_files.h"
#include "base/nearest.h"
#include "kernel/sysfile.h"

#define USUAL_PLACE "/sys/kernel/tracing"

struct pl_tracefs {
	int root;
	GPtrArray *tracepoints;
};

struct pl_tracefs *pl_tracefs_new(void)
{
	struct pl_tracefs *tracefs = g_new0(struct pl_tracefs, 1);

	tracefs->root = -1;
	return tracefs;
}

void pl_tracefs_free(struct pl_tracefs *tracefs)
{
	if (!tracefs)
		return;
	pl_close(&tracefs->root);
	g_clear_pointer(&tracefs->tracepoints, g_ptr_array_unref);
	g_free(tracefs);
}

static bool find_root(struct pl_tracefs *tracefs, GError **error)
{
	if (tracefs->root >= 0)
		return true;

	pl_autofd int mounted = open(USUAL_PLACE, O_PATH | O_CLOEXEC);

	if (mounted >= 0 && (!faccessat(mounted, "events", F_OK, AT_EACCESS) || errno == EACCES))
		tracefs->root = g_steal_fd(&mounted);
	else
		tracefs->root = pl_mount_detached("tracefs");
	if (tracefs->root >= 0)
		return true;
	if (errno == ENODEV)
		return pl_fail(error, PL_ERROR_UNSUPPORTED, "this kernel has no tracepoints (CONFIG_EVENT_TRACING)");
	if (errno == EPERM)
		return pl_fail(
			error, PL_ERROR_SYSTEM,
			"tracepoints are listed in tracefs, which is not mounted, and mounting it needs CAP_SYS_ADMIN\n"
			"run probelet with sudo, or have root run: mount -t tracefs nodev " USUAL_PLACE);
	return pl_fail_errno(error, errno, "cannot mount tracefs");
}

static bool fail_access(const char *path, GError **error)
{
	if (errno != EACCES)
		return pl_fail_errno(error, errno, "cannot read %s in tracefs", path);
	return pl_fail(error, PL_ERROR_SYSTEM,
		       "this user may not read %s in tracefs (" USUAL_PLACE ")\n"
		       "run probelet with sudo, or give it CAP_DAC_READ_SEARCH",
		       path);
}

char *pl_tracefs_read(struct pl_tracefs *tracefs, const char *path, GError **error)
{
	if (!find_root(tracefs, error))
		return NULL;

	char *text = pl_sysfile_read_at(tracefs->root, path);

	if (!text)
		fail_access(path, error);
	return text;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

const GPtrArray *pl_tracefs_list(struct pl_tracefs *tracefs, GError **error)
{
	if (tracefs->tracepoints)
		return tracefs->tracepoints;

	g_autofree char *text = pl_tracefs_read(tracefs, "available_events", error);
	char *rest = text;

	if (!text)
		return NULL;
	tracefs->tracepoints = g_ptr_array_new_with_free_func(g_free);
	for (const char *line; (line = strsep(&rest, "\n"));)
		if (strchr(line, ':'))
			g_ptr_array_add(tracefs->tracepoints, g_strdup(line));
	g_ptr_array_sort(tracefs->tracepoints, compare_names);
	return tracefs->tracepoints;
}

static void fail_unknown(struct pl_tracefs *tracefs, const char *system, const char *name, GError **error)
{
	const GPtrArray *all = pl_tracefs_list(tracefs, error);
	g_autofree char *wanted = g_strconcat(system, ":", name, NULL);
	g_auto(pl_nearest) nearest = { .wanted = wanted };

	if (!all)
		return;
	for (guint i = 0; i < all->len; i++)
		pl_nearest_offer(&nearest, all->pdata[i]);
	pl_fail(error, PL_ERROR_USAGE, "unknown tracepoint '%s'%s\n'probelet list --tracepoints' shows this kernel's",
		wanted, pl_nearest_hint(&nearest));
}

static char *read_about(struct pl_tracefs *tracefs, const char *system, const char *name, const char *file,
			GError **error)
{
	if (!find_root(tracefs, error))
		return NULL;

	g_autofree char *path = g_strdup_printf("events/%s/%s/%s", system, name, file);
	bool plain = !strpbrk(system, "/.") && !strpbrk(name, "/.");
	char *text = plain ? pl_sysfile_read_at(tracefs->root, path) : NULL;

	if (text)
		return text;
	if (!plain || errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG)
		fail_unknown(tracefs, system, name, error);
	else
		fail_access(path, error);
	return NULL;
}

char *pl_tracefs_format(struct pl_tracefs *tracefs, const char *system, const char *name, GError **error)
{
	return read_about(tracefs, system, name, "format", error);
}

bool pl_tracefs_id(struct pl_tracefs *tracefs, const char *system, const char *name, u32 *id, GError **error)
{
	g_autofree char *text = read_about(tracefs, system, name, "id", error);

	if (text)
		*id = g_ascii_strtoull(text, NULL, 10);
	return text;
}

GPtrArray *pl_tracefs_glob(struct pl_tracefs *tracefs, const char *system, const char *name, GError **error)
{
	g_autoptr(GPtrArray) matches = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *pattern = g_strconcat(system, ":", name, NULL);
	u32 id;

	if (!pl_glob_has_wildcards(pattern)) {
		if (!pl_tracefs_id(tracefs, system, name, &id, error))
			return NULL;
		g_ptr_array_add(matches, g_steal_pointer(&pattern));
		return g_steal_pointer(&matches);
	}

	const GPtrArray *all = pl_tracefs_list(tracefs, error);

	if (!all)
		return NULL;
	for (guint i = 0; i < all->len; i++)
		if (pl_glob_match_string(pattern, all->pdata[i]))
			g_ptr_array_add(matches, g_strdup(all->pdata[i]));
	if (matches->len)
		return g_steal_pointer(&matches);
	fail_unknown(tracefs, system, name, error);
	return NULL;
}
