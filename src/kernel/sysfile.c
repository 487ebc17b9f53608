#include "kernel/sysfile.h"

#include <fcntl.h>

#include "base/fd.h"
#include "base/kernel_files.h"

char *pl_sysfile_read_at(int directory, const char *path)
{
	pl_autofd int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? NULL : pl_read_to_end(fd, NULL);
}

char *pl_sysfile_read(const char *path_format, ...)
{
	va_list arguments;

	va_start(arguments, path_format);
	g_autofree char *path = g_strdup_vprintf(path_format, arguments);
	va_end(arguments);
	return pl_kernel_file_read(path, NULL);
}

s64 pl_sysfile_number(const char *path, s64 otherwise)
{
	g_autofree char *text = pl_kernel_file_read(path, NULL);

	return text ? g_ascii_strtoll(text, NULL, 10) : otherwise;
}
