/* File descriptors that close at the end of their scope. g_steal_fd() hands one on. */
#pragma once

#include <errno.h>
#include <unistd.h>

static inline void pl_close(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

#define pl_autofd __attribute__((cleanup(pl_close)))
