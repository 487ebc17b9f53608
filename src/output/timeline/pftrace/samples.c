#include "output/timeline/pftrace/samples.h"

#include "output/profile/labels.h"
#include "output/timeline/pftrace/fields.h"

struct pl_pftrace_samples {
	struct pl_packets *packets;
	struct pl_stacks *stacks;
	GHashTable *totals; /* the sum of the periods so far, by event and CPU */
	struct pl_buffer stack;
	struct pl_buffer message;
	GString *label;
};

static u64 intern_name(struct pl_pftrace_samples *samples, u32 list, const char *name)
{
	return pl_packet_intern_bytes(samples->packets, list, name, strlen(name));
}

static u64 intern_mapping(struct pl_pftrace_samples *samples, const char *path)
{
	/* Perfetto puts a slash before it. */
	pl_protobuf_number(&samples->message, MAPPING_PATH,
			   intern_name(samples, INTERNED_MAPPING_PATHS, path + (*path == '/')));
	return pl_packet_intern(samples->packets, INTERNED_MAPPINGS, &samples->message);
}

/* It has no address, so that all the places in a function are one frame. */
static u64 intern_frame(struct pl_pftrace_samples *samples, const struct pl_frame *frame)
{
	struct pl_buffer *message = &samples->message;
	u64 mapping = intern_mapping(samples, frame->dso ?: PL_UNKNOWN);

	pl_protobuf_number(message, FRAME_FUNCTION,
			   intern_name(samples, INTERNED_FUNCTION_NAMES, pl_frame_label(frame, false, samples->label)));
	pl_protobuf_number(message, FRAME_MAPPING, mapping);
	if (frame->file) {
		pl_protobuf_number(message, FRAME_SOURCE_PATH,
				   intern_name(samples, INTERNED_SOURCE_PATHS, frame->file));
		pl_protobuf_number(message, FRAME_LINE, frame->line);
	}
	return pl_packet_intern(samples->packets, INTERNED_FRAMES, message);
}

static u64 intern_stack(struct pl_pftrace_samples *samples, const struct pl_sample *sample)
{
	size_t count;
	const struct pl_frame *frames = pl_stacks_of_sample(samples->stacks, sample, &count);

	/* Perfetto drops a sample that has no frame. */
	if (!count)
		pl_protobuf_number(&samples->stack, CALLSTACK_FRAME, intern_frame(samples, &(struct pl_frame){}));
	while (count--)
		pl_protobuf_number(&samples->stack, CALLSTACK_FRAME, intern_frame(samples, &frames[count]));
	return pl_packet_intern(samples->packets, INTERNED_CALLSTACKS, &samples->stack);
}

static u32 mode_of(const struct pl_sample *sample)
{
	static const u8 modes[PERF_RECORD_MISC_CPUMODE_MASK + 1] = {
		[PERF_RECORD_MISC_KERNEL] = MODE_KERNEL,	 [PERF_RECORD_MISC_USER] = MODE_USER,
		[PERF_RECORD_MISC_HYPERVISOR] = MODE_HYPERVISOR, [PERF_RECORD_MISC_GUEST_KERNEL] = MODE_GUEST_KERNEL,
		[PERF_RECORD_MISC_GUEST_USER] = MODE_GUEST_USER,
	};

	return modes[sample->cpumode & PERF_RECORD_MISC_CPUMODE_MASK];
}

/* Perfetto has no weight for a sample, but the value of the counter on its CPU. */
static u64 add_period(struct pl_pftrace_samples *samples, const struct pl_sample *sample)
{
	void *key = GSIZE_TO_POINTER((u64)sample->event->index << 32 | sample->cpu);
	u64 total = GPOINTER_TO_SIZE(g_hash_table_lookup(samples->totals, key)) + sample->period;

	g_hash_table_insert(samples->totals, key, GSIZE_TO_POINTER(total));
	return total;
}

void pl_pftrace_samples_write(struct pl_pftrace_samples *samples, const struct pl_sample *sample)
{
	const struct pl_event *event = sample->event;
	struct pl_buffer *packet =
		pl_packet_begin(samples->packets, PL_MAIN_SEQUENCE + 1 + event->index, event->name, sample->time);
	size_t start = pl_protobuf_open(packet, PACKET_PERF_SAMPLE);

	if (sample->cpu != PL_NO_CPU)
		pl_protobuf_number(packet, SAMPLE_CPU, sample->cpu);
	pl_protobuf_number(packet, SAMPLE_PID, (u32)sample->pid);
	pl_protobuf_number(packet, SAMPLE_TID, (u32)sample->tid);
	pl_protobuf_number(packet, SAMPLE_CALLSTACK, intern_stack(samples, sample));
	pl_protobuf_number(packet, SAMPLE_MODE, mode_of(sample));
	pl_protobuf_number(packet, SAMPLE_COUNT, add_period(samples, sample));
	pl_protobuf_close(packet, start);
	pl_packet_end(samples->packets);
}

struct pl_pftrace_samples *pl_pftrace_samples_new(struct pl_packets *packets, struct pl_stacks *stacks)
{
	struct pl_pftrace_samples *samples = g_new0(struct pl_pftrace_samples, 1);

	samples->packets = packets;
	samples->stacks = stacks;
	samples->totals = g_hash_table_new(NULL, NULL);
	samples->label = g_string_new(NULL);
	return samples;
}

void pl_pftrace_samples_free(struct pl_pftrace_samples *samples)
{
	g_hash_table_unref(samples->totals);
	pl_buffer_clear(&samples->stack);
	pl_buffer_clear(&samples->message);
	g_string_free(samples->label, true);
	g_free(samples);
}
