/*
 * The files under /proc and /sys, also in a root that has neither, such as a bare chroot. There they come from a mount
 * that is attached nowhere: no other process sees it, and it ends with its last descriptor. That takes CAP_SYS_ADMIN.
 * Any other path is used as it is.
 */
#pragma once

#include <stdio.h>
#include <sys/stat.h>

#include "base/types.h"

#define PL_MOUNT_PROC "mount -t proc proc /proc"
#define PL_MOUNT_SYS "mount -t sysfs sysfs /sys"

/* As open(), stat() and fopen() for reading. Descriptors close on exec. */
int pl_kernel_file_open(const char *path, int flags);
int pl_kernel_file_stat(const char *path, struct stat *status);
FILE *pl_kernel_file_stream(const char *path);
/* The whole file with a NUL after it, or NULL with errno set. @size may be NULL. */
char *pl_kernel_file_read(const char *path, size_t *size);

/*
 * For libbpf and the kernel, which take paths and no descriptors: calls @use with a path that leads to the file,
 * perhaps on another thread. Returns its result with its errno, or -1 when it could not be called.
 */
int pl_kernel_file_lend(const char *path, int (*use)(const char *path, void *data), void *data);

/* The rest of @fd, as pl_kernel_file_read() gives it. */
char *pl_read_to_end(int fd, size_t *size);
/* A new instance of the file system @type, attached nowhere; or -1 with errno set. */
int pl_mount_detached(const char *type);
