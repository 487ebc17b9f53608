#include "perfdata/read_buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

void pl_read_buffer_compact(struct pl_read_buffer *buffer, size_t size)
{
	if (buffer->start)
		memmove(buffer->data, buffer->data + buffer->start, pl_read_buffer_held(buffer));
	buffer->end -= buffer->start;
	buffer->start = 0;
	if (!buffer->data || size > buffer->capacity) {
		buffer->capacity = MAX(buffer->capacity, size);
		buffer->data = g_realloc(buffer->data, buffer->capacity);
	}
}

bool pl_read_buffer_fill(struct pl_read_buffer *buffer, size_t size)
{
	if (buffer->offset > buffer->limit || size > buffer->limit - buffer->offset)
		return false;
	pl_read_buffer_compact(buffer, size);
	while (buffer->end < size && !buffer->errnum) {
		u64 at = buffer->offset + buffer->end;
		size_t wanted = MIN(buffer->capacity - buffer->end, buffer->limit - at);
		ssize_t got = buffer->is_pipe ? read(buffer->fd, buffer->data + buffer->end, wanted)
					      : pread(buffer->fd, buffer->data + buffer->end, wanted, at);

		if (!got)
			return false;
		if (got > 0)
			buffer->end += got;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = buffer->fd, .events = POLLIN }, 1, -1);
		else if (errno != EINTR)
			buffer->errnum = errno;
	}
	return !buffer->errnum;
}

bool pl_read_buffer_skip(struct pl_read_buffer *buffer, u64 size)
{
	while (size) {
		if (!pl_read_buffer_peek(buffer, 1))
			return false;

		size_t step = MIN(size, pl_read_buffer_held(buffer));

		buffer->start += step;
		buffer->offset += step;
		size -= step;
	}
	return true;
}

void pl_read_buffer_release(struct pl_read_buffer *buffer)
{
	g_clear_pointer(&buffer->data, g_free);
	buffer->start = buffer->end = 0;
}

int pl_open_scratch_file(GError **error)
{
	int fd = open(g_get_tmp_dir(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);

	if (fd < 0)
		pl_fail_errno(error, errno, "cannot make a temporary file in %s (TMPDIR can name another folder)",
			      g_get_tmp_dir());
	return fd;
}
