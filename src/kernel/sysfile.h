/* Reads the small text files of procfs, sysfs and tracefs, whose absence is often an answer and not an error. */
#pragma once

#include "base/types.h"

/* The whole file, or NULL with errno set. */
char *pl_sysfile_read_at(int directory, const char *path);
char *pl_sysfile_read(const char *path_format, ...) G_GNUC_PRINTF(1, 2);
/* The number that the file starts with, or @otherwise when it cannot be read. */
s64 pl_sysfile_number(const char *path, s64 otherwise);
