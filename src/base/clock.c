#include "base/clock.h"

#include "base/kernel_files.h"

#define OFFSET_LABEL "monotonic"

/* How far this process's time namespace is ahead of the machine. */
static s64 read_offset(void)
{
	g_autofree char *text = pl_kernel_file_read("/proc/self/timens_offsets", NULL);
	char *at = text ? strstr(text, OFFSET_LABEL) : NULL;

	if (!at)
		return 0;

	s64 seconds = g_ascii_strtoll(at + strlen(OFFSET_LABEL), &at, 10);

	return seconds * (s64)PL_SECOND + g_ascii_strtoll(at, NULL, 10);
}

u64 pl_clock_now(void)
{
	static gsize is_known;
	static s64 offset;
	struct timespec now;

	if (g_once_init_enter(&is_known)) {
		offset = read_offset();
		g_once_init_leave(&is_known, true);
	}
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * PL_SECOND + now.tv_nsec - offset;
}
