#include "live/perf/set.h"

#include <sys/ioctl.h>

#include "base/fd.h"
#include "kernel/perf.h"
#include "live/sample_filter.h"
#include "arch/arch.h"
#include "live/perf/event_attr.h"

#define COPIES_IN_RING 256

static void free_event(void *element)
{
	struct pl_perf_event *event = element;

	pl_close(&event->cgroup_fd);
	g_free(event);
}

static void close_instance(void *element)
{
	pl_close(&((struct pl_perf_instance *)element)->fd);
}

static struct pl_perf_instance *instance_at(const struct pl_perf_set *set, guint index)
{
	return &g_array_index(set->instances, struct pl_perf_instance, index);
}

void pl_perf_set_init(struct pl_perf_set *set, struct pl_catalog *catalog, struct pl_notes *notes)
{
	*set = (struct pl_perf_set){
		.catalog = catalog,
		.notes = notes,
		.events = g_ptr_array_new_with_free_func(free_event),
		.rings = g_ptr_array_new_with_free_func((GDestroyNotify)pl_perf_ring_free),
		.instances = g_array_new(FALSE, FALSE, sizeof(struct pl_perf_instance)),
	};
	g_array_set_clear_func(set->instances, close_instance);
}

void pl_perf_set_clear(struct pl_perf_set *set)
{
	g_clear_pointer(&set->instances, g_array_unref);
	g_clear_pointer(&set->rings, g_ptr_array_unref);
	g_clear_pointer(&set->events, g_ptr_array_unref);
}

struct pl_perf_event *pl_perf_set_add(struct pl_perf_set *set, const char *name, const struct perf_event_attr *attr)
{
	struct pl_perf_event *event = g_new(struct pl_perf_event, 1);

	*event = (struct pl_perf_event){ pl_catalog_add(set->catalog, name, attr), .cgroup_fd = -1, .latest_fd = -1 };
	g_ptr_array_add(set->events, event);
	return event;
}

/* A sample takes the copy's full size in the ring, however little of the stack is in use. */
static void ask_for_stack_copy(const struct pl_perf_set *set, struct perf_event_attr *attr)
{
	u64 ring_size = 0;

	for (guint i = 0; i < set->rings->len; i++)
		ring_size = MAX(ring_size, ((const struct pl_perf_ring *)set->rings->pdata[i])->size);
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user = pl_register_mask();
	attr->sample_stack_user =
		CLAMP(ring_size / COPIES_IN_RING, MIN(PL_USER_STACK_DEFAULT, ring_size / 8), PL_USER_STACK_MAX);
}

static int open_event(const struct pl_perf_set *set, const struct pl_perf_event *event, pid_t task, int cpu)
{
	struct perf_event_attr attr = event->event->attr;
	bool in_cgroup = event->cgroup_fd >= 0;

	if (event->event->stack_copier == PL_COPIED_BY_KERNEL)
		ask_for_stack_copy(set, &attr);
	if (event->event->stack_copier == PL_COPIED_BY_BPF &&
	    !pl_sample_filters_read_samples(set->filters, event->event))
		attr.sample_type &= ~(u64)PERF_SAMPLE_CALLCHAIN;
	attr.read_format = set->read_format;
	return pl_perf_try_open(&attr, in_cgroup ? event->cgroup_fd : task, cpu,
				event->leader ? event->leader->latest_fd : -1, in_cgroup ? PERF_FLAG_PID_CGROUP : 0);
}

/* The kernel has only EINVAL for a group that its PMU cannot run, so the member is tried alone. */
static bool fail_to_open(const struct pl_perf_set *set, const struct pl_perf_event *event, const char *name, pid_t task,
			 int cpu, GError **error)
{
	int errnum = errno;
	struct pl_perf_event alone = { event->event, .cgroup_fd = event->cgroup_fd };
	pl_autofd int fd = errnum == EINVAL && event->leader ? open_event(set, &alone, task, cpu) : -1;

	if (fd < 0)
		return pl_perf_fail(error, errnum, name, &event->event->attr, task);
	return pl_fail(error, PL_ERROR_UNSUPPORTED,
		       "cannot open %s in the group of %s, though it opens alone\n"
		       "a group must fit in the counters of one PMU; split it",
		       name, event->leader->event->name);
}

