#include "base/buffer.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#define FD_CAPACITY (256 * 1024)

void pl_buffer_init_fd(struct pl_buffer *out, int fd, const char *name)
{
	*out = (struct pl_buffer){ .data = g_malloc(FD_CAPACITY), .capacity = FD_CAPACITY, .fd = fd, .name = name };
}

/* Returns 0, or the error number. */
static int write_all(int fd, const char *data, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t written = write(fd, data + done, length - done);

		if (written >= 0)
			done += written;
		else if (errno == EAGAIN) /* another user of the terminal or pipe made it non-blocking */
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			return errno;
	}
	return 0;
}

/* The thread has @block from when it is pushed to @work until it is pushed to @done. Anything else ends it. */
struct pl_write_behind {
	GThread *thread;
	GAsyncQueue *work;
	GAsyncQueue *done;
	struct pl_buffer block;
	bool is_busy;
};

static void *write_blocks(void *data)
{
	struct pl_write_behind *behind = data;
	struct pl_buffer *block = &behind->block;

	while (g_async_queue_pop(behind->work) == block) {
		block->errnum = write_all(block->fd, block->data, block->length);
		g_async_queue_push(behind->done, block);
	}
	return NULL;
}

void pl_buffer_write_behind(struct pl_buffer *out)
{
	struct pl_write_behind *behind = out->behind = g_new0(struct pl_write_behind, 1);

	behind->work = g_async_queue_new();
	behind->done = g_async_queue_new();
	pl_buffer_init_fd(&behind->block, out->fd, out->name);
	behind->thread = g_thread_try_new("write", write_blocks, behind, NULL);
}

static void wait_for_block(struct pl_buffer *out)
{
	if (!out->behind || !out->behind->is_busy)
		return;
	g_async_queue_pop(out->behind->done);
	out->behind->is_busy = false;
	out->errnum = out->behind->block.errnum;
}

static void hand_over(struct pl_buffer *out)
{
	struct pl_buffer *block = &out->behind->block;
	struct pl_buffer spare = *block;

	*block = *out;
	out->data = spare.data;
	out->capacity = spare.capacity;
	out->behind->is_busy = true;
	g_async_queue_push(out->behind->work, block);
}

static void drain(struct pl_buffer *out, bool may_defer)
{
	wait_for_block(out);
	if (!out->errnum && may_defer && out->behind && out->behind->thread)
		hand_over(out);
	else if (!out->errnum)
		out->errnum = write_all(out->fd, out->data, out->length);
	out->flushed += out->length;
	out->length = 0;
}

void pl_buffer_clear(struct pl_buffer *out)
{
	if (out->behind) {
		g_async_queue_push(out->behind->work, out);
		g_clear_pointer(&out->behind->thread, g_thread_join);
		g_async_queue_unref(out->behind->work);
		g_async_queue_unref(out->behind->done);
		g_free(out->behind->block.data);
		g_free(out->behind);
	}
	g_free(out->data);
	*out = (struct pl_buffer){};
}

bool pl_buffer_flush(struct pl_buffer *out, GError **error)
{
	if (out->name)
		drain(out, false);
	if (out->errnum)
		return pl_fail_errno(error, out->errnum, "cannot write to %s", out->name);
	return true;
}

void pl_buffer_make_room(struct pl_buffer *out, size_t size)
{
	if (out->name)
		drain(out, true);
	if (out->capacity - out->length > size)
		return;
	out->capacity = MAX(out->capacity * 2, out->length + size + 256);
	out->data = g_realloc(out->data, out->capacity);
}
