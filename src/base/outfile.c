#include "base/outfile.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/fd.h"

#define MAX_LINKS 40

static bool is_trusted(uid_t owner)
{
	return owner == 0 || owner == geteuid();
}

/* Links such as /proc/self/fd/1 are the kernel's, and only the kernel can follow them. */
static bool is_in_procfs(int fd)
{
	struct statfs system;

	return !fstatfs(fd, &system) && system.f_type == PROC_SUPER_MAGIC;
}

/* A path, partly walked. */
struct walk {
	const char *path;
	int directory;
	char *rest;
	unsigned int links;
};

static bool follow(struct walk *walk, int link, const struct stat *status, const char *name, GError **error)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(link, "", target, sizeof(target));

	if (!is_trusted(status->st_uid))
		return pl_fail(error, PL_ERROR_SYSTEM,
			       "will not write %s: '%s' is a symbolic link that belongs to another user (uid %u); "
			       "remove it, or name the real path",
			       walk->path, name, status->st_uid);
	if (length < 0 || ++walk->links > MAX_LINKS)
		return pl_fail_errno(error, length < 0 ? errno : ELOOP, "cannot write %s", walk->path);

	g_autofree char *rest = walk->rest;

	walk->rest = g_strdup_printf("%.*s%s", (int)length, target, rest);
	if (target[0] == '/') {
		pl_close(&walk->directory);
		walk->directory = open("/", O_PATH | O_CLOEXEC);
	}
	return true;
}