static u64 id_of(int fd)
{
	u64 id = 0;

	ioctl(fd, PERF_EVENT_IOC_ID, &id);
	return id;
}

bool pl_perf_set_open(struct pl_perf_set *set, pid_t task, struct pl_perf_ring *ring, GError **error)
{
	guint first = set->instances->len;

	for (guint i = 0; i < set->events->len; i++) {
		struct pl_perf_event *event = set->events->pdata[i];
		const char *name = event->spec ? event->event->name : "the event that follows tasks";
		struct pl_perf_instance instance = { event, open_event(set, event, task, ring->cpu), ring->cpu };

		if (instance.fd < 0) {
			if (errno != ESRCH)
				return fail_to_open(set, event, name, task, ring->cpu, error);
			return true;
		}
		g_array_append_val(set->instances, instance);
		event->latest_fd = instance.fd;
		if (ioctl(instance.fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
			return pl_fail_errno(error, errno, "cannot give %s its buffer", name);
		if (set->filters && !pl_sample_filters_attach(set->filters, event->event, instance.fd, error))
			return false;
		if (set->is_catalogued)
			pl_perf_ring_rename(ring, id_of(instance.fd), g_array_index(event->event->ids, u64, 0));
	}
	for (guint i = first; set->is_catalogued && i < set->instances->len; i++)
		ioctl(instance_at(set, i)->fd, PERF_EVENT_IOC_ENABLE, 0);
	return true;
}

static u64 lost_by(const struct pl_perf_set *set, const struct pl_perf_instance *instance)
{
	u64 words[3];

	if (!(set->read_format & PERF_FORMAT_LOST))
		return 0;

	ssize_t size = read(instance->fd, words, sizeof(words));

	return size > 0 ? words[size / sizeof(u64) - 1] : 0;
}

void pl_perf_set_close(struct pl_perf_set *set, struct pl_perf_ring *ring)
{
	for (guint i = set->instances->len; i--;) {
		if (instance_at(set, i)->cpu != ring->cpu)
			continue;
		ring->lost_by_closed += lost_by(set, instance_at(set, i));
		g_array_remove_index(set->instances, i);
	}
}

bool pl_perf_set_catalogue(struct pl_perf_set *set, GError **error)
{
	for (guint i = 0; i < set->instances->len; i++)
		pl_catalog_add_id(set->catalog, instance_at(set, i)->event->event, id_of(instance_at(set, i)->fd));
	set->is_catalogued = true;
	for (guint i = 0; i < set->events->len; i++)
		if (((struct pl_perf_event *)set->events->pdata[i])->latest_fd < 0)
			return pl_fail(error, PL_ERROR_SYSTEM, "the target exited before probelet could attach to it");
	return true;
}

/* The members of a group are never disabled: they run when their leader does. */
static void control_leaders(struct pl_perf_set *set, unsigned long request)
{
	for (guint i = 0; i < set->instances->len; i++)
		if (!instance_at(set, i)->event->leader)
			ioctl(instance_at(set, i)->fd, request, 0);
}

void pl_perf_set_enable(struct pl_perf_set *set)
{
	control_leaders(set, PERF_EVENT_IOC_ENABLE);
}

void pl_perf_set_disable(struct pl_perf_set *set)
{
	control_leaders(set, PERF_EVENT_IOC_DISABLE);
}

u64 pl_perf_set_unreported(const struct pl_perf_set *set, const struct pl_perf_ring *ring)
{
	u64 lost = ring->lost_by_closed;

	for (guint i = 0; i < set->instances->len; i++)
		if (instance_at(set, i)->cpu == ring->cpu)
			lost += lost_by(set, instance_at(set, i));
	return lost - MIN(lost, ring->lost);
}
