#include "perfdata/window.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

void pl_window_compact(struct pl_window *window, size_t size)
{
	if (window->start)
		memmove(window->data, window->data + window->start, pl_window_held(window));
	window->end -= window->start;
	window->start = 0;
	if (!window->data || size > window->capacity) {
		window->capacity = MAX(window->capacity, size);
		window->data = g_realloc(window->data, window->capacity);
	}
}

bool pl_window_fill(struct pl_window *window, size_t size)
{
	if (window->offset > window->limit || size > window->limit - window->offset)
		return false;
	pl_window_compact(window, size);
	while (window->end < size && !window->errnum) {
		u64 at = window->offset + window->end;
		size_t wanted = MIN(window->capacity - window->end, window->limit - at);
		ssize_t got = window->is_pipe ? read(window->fd, window->data + window->end, wanted)
					      : pread(window->fd, window->data + window->end, wanted, at);

		if (!got)
			return false;
		if (got > 0)
			window->end += got;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = window->fd, .events = POLLIN }, 1, -1);
		else if (errno != EINTR)
			window->errnum = errno;
	}
	return !window->errnum;
}

bool pl_window_skip(struct pl_window *window, u64 size)
{
	while (size) {
		if (!pl_window_peek(window, 1))
			return false;

		size_t step = MIN(size, pl_window_held(window));

		window->start += step;
		window->offset += step;
		size -= step;
	}
	return true;
}

void pl_window_release(struct pl_window *window)
{
	g_clear_pointer(&window->data, g_free);
	window->start = window->end = 0;
}

int pl_open_scratch_file(GError **error)
{
	int fd = open(g_get_tmp_dir(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);

	if (fd < 0)
		pl_fail_errno(error, errno, "cannot make a temporary file in %s (TMPDIR can name another folder)",
			      g_get_tmp_dir());
	return fd;
}
