#include "probe/attachment.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/fd.h"

const struct pl_attach_method pl_attach_nowhere = { 0 };

void pl_attachment_init(struct pl_attachment *attachment, const struct pl_site *site)
{
	*attachment = (struct pl_attachment){
		.site = site,
		.program_fd = -1,
		.fds = g_array_new(false, false, sizeof(int)),
		.wake_fd = -1,
	};
	g_array_set_clear_func(attachment->fds, (GDestroyNotify)pl_close);
}

void pl_attachment_clear(struct pl_attachment *attachment)
{
	g_array_unref(attachment->fds);
	pl_close(&attachment->program_fd);
	if (attachment->free_state)
		attachment->free_state(attachment->state);
}

bool pl_attachment_keep(struct pl_attachment *attachment, int fd)
{
	if (fd < 0)
		return false;
	g_array_append_val(attachment->fds, fd);
	return true;
}

void pl_attachment_run(const struct pl_attachment *attachment, struct pl_notes *notes)
{
	LIBBPF_OPTS(bpf_test_run_opts, options);

	if (bpf_prog_test_run_opts(attachment->program_fd, &options))
		pl_note(notes, "cannot run %s: %s", attachment->site->name, g_strerror(errno));
}
