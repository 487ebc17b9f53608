/* Jobs for the toolbox's scripts about files. */
/* build: -O0 */
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/uio.h>

#include "jobs.h"

static char data[64 * 65536];

static int new_file(const char *name)
{
	return MUST(open(name, O_RDWR | O_CREAT | O_EXCL, 0600));
}

/* A file's I/O, and a pipe's, which is no file's. */
static void transfers(char **unused)
{
	int fd = new_file("toolbox-data"), ends[2];

	MUST(write(fd, data, 3000));
	MUST(writev(fd, &(struct iovec){ data, 500 }, 1));
	MUST(fsync(fd));
	MUST(pread(fd, data, 5000, 1000));
	MUST(pipe(ends));
	MUST(write(ends[1], data, 7));
	MUST(read(ends[0], data, 7));
}

/* Reads three pages that are only on the disk, and then reads them again. */
static void cold_reads(char **unused)
{
	int fd = new_file("toolbox-data"), page = getpagesize();

	MUST(write(fd, data, 8 * page));
	MUST(fsync(fd));
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
	for (int i = 0; i < 6; i++)
		MUST(pread(fd, data, 100, i % 3 * 2 * page));
	fact("page", page);
}

static void stats(char **unused)
{
	int fd = new_file("toolbox-there");
	struct statfs file_system;
	struct statx extended;
	struct stat status;

	MUST(syscall(SYS_newfstatat, AT_FDCWD, "toolbox-there", &status, 0));
	MUST(syscall(SYS_newfstatat, fd, "", &status, AT_EMPTY_PATH));
	statx(AT_FDCWD, "toolbox-absent", 0, STATX_SIZE, &extended);
	MUST(statfs("toolbox-there", &file_system));
}

static void syncs(char **unused)
{
	int fd = new_file("toolbox-data");

	MUST(fsync(fd));
	MUST(fdatasync(fd));
	MUST(sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE));
	syncfs(-1);
}

/* Deletes a file that it created, a folder, and a name that is not there. Another file stays. */
static void deletes(char **unused)
{
	close(new_file("toolbox-brief"));
	close(new_file("toolbox-kept"));
	MUST(mkdir("toolbox-folder", 0700));
	usleep(50000);
	close(MUST(open("toolbox-brief", O_RDWR | O_CREAT, 0600)));
	MUST(unlink("toolbox-brief"));
	MUST(rmdir("toolbox-folder"));
	unlink("toolbox-absent");
}

/* The cache has what mkdir() made, and none of the absent names. */
static void look_ups(char **unused)
{
	MUST(mkdir("toolbox-folder", 0700));
	for (int i = 0; i < 5; i++)
		MUST(access("toolbox-folder", F_OK));
	access("toolbox-folder/first/more", F_OK);
	open("toolbox-folder/second", O_RDONLY);
}

static void mounts(char **unused)
{
	MUST(mkdir("place", 0700));
	MUST(mount("toolbox", "place", "tmpfs", MS_NOEXEC, NULL));
	MUST(mount(NULL, "place", NULL, MS_PRIVATE, NULL));
	MUST(umount2("place", MNT_DETACH));
	umount2("place", 0);

	int context = MUST(fsopen("tmpfs", 0));

	MUST(fsconfig(context, FSCONFIG_SET_STRING, "source", "stepwise", 0));
	MUST(fsconfig(context, FSCONFIG_SET_STRING, "size", "1m", 0));
	MUST(fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0));
	MUST(move_mount(MUST(fsmount(context, 0, 0)), "", AT_FDCWD, "place", MOVE_MOUNT_F_EMPTY_PATH));
	MUST(open_tree(AT_FDCWD, "place", OPEN_TREE_CLONE));
	MUST(umount2("place", MNT_DETACH));
}

/* The second round makes only the file's own 64 pages dirty. */
static void dirty_pages(char **unused)
{
	int fd = new_file("toolbox-data");

	for (int round = 0; round < 2; round++) {
		MUST(pwrite(fd, data, 64 * getpagesize(), 0));
		MUST(syncfs(fd));
	}
}

int main(int argc, char **argv)
{
	static const struct job jobs[] = { JOB(transfers), JOB(cold_reads), JOB(stats),	      JOB(syncs), JOB(deletes),
					   JOB(look_ups),  JOB(mounts),	    JOB(dirty_pages), {} };

	return run_job(jobs, argv);
}
