#include "output/ctf/directory.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/outfile.h"

struct file {
	char *name;
	int fd;
	bool is_linked;
};

struct pl_ctf_folder {
	char *path;
	char *name; /* in @parent */
	int parent;
	mode_t mode;
	bool replace;
	GArray *files; /* struct file */
	/* Where the files get their names. It exists from the start only where O_TMPFILE does not work. */
	char *staging_name;
	int staging;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

static char *hidden_name(void)
{
	return g_strdup_printf(".probelet-%08x%08x", g_random_int(), g_random_int());
}

static int open_folder(int parent, const char *name)
{
	return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static DIR *list_folder(int parent, const char *name)
{
	int fd = open_folder(parent, name);

	return fd < 0 ? NULL : fdopendir(fd);
}

static bool is_trace_file(const char *name)
{
	return !strcmp(name, PL_CTF_METADATA) || g_str_has_prefix(name, PL_CTF_STREAM_PREFIX);
}

static bool is_dots(const char *name)
{
	return !strcmp(name, ".") || !strcmp(name, "..");
}

static void remove_trace(int parent, const char *name)
{
	g_autoptr(DIR) listing = list_folder(parent, name);

	for (const struct dirent *entry; listing && (entry = readdir(listing));)
		if (is_trace_file(entry->d_name))
			unlinkat(dirfd(listing), entry->d_name, 0);
	unlinkat(parent, name, AT_REMOVEDIR);
}

static bool check_existing(const struct pl_ctf_folder *folder, GError **error)
{
	g_autoptr(DIR) listing = list_folder(folder->parent, folder->name);
	bool holds_trace = false;

	if (!listing)
		return errno == ENOENT || pl_fail_errno(error, errno, "cannot put a CTF folder at %s", folder->path);
	for (const struct dirent *entry; (entry = readdir(listing));) {
		if (is_trace_file(entry->d_name))
			holds_trace = true;
		else if (!is_dots(entry->d_name))
			return pl_fail(error, PL_ERROR_SYSTEM,
				       "%s exists and holds '%s', which is no part of a CTF trace; name a new folder",
				       folder->path, entry->d_name);
	}
	if (holds_trace && !folder->replace)
		return pl_fail(error, PL_ERROR_SYSTEM, "%s already exists; use -f to replace it", folder->path);
	return true;
}

struct pl_ctf_folder *pl_ctf_folder_open(const char *path, mode_t mode, bool replace, GError **error)
{
	g_autoptr(pl_ctf_folder) folder = g_new(struct pl_ctf_folder, 1);
	g_autofree char *last = g_path_get_basename(path);

	*folder = (struct pl_ctf_folder){
		.path = g_strdup(path),
		.parent = -1,
		.mode = mode,
		.replace = replace,
		.files = g_array_new(false, false, sizeof(struct file)),
		.staging = -1,
	};
	if (is_dots(last) || !strcmp(last, "/") || !strcmp(path, "-")) {
		pl_fail(error, PL_ERROR_USAGE, "a CTF trace needs a folder of its own, such as out.ctf, not '%s'",
			path);
		return NULL;
	}
	for (char *end = strchr(folder->path, '\0'); end[-1] == '/';)
		*--end = '\0';
	folder->parent = pl_open_parent(folder->path, &folder->name, error);
	return folder->parent >= 0 && check_existing(folder, error) ? g_steal_pointer(&folder) : NULL;
}

const char *pl_ctf_folder_path(const struct pl_ctf_folder *folder)
{
	return folder->path;
}

static bool make_staging(struct pl_ctf_folder *folder)
{
	mode_t searchable = (folder->mode & 0444) >> 2;

	if (folder->staging_name)
		return true;
	folder->staging_name = hidden_name();
	if (mkdirat(folder->parent, folder->staging_name, folder->mode | searchable | 0700))
		return false;
	folder->staging = open_folder(folder->parent, folder->staging_name);
	return folder->staging >= 0;
}

int pl_ctf_folder_add(struct pl_ctf_folder *folder, const char *name, GError **error)
{
	struct file file = { .fd = openat(folder->parent, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, folder->mode) };

	if (file.fd < 0 && errno == EOPNOTSUPP && make_staging(folder)) {
		file.fd = openat(folder->staging, name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, folder->mode);
		file.is_linked = true;
	}
	if (file.fd < 0) {
		pl_fail_errno(error, errno, "cannot create %s/%s%s", folder->path, name,
			      errno == EMFILE ? " (each CPU needs a file: raise 'ulimit -n')" : "");
		return -1;
	}
	file.name = g_strdup(name);
	g_array_append_val(folder->files, file);
	return file.fd;
}

static bool link_files(struct pl_ctf_folder *folder)
{
	for (guint i = 0; i < folder->files->len; i++) {
		const struct file *file = &g_array_index(folder->files, struct file, i);

		if (!file->is_linked && pl_link_unnamed(file->fd, folder->staging, file->name))
			return false;
	}
	return true;
}

bool pl_ctf_folder_publish(struct pl_ctf_folder *folder, GError **error)
{
	g_autofree char *old = hidden_name();
	int parent = folder->parent;

	if (!check_existing(folder, error))
		return false;
	if (!make_staging(folder) || !link_files(folder))
		return pl_fail_errno(error, errno, "cannot create %s", folder->path);

	/* A rename replaces only an empty folder. */
	bool moved_aside = folder->replace && !renameat(parent, folder->name, parent, old);

	if (renameat(parent, folder->staging_name, parent, folder->name)) {
		pl_fail_errno(error, errno, "cannot create %s", folder->path);
		if (moved_aside)
			renameat(parent, old, parent, folder->name);
		return false;
	}
	g_clear_pointer(&folder->staging_name, g_free);
	if (moved_aside)
		remove_trace(parent, old);
	return true;
}

void pl_ctf_folder_free(struct pl_ctf_folder *folder)
{
	for (guint i = 0; i < folder->files->len; i++) {
		struct file *file = &g_array_index(folder->files, struct file, i);

		pl_close(&file->fd);
		g_free(file->name);
	}
	if (folder->staging_name)
		remove_trace(folder->parent, folder->staging_name);
	pl_close(&folder->staging);
	pl_close(&folder->parent);
	g_array_unref(folder->files);
	g_free(folder->staging_name);
	g_free(folder->name);
	g_free(folder->path);
	g_free(folder);
}
