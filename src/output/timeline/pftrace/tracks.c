#include "output/timeline/pftrace/tracks.h"

#include "output/timeline/pftrace/fields.h"

/* The low bits of a uuid. */
enum family {
	PROCESS = 1,
	THREAD,
	STATES,
	LIFETIME,
	SIDE,
	CPU,
	COUNTER,
	SINGLE
};
#define FAMILY_BITS 4

/* A track that is neither a process nor a thread. */
struct named_track {
	u64 uuid;
	u64 parent; /* or 0 */
	const char *name;
	size_t name_length;
	bool is_counter;
};

static u64 uuid_of(enum family family, u64 number)
{
	return number << FAMILY_BITS | family;
}

static u64 process_uuid(enum family family, const struct pl_task *task)
{
	return uuid_of(family, (u64)task->process_birth << 32 | (u32)task->pid);
}

static u64 thread_uuid(enum family family, const struct pl_task *task)
{
	/* Without a fork to go by, a tid that turns up in another process is another thread. */
	u32 owner = task->birth ? task->birth << 1 : (u32)task->pid << 1 | 1;

	return uuid_of(family, (u64)owner << 32 | (u32)task->tid);
}

/* @whole is NULL until all is known about the process: Perfetto keeps the first name that it is given. */
static void describe_process(struct pl_packets *packets, const struct pl_task *task, u64 time,
			     const struct pl_timeline_process *whole)
{
	struct pl_buffer *packet = pl_packet_begin(packets, PL_MAIN_SEQUENCE, NULL, time);
	size_t track = pl_protobuf_open(packet, PACKET_TRACK_DESCRIPTOR);

	pl_protobuf_number(packet, TRACK_UUID, process_uuid(PROCESS, task));

	size_t process = pl_protobuf_open(packet, TRACK_PROCESS);

	pl_protobuf_number(packet, PROCESS_PID, task->pid);
	if (whole)
		pl_packet_put_text(packet, PROCESS_NAME, task->comm, strlen(task->comm));
	if (whole && whole->parent)
		pl_protobuf_number(packet, PROCESS_START, whole->start);
	pl_protobuf_close(packet, process);
	pl_protobuf_close(packet, track);
	pl_packet_end(packets);
}

/* Perfetto reads a command line only from here. At the time of the process's start, both pids mean the right ones. */
static void describe_command_line(struct pl_packets *packets, const struct pl_timeline_process *process)
{
	struct pl_buffer *packet = pl_packet_begin(packets, PL_MAIN_SEQUENCE, NULL, process->start);
	size_t tree = pl_protobuf_open(packet, PACKET_PROCESS_TREE);
	size_t entry = pl_protobuf_open(packet, TREE_PROCESSES);

	pl_protobuf_number(packet, TREE_PID, process->task.pid);
	if (process->parent)
		pl_protobuf_number(packet, TREE_PARENT, process->parent);
	pl_packet_put_text(packet, TREE_COMMAND_LINE, process->command_line, strlen(process->command_line));
	pl_protobuf_close(packet, entry);
	pl_protobuf_close(packet, tree);
	pl_packet_end(packets);
}

void pl_pftrace_name_process(struct pl_packets *packets, const struct pl_timeline_process *process)
{
	describe_process(packets, &process->task, process->start, process);
	if (process->command_line)
		describe_command_line(packets, process);
}

static u64 process_track(struct pl_packets *packets, const struct pl_task *task, u64 time)
{
	u64 uuid = process_uuid(PROCESS, task);

	if (pl_packets_is_new_track(packets, uuid))
		describe_process(packets, task, time, NULL);
	return uuid;
}

void pl_pftrace_name_thread(struct pl_packets *packets, const struct pl_task *task, u64 time)
{
	u64 parent = process_track(packets, task, time);
	struct pl_buffer *packet = pl_packet_begin(packets, PL_MAIN_SEQUENCE, NULL, time);
	size_t track = pl_protobuf_open(packet, PACKET_TRACK_DESCRIPTOR);

	pl_protobuf_number(packet, TRACK_UUID, thread_uuid(THREAD, task));
	pl_protobuf_number(packet, TRACK_PARENT, parent);

	size_t thread = pl_protobuf_open(packet, TRACK_THREAD);

	pl_protobuf_number(packet, THREAD_PID, task->pid);
	pl_protobuf_number(packet, THREAD_TID, task->tid);
	pl_packet_put_text(packet, THREAD_NAME, task->comm, strlen(task->comm));
	pl_protobuf_close(packet, thread);
	pl_protobuf_close(packet, track);
	pl_packet_end(packets);
}

static u64 describe_if_new(struct pl_packets *packets, struct named_track track, u64 time)
{
	if (!pl_packets_is_new_track(packets, track.uuid))
		return track.uuid;

	struct pl_buffer *packet = pl_packet_begin(packets, PL_MAIN_SEQUENCE, NULL, time);
	size_t start = pl_protobuf_open(packet, PACKET_TRACK_DESCRIPTOR);

	pl_protobuf_number(packet, TRACK_UUID, track.uuid);
	if (track.parent)
		pl_protobuf_number(packet, TRACK_PARENT, track.parent);
	pl_packet_put_text(packet, TRACK_NAME, track.name, track.name_length);
	if (track.is_counter)
		pl_protobuf_close(packet, pl_protobuf_open(packet, TRACK_COUNTER));
	pl_protobuf_close(packet, start);
	pl_packet_end(packets);
	return track.uuid;
}

static struct named_track named(u64 uuid, u64 parent, const char *name)
{
	return (struct named_track){ .uuid = uuid, .parent = parent, .name = name, .name_length = strlen(name) };
}

u64 pl_pftrace_track(struct pl_packets *packets, struct pl_track track, const struct pl_timeline_mark *mark)
{
	const struct pl_task *task = track.task;
	struct named_track described;
	char name[sizeof(task->comm) + PL_MAX_DECIMAL_LENGTH];

	switch (track.kind) {
	case PL_TRACK_THREAD:
		return thread_uuid(THREAD, task);
	case PL_TRACK_STATES:
		g_snprintf(name, sizeof(name), "state of %d", task->tid);
		described = named(thread_uuid(STATES, task), thread_uuid(THREAD, task), name);
		break;
	case PL_TRACK_LIFETIME:
		described = named(process_uuid(LIFETIME, task), process_track(packets, task, mark->time), "lifetime");
		break;
	case PL_TRACK_SIDE:
		described = (struct named_track){ .uuid = uuid_of(SIDE, track.number),
						  .parent = process_track(packets, task, mark->time),
						  .name = mark->name,
						  .name_length = mark->name_length };
		break;
	case PL_TRACK_CPU:
		g_snprintf(name, sizeof(name), "CPU %" PRIu64, track.number);
		described = named(uuid_of(CPU, track.number), 0, name);
		break;
	default:
		described = named(uuid_of(SINGLE, 0), 0, "recording");
		break;
	}
	return describe_if_new(packets, described, mark->time);
}

u64 pl_pftrace_counter_track(struct pl_packets *packets, const struct pl_timeline_mark *mark)
{
	struct named_track track = { .name = mark->name, .name_length = mark->name_length, .is_counter = true };
	u64 hash = UINT64_C(14695981039346656037); /* FNV-1a */

	for (size_t i = 0; i < mark->name_length; i++)
		hash = (hash ^ (u8)mark->name[i]) * UINT64_C(1099511628211);
	track.uuid = uuid_of(COUNTER, hash);
	return describe_if_new(packets, track, mark->time);
}
