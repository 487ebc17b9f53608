#include "perfdata/backlog.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

#include "perfdata/window.h"

#define LINK_OFFSET offsetof(struct pl_backlog_label, link)

static bool check_transfer(ssize_t done, size_t wanted, GError **error)
{
	if (done == (ssize_t)wanted)
		return true;
	return pl_fail_errno(error, done < 0 ? errno : ENOSPC,
			     "cannot use a temporary file (TMPDIR can name another folder)");
}

static bool read_at(const struct pl_backlog *backlog, u64 offset, void *data, size_t size, GError **error)
{
	return check_transfer(pread(backlog->fd, data, size, (off_t)offset), size, error);
}

bool pl_backlog_add(struct pl_backlog *backlog, struct pl_backlog_label label, const struct perf_event_header *record,
		    GError **error)
{
	const struct iovec parts[] = { { &label, sizeof(label) }, { (void *)record, record->size } };
	size_t size = sizeof(label) + record->size;

	if (backlog->fd < 0)
		backlog->fd = pl_open_scratch_file(error);
	if (backlog->fd < 0)
		return false;
	if (!check_transfer(pwritev(backlog->fd, parts, G_N_ELEMENTS(parts), (off_t)backlog->tail), size, error))
		return false;
	backlog->tail += size;
	return true;
}

bool pl_backlog_read(const struct pl_backlog *backlog, u64 offset, struct pl_backlog_entry *entry, GError **error)
{
	const size_t start = offsetof(struct pl_backlog_entry, body);

	return read_at(backlog, offset, entry, start, error) &&
	       read_at(backlog, offset + start, entry->body, entry->record.size - sizeof(entry->record), error);
}

bool pl_backlog_read_link(const struct pl_backlog *backlog, u64 offset, u64 *link, GError **error)
{
	return read_at(backlog, offset + LINK_OFFSET, link, sizeof(*link), error);
}

bool pl_backlog_set_link(const struct pl_backlog *backlog, u64 offset, u64 link, GError **error)
{
	return check_transfer(pwrite(backlog->fd, &link, sizeof(link), (off_t)(offset + LINK_OFFSET)), sizeof(link),
			      error);
}

void pl_backlog_pass(struct pl_backlog *backlog, const struct pl_backlog_entry *entry)
{
	backlog->head += sizeof(entry->label) + entry->record.size;
	if (pl_backlog_is_empty(backlog))
		backlog->head = backlog->tail = 0;
}
