#include "perfdata/spill_queue.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

#include "perfdata/read_buffer.h"

#define LINK_OFFSET offsetof(struct pl_spill_label, link)

static bool check_transfer(ssize_t done, size_t wanted, GError **error)
{
	if (done == (ssize_t)wanted)
		return true;
	return pl_fail_errno(error, done < 0 ? errno : ENOSPC,
			     "cannot use a temporary file (TMPDIR can name another folder)");
}

static bool read_at(const struct pl_spill_queue *queue, u64 offset, void *data, size_t size, GError **error)
{
	return check_transfer(pread(queue->fd, data, size, (off_t)offset), size, error);
}

bool pl_spill_queue_push(struct pl_spill_queue *queue, struct pl_spill_label label,
			 const struct perf_event_header *record, GError **error)
{
	const struct iovec parts[] = { { &label, sizeof(label) }, { (void *)record, record->size } };
	size_t size = sizeof(label) + record->size;

	if (queue->fd < 0)
		queue->fd = pl_open_scratch_file(error);
	if (queue->fd < 0)
		return false;
	if (!check_transfer(pwritev(queue->fd, parts, G_N_ELEMENTS(parts), (off_t)queue->tail), size, error))
		return false;
	queue->tail += size;
	return true;
}

bool pl_spill_queue_read(const struct pl_spill_queue *queue, u64 offset, struct pl_spill_entry *entry, GError **error)
{
	const size_t start = offsetof(struct pl_spill_entry, body);

	if (!read_at(queue, offset, entry, start, error))
		return false;
	return read_at(queue, offset + start, entry->body, entry->record.size - sizeof(entry->record), error);
}

bool pl_spill_queue_read_link(const struct pl_spill_queue *queue, u64 offset, u64 *link, GError **error)
{
	return read_at(queue, offset + LINK_OFFSET, link, sizeof(*link), error);
}

bool pl_spill_queue_set_link(const struct pl_spill_queue *queue, u64 offset, u64 link, GError **error)
{
	return check_transfer(pwrite(queue->fd, &link, sizeof(link), (off_t)(offset + LINK_OFFSET)), sizeof(link),
			      error);
}

void pl_spill_queue_pop(struct pl_spill_queue *queue, const struct pl_spill_entry *entry)
{
	queue->head += sizeof(entry->label) + entry->record.size;
	if (pl_spill_queue_is_empty(queue))
		queue->head = queue->tail = 0;
}
