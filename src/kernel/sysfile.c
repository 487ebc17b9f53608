#include "kernel/sysfile.h"

#include <fcntl.h>

#include "base/fd.h"

char *pl_sysfile_read_at(int folder, const char *path)
{
	pl_autofd int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
	char chunk[4096];
	ssize_t size;

	if (fd < 0)
		return NULL;

	GString *text = g_string_new(NULL);

	while ((size = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)))) > 0)
		g_string_append_len(text, chunk, size);
	return g_string_free(text, size < 0);
}

char *pl_sysfile_read(const char *path_format, ...)
{
	va_list arguments;

	va_start(arguments, path_format);
	g_autofree char *path = g_strdup_vprintf(path_format, arguments);
	va_end(arguments);
	return pl_sysfile_read_at(AT_FDCWD, path);
}

s64 pl_sysfile_number(const char *path, s64 otherwise)
{
	g_autofree char *text = pl_sysfile_read_at(AT_FDCWD, path);

	return text ? g_ascii_strtoll(text, NULL, 10) : otherwise;
}
