#include "bpf/link_pool.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/fd.h"

/* Long enough that the probes are as a rule gone when probelet is. */
#define PATIENCE_MILLISECONDS 1000

static int compare_descriptors(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

static void close_all(const GArray *links)
{
	for (guint i = 0; i < links->len; i++)
		close(g_array_index(links, int, i));
}

/* @kept is sorted. */
static void close_all_but(const GArray *kept)
{
	unsigned int next = 0;

	for (guint i = 0; i < kept->len; i++) {
		unsigned int fd = g_array_index(kept, int, i);

		if (fd > next)
			close_range(next, fd - 1, 0);
		next = fd + 1;
	}
	close_range(next, ~0U, 0);
}

/* The last close of a link is the one that waits. @parent reads as ended once the parent has closed its copies. */
static void G_GNUC_NORETURN close_last(const GArray *links, const GArray *kept, int parent)
{
	char byte;

	prctl(PR_SET_NAME, "probelet-detach");
	close_all_but(kept);
	if (TEMP_FAILURE_RETRY(read(parent, &byte, 1)) == 0)
		close_all(links);
	_exit(0);
}

/* Returns a socket to the new process, which reads as ended when that does. Without a process, it does so at once. */
static int start_detacher(const GArray *links)
{
	g_autoptr(GArray) kept = g_array_copy((GArray *)links);
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -1;
	g_array_append_val(kept, ends[1]);
	g_array_sort(kept, compare_descriptors);

	pid_t child = fork();

	if (child == 0) {
		/* A grandchild, so that nobody has to wait for it. */
		if (fork() == 0)
			close_last(links, kept, ends[1]);
		_exit(0);
	}
	if (child > 0)
		TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	close(ends[1]);
	return ends[0];
}

static void close_pool(void *data)
{
	struct pl_link_pool *pool = data;
	guint in_place = pool->may_stall ? 0 : PL_MAX_CLOSED_IN_PLACE;
	pl_autofd int detacher = pool->links->len > in_place ? start_detacher(pool->links) : -1;

	close_all(pool->links);
	g_array_unref(pool->links);
	if (detacher >= 0 && pool->may_stall) {
		shutdown(detacher, SHUT_WR);
		poll(&(struct pollfd){ .fd = detacher, .events = POLLIN }, 1, PATIENCE_MILLISECONDS);
	}
}

struct pl_link_pool *pl_link_pool_new(bool may_stall)
{
	struct pl_link_pool *pool = g_rc_box_new(struct pl_link_pool);

	*pool = (struct pl_link_pool){ g_array_new(false, false, sizeof(int)), may_stall };
	return pool;
}

struct pl_link_pool *pl_link_pool_share(GData **shared, const char *name, bool may_stall)
{
	struct pl_link_pool *pool = g_datalist_get_data(shared, name);

	if (!pool) {
		pool = pl_link_pool_new(may_stall);
		g_datalist_set_data_full(shared, name, pool, (GDestroyNotify)pl_link_pool_unref);
	}
	return g_rc_box_acquire(pool);
}

void pl_link_pool_unref(struct pl_link_pool *pool)
{
	g_rc_box_release_full(pool, close_pool);
}
