#include "base/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <zlib.h>

#include "base/fd.h"
#include "base/home.h"

#define MAX_ENTRIES 256
#define MAX_ENTRY_SIZE (64 << 20)

static char *directory_path(void)
{
	g_autofree char *path = pl_cache_directory();

	return g_canonicalize_filename(path, NULL);
}

static bool is_private(const struct stat *status)
{
	return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

/* Root makes no directory in another user's, where its owner could neither use nor remove it. */
static bool may_create_in(int directory)
{
	struct stat status;

	return !fstat(directory, &status) && (status.st_uid == geteuid() || status.st_mode & S_IWOTH);
}

static int descend(int parent, const char *name, bool create, GError **error)
{
	if (create && may_create_in(parent) && mkdirat(parent, name, 0700) && errno != EEXIST) {
		pl_fail_errno(error, errno, "cannot make '%s'", name);
		return -1;
	}

	pl_autofd int fd = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (fd >= 0 && !fstat(fd, &status) && S_ISLNK(status.st_mode)) {
		if (status.st_uid && status.st_uid != geteuid()) {
			pl_fail(error, PL_ERROR_SYSTEM, "'%s' is another user's symbolic link", name);
			return -1;
		}
		close(fd);
		fd = openat(parent, name, O_PATH | O_CLOEXEC);
	}
	if (fd < 0 && errno == ENOENT && !may_create_in(parent))
		pl_fail(error, PL_ERROR_SYSTEM, "'%s' would be in another user's folder", name);
	else if (fd < 0)
		pl_fail_errno(error, errno, "cannot open '%s'", name);
	return g_steal_fd(&fd);
}

static int open_directory(bool create, GError **error)
{
	g_autofree char *path = directory_path();
	g_auto(GStrv) names = g_strsplit(path + 1, "/", -1);
	pl_autofd int fd = open("/", O_PATH | O_CLOEXEC);
	struct stat status;

	for (char **name = names; *name; name++) {
		pl_autofd int parent = fd;

		fd = descend(parent, *name, create, error);
		if (fd < 0)
			break;
	}
	if (fd >= 0 && !fstat(fd, &status) && S_ISDIR(status.st_mode) && is_private(&status))
		return g_steal_fd(&fd);
	if (fd >= 0)
		pl_fail(error, PL_ERROR_SYSTEM, "it is not a folder that only this user can write to");
	g_prefix_error(error, "%s: ", path);
	return -1;
}

char *pl_cache_check(GError **error)
{
	pl_autofd int directory = open_directory(true, error);

	return directory < 0 ? NULL : directory_path();
}

/* It covers the name too, so that an entry cannot stand in for another. */
static u32 checksum(const char *name, const void *data, size_t size)
{
	return crc32_z(crc32_z(0, (const u8 *)name, strlen(name)), data, size);
}

GBytes *pl_cache_load(const char *name)
{
	pl_autofd int directory = open_directory(false, NULL);
	pl_autofd int fd = directory < 0 ? -1 : openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;
	u32 stored;

	if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode) || !is_private(&status) ||
	    status.st_size <= (off_t)sizeof(stored) || status.st_size > MAX_ENTRY_SIZE)
		return NULL;

	size_t size = status.st_size - sizeof(stored);
	g_autofree void *data = g_malloc(size);
	struct iovec parts[] = { { data, size }, { &stored, sizeof(stored) } };

	if (readv(fd, parts, 2) != status.st_size || stored != checksum(name, data, size))
		return NULL;
	futimens(fd, NULL);
	return g_bytes_new_take(g_steal_pointer(&data), size);
}

/* One store adds one entry, so dropping one keeps the number bounded. */
static void drop_oldest(int directory)
{
	struct dirent **files;
	int count = scandirat(directory, ".", &files, NULL, NULL);
	const char *oldest = NULL;
	time_t oldest_time = 0;

	for (int i = 0; count > MAX_ENTRIES && i < count; i++) {
		struct stat status;

		if (!fstatat(directory, files[i]->d_name, &status, AT_SYMLINK_NOFOLLOW) && S_ISREG(status.st_mode) &&
		    (!oldest || status.st_mtime < oldest_time)) {
			oldest = files[i]->d_name;
			oldest_time = status.st_mtime;
		}
	}
	if (oldest)
		unlinkat(directory, oldest, 0);
	for (int i = 0; i < count; i++)
		free(files[i]);
	if (count >= 0)
		free(files);
}

/* A larger file would raise SIGXFSZ. */
static bool is_within_file_limit(size_t size)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur;
}

/* Writes in place, where a temporary file could be left behind: an entry that was cut short fails its checksum. */
bool pl_cache_store(const char *name, GBytes *entry, GError **error)
{
	pl_autofd int directory = open_directory(true, error);
	g_autofree char *path = directory_path();

	if (directory < 0)
		return false;
	if (!is_within_file_limit(g_bytes_get_size(entry) + sizeof(u32)))
		return pl_fail_errno(error, EFBIG, "%s", path);
	unlinkat(directory, name, 0);
	drop_oldest(directory);

	size_t size;
	const void *data = g_bytes_get_data(entry, &size);
	u32 sum = checksum(name, data, size);
	struct iovec parts[] = { { (void *)data, size }, { &sum, sizeof(sum) } };
	pl_autofd int fd = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	/* Another probelet is storing the same entry. */
	if (fd < 0 && errno == EEXIST)
		return true;

	ssize_t written = fd < 0 ? -1 : writev(fd, parts, 2);
	int failure = written < 0 ? errno : ENOSPC;

	if (written == (ssize_t)(size + sizeof(sum)))
		return true;
	unlinkat(directory, name, 0);
	return pl_fail_errno(error, failure, "%s", path);
}
