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

struct pl_ctf_directory {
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

static int open_directory(int parent, const char *name)
{
	return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static DIR *list_directory(int parent, const char *name)
{
	int fd = open_directory(parent, name);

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
	g_autoptr(DIR) listing = list_directory(parent, name);

	for (const struct dirent *entry; listing && (entry = readdir(listing));)
		if (is_trace_file(entry->d_name))
			unlinkat(dirfd(listing), entry->d_name, 0);
	unlinkat(parent, name, AT_REMOVEDIR);
}

static bool check_existing(const struct pl_ctf_directory *directory, GError **error)
{
	g_autoptr(DIR) listing = list_directory(directory->parent, directory->name);
	bool holds_trace = false;

	if (!listing) {
		if (errno != ENOENT)
			return pl_fail_errno(error, errno, "cannot put a CTF folder at %s", directory->path);
		return true;
	}
	for (const struct dirent *entry; (entry = readdir(listing));) {
		if (is_trace_file(entry->d_name))
			holds_trace = true;
		else if (!is_dots(entry->d_name))
			return pl_fail(error, PL_ERROR_SYSTEM,
				       "%s exists and holds '%s', which is no part of a CTF trace; name a new folder",
				       directory->path, entry->d_name);
	}
	if (holds_trace && !directory->replace)
		return pl_fail(error, PL_ERROR_SYSTEM, "%s already exists; use -f to replace it", directory->path);
	return true;
}

struct pl_ctf_directory *pl_ctf_directory_open(const char *path, mode_t mode, bool replace, GError **error)
{
	g_autoptr(pl_ctf_directory) directory = g_new(struct pl_ctf_directory, 1);
	g_autofree char *last = g_path_get_basename(path);

	*directory = (struct pl_ctf_directory){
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
	for (char *end = strchr(directory->path, '\0'); end[-1] == '/';)
		*--end = '\0';
	directory->parent = pl_open_parent(directory->path, &directory->name, error);
	return directory->parent >= 0 && check_existing(directory, error) ? g_steal_pointer(&directory) : NULL;
}

const char *pl_ctf_directory_path(const struct pl_ctf_directory *directory)
{
	return directory->path;
}

static bool make_staging(struct pl_ctf_directory *directory)
{
	mode_t searchable = (directory->mode & 0444) >> 2;

	if (directory->staging_name)
		return true;
	directory->staging_name = hidden_name();
	if (mkdirat(directory->parent, directory->staging_name, directory->mode | searchable | 0700))
		return false;
	directory->staging = open_directory(directory->parent, directory->staging_name);
	return directory->staging >= 0;
}

int pl_ctf_directory_add(struct pl_ctf_directory *directory, const char *name, GError **error)
{
	struct file file = { .fd = openat(directory->parent, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, directory->mode) };

	if (file.fd < 0 && errno == EOPNOTSUPP && make_staging(directory)) {
		file.fd = openat(directory->staging, name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, directory->mode);
		file.is_linked = true;
	}
	if (file.fd < 0) {
		pl_fail_errno(error, errno, "cannot create %s/%s%s", directory->path, name,
			      errno == EMFILE ? " (each CPU needs a file: raise 'ulimit -n')" : "");
		return -1;
	}
	file.name = g_strdup(name);
	g_array_append_val(directory->files, file);
	return file.fd;
}

static bool link_files(struct pl_ctf_directory *directory)
{
	for (guint i = 0; i < directory->files->len; i++) {
		const struct file *file = &g_array_index(directory->files, struct file, i);

		if (!file->is_linked && pl_link_unnamed(file->fd, directory->staging, file->name))
			return false;
	}
	return true;
}

bool pl_ctf_directory_publish(struct pl_ctf_directory *directory, GError **error)
{
	g_autofree char *old = hidden_name();
	int parent = directory->parent;

	if (!check_existing(directory, error))
		return false;
	if (!make_staging(directory) || !link_files(directory))
		return pl_fail_errno(error, errno, "cannot create %s", directory->path);

	/* A rename replaces only an empty directory. */
	bool moved_aside = directory->replace && !renameat(parent, directory->name, parent, old);

	if (renameat(parent, directory->staging_name, parent, directory->name)) {
		pl_fail_errno(error, errno, "cannot create %s", directory->path);
		if (moved_aside)
			renameat(parent, old, parent, directory->name);
		return false;
	}
	g_clear_pointer(&directory->staging_name, g_free);
	if (moved_aside)
		remove_trace(parent, old);
	return true;
}

void pl_ctf_directory_free(struct pl_ctf_directory *directory)
{
	for (guint i = 0; i < directory->files->len; i++) {
		struct file *file = &g_array_index(directory->files, struct file, i);

		pl_close(&file->fd);
		g_free(file->name);
	}
	if (directory->staging_name)
		remove_trace(directory->parent, directory->staging_name);
	pl_close(&directory->staging);
	pl_close(&directory->parent);
	g_array_unref(directory->files);
	g_free(directory->staging_name);
	g_free(directory->name);
	g_free(directory->path);
	g_free(directory);
}