/* Takes one component. Sets @last when that was the end. */
static bool step(struct walk *walk, char **last, GError **error)
{
	const char *start = walk->rest + strspn(walk->rest, "/");
	const char *end = strchrnul(start, '/');
	g_autofree char *name = end > start ? g_strndup(start, end - start) : g_strdup(".");
	pl_autofd int entry = openat(walk->directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status = {};

	memmove(walk->rest, end, strlen(end) + 1);
	if (entry < 0 ? errno != ENOENT || walk->rest[0] : fstat(entry, &status))
		return pl_fail_errno(error, errno, "cannot write %s", walk->path);
	if (S_ISLNK(status.st_mode) && !is_in_procfs(entry))
		return follow(walk, entry, &status, name, error);
	if (!walk->rest[0]) {
		*last = g_steal_pointer(&name);
		return true;
	}
	if (S_ISLNK(status.st_mode)) {
		pl_close(&entry);
		entry = openat(walk->directory, name, O_PATH | O_CLOEXEC);
	}
	pl_close(&walk->directory);
	walk->directory = g_steal_fd(&entry);
	return true;
}

int pl_open_parent(const char *path, char **name, GError **error)
{
	struct walk walk = { path, open(path[0] == '/' ? "/" : ".", O_PATH | O_CLOEXEC), g_strdup(path), 0 };

	*name = NULL;
	while (!*name && step(&walk, name, error))
		;
	if (!*name)
		pl_close(&walk.directory);
	g_free(walk.rest);
	return walk.directory;
}

int pl_open_directory(const char *path, mode_t mode, GError **error)
{
	g_autofree char *above = g_path_get_dirname(path);
	g_autofree char *name = NULL;
	bool lacks_above = access(above, F_OK) && errno == ENOENT && strcmp(above, path) != 0;
	pl_autofd int made = lacks_above ? pl_open_directory(above, mode, error) : -1;

	if (lacks_above && made < 0)
		return -1;

	pl_autofd int parent = pl_open_parent(path, &name, error);

	if (parent < 0)
		return -1;

	bool exists = !mkdirat(parent, name, mode) || errno == EEXIST;
	int directory = exists ? openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;

	if (directory < 0)
		pl_fail_errno(error, errno, "cannot write %s", path);
	return directory;
}

static bool refuse_existing(const struct pl_outfile *file, GError **error)
{
	return pl_fail(error, PL_ERROR_SYSTEM, "%s already exists; -f overwrites it", file->path);
}

static char *temporary_name(void)
{
	return g_strdup_printf(".probelet-%08x%08x", g_random_int(), g_random_int());
}

static int open_unnamed(struct pl_outfile *file, mode_t mode)
{
	int fd = openat(file->directory, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);

	if (fd >= 0 || errno != EOPNOTSUPP)
		return fd;
	/* Network file systems have no unnamed files. */
	file->temporary = temporary_name();
	return openat(file->directory, file->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
}

static bool open_target(struct pl_outfile *file, mode_t mode, GError **error)
{
	struct stat status;
	bool exists = !fstatat(file->directory, file->name, &status, AT_SYMLINK_NOFOLLOW);

	file->in_place = exists && !S_ISREG(status.st_mode);
	if (exists && !file->in_place && file->existing == PL_EXISTING_REFUSE)
		return refuse_existing(file, error);
	if (file->in_place && S_ISFIFO(status.st_mode) && !is_trusted(status.st_uid))
		return pl_fail(error, PL_ERROR_SYSTEM,
			       "will not write %s: it is a pipe that belongs to another user (uid %u)", file->path,
			       status.st_uid);
	if (file->in_place)
		file->out.fd = openat(file->directory, file->name,
				      O_WRONLY | O_CLOEXEC | O_NOCTTY |
					      (is_in_procfs(file->directory) ? O_APPEND : O_NOFOLLOW));
	else
		file->out.fd = open_unnamed(file, mode);
	if (file->out.fd < 0)
		return pl_fail_errno(error, errno, "cannot write %s", file->path);
	return true;
}

struct pl_outfile *pl_outfile_open(const char *path, mode_t mode, enum pl_existing existing, GError **error)
{
	g_autoptr(pl_outfile) file = g_new0(struct pl_outfile, 1);

	file->path = g_strdup(path);
	file->existing = existing;
	file->directory = -1;
	if (!strcmp(path, "-")) {
		file->in_place = true;
		pl_buffer_init_fd(&file->out, STDOUT_FILENO, "standard output");
		return g_steal_pointer(&file);
	}
	pl_buffer_init_fd(&file->out, -1, file->path);
	file->directory = pl_open_parent(path, &file->name, error);
	return file->directory >= 0 && open_target(file, mode, error) ? g_steal_pointer(&file) : NULL;
}

/* The first way needs CAP_DAC_READ_SEARCH before Linux 6.10, and the second needs /proc. */
int pl_link_unnamed(int fd, int directory, const char *name)
{
	g_autofree char *self = g_strdup_printf("/proc/self/fd/%d", fd);

	if (!linkat(fd, "", directory, name, AT_EMPTY_PATH))
		return 0;
	return errno == ENOENT ? linkat(AT_FDCWD, self, directory, name, AT_SYMLINK_FOLLOW) : -1;
}

/* Fails with EEXIST when the name is taken. */
static int take_name(struct pl_outfile *file)
{
	if (!file->temporary)
		return pl_link_unnamed(file->out.fd, file->directory, file->name);
	if (!faccessat(file->directory, file->name, F_OK, AT_SYMLINK_NOFOLLOW)) {
		errno = EEXIST;
		return -1;
	}
	return renameat(file->directory, file->temporary, file->directory, file->name);
}

/* The name never stops leading to a whole file, the old one or the new. */
static int replace(struct pl_outfile *file)
{
	g_autofree char *name = g_steal_pointer(&file->name);
	g_autofree char *old = g_strconcat(name, ".old", NULL);
	int status = 0;

	if (!file->temporary) {
		file->name = temporary_name();
		status = take_name(file);
		file->temporary = file->name;
	}
	file->name = g_steal_pointer(&name);
	if (!status && file->existing == PL_EXISTING_KEEP_OLD) {
		unlinkat(file->directory, old, 0);
		status = linkat(file->directory, file->name, file->directory, old, 0) &&
			 renameat(file->directory, file->name, file->directory, old);
	}
	return status ?: renameat(file->directory, file->temporary, file->directory, file->name);
}

bool pl_outfile_publish(struct pl_outfile *file, GError **error)
{
	if (!pl_buffer_flush(&file->out, error))
		return false;
	if (file->published || file->in_place)
		return true;

	int status = take_name(file);

	if (status && errno == EEXIST) {
		if (file->existing == PL_EXISTING_REFUSE)
			return refuse_existing(file, error);
		status = replace(file);
	}
	file->published = !status;
	if (!file->published)
		return pl_fail_errno(error, errno, "cannot create %s", file->path);
	return true;
}

void pl_outfile_remove_beside(const struct pl_outfile *file, const char *path)
{
	g_autofree char *name = g_path_get_basename(path);

	unlinkat(file->directory, name, 0);
}

void pl_outfile_free(struct pl_outfile *file)
{
	if (!file)
		return;
	if (file->temporary && !file->published)
		unlinkat(file->directory, file->temporary, 0);
	if (file->directory >= 0)
		pl_close(&file->out.fd);
	pl_close(&file->directory);
	pl_buffer_clear(&file->out);
	g_free(file->temporary);
	g_free(file->name);
	g_free(file->path);
	g_free(file);
}

bool pl_is_same_file(const char *input, const char *output)
{
	struct stat from, to;

	return !(strcmp(input, "-") ? stat(input, &from) : fstat(STDIN_FILENO, &from)) && strcmp(output, "-") &&
	       !stat(output, &to) && S_ISREG(from.st_mode) && from.st_dev == to.st_dev && from.st_ino == to.st_ino;
}

bool pl_check_not_input(const char *input, const char *output, const char *what, GError **error)
{
	if (!pl_is_same_file(input, output))
		return true;
	return pl_fail(error, PL_ERROR_USAGE, "%s is %s itself; name another file for the output", output, what);
}
