#include "model/synthesize.h"

#define MAX_PATH_LENGTH 4095

static void put_task(struct pl_buffer *out, const struct pl_sample *sample)
{
	pl_put_binary(out, s32, sample->pid);
	pl_put_binary(out, s32, sample->tid);
}

static void put_name(struct pl_buffer *out, const char *name)
{
	size_t length = strnlen(name, MAX_PATH_LENGTH);

	pl_put(out, name, length);
	pl_put_repeated(out, 0, sizeof(u64) - length % sizeof(u64));
}

static void put_mmap(struct pl_buffer *out, const struct pl_mmap *mmap)
{
	pl_put_binary(out, u64, mmap->start);
	pl_put_binary(out, u64, mmap->size);
	pl_put_binary(out, u64, mmap->offset);
	if (mmap->build_id.size) {
		pl_put_binary(out, u32, mmap->build_id.size);
		pl_put(out, mmap->build_id.bytes, sizeof(mmap->build_id.bytes));
	} else {
		pl_put_binary(out, u32, mmap->major);
		pl_put_binary(out, u32, mmap->minor);
		pl_put_binary(out, u64, mmap->inode);
		pl_put_binary(out, u64, mmap->generation);
	}
	pl_put_binary(out, u32, mmap->protection);
	pl_put_binary(out, u32, mmap->flags);
	put_name(out, mmap->path);
}

static void put_frame(struct pl_buffer *out, const struct pl_defined_frame *frame)
{
	pl_put_binary(out, u64, frame->address);
	pl_put_binary(out, u32, frame->line);
	pl_put_binary(out, u32, 0); /* the language, of which there is one */
	pl_put(out, frame->name, strlen(frame->name) + 1);
	pl_put(out, frame->file, strlen(frame->file) + 1);
	pl_put_repeated(out, 0, -out->length % sizeof(u64));
}

static void put_trailer(struct pl_buffer *out, const struct pl_sample *sample, u64 id)
{
	u64 has = sample->event->attr.sample_id_all ? sample->event->attr.sample_type : 0;

	if (has & PERF_SAMPLE_TID)
		put_task(out, sample);
	if (has & PERF_SAMPLE_TIME)
		pl_put_binary(out, u64, sample->time);
	if (has & PERF_SAMPLE_ID)
		pl_put_binary(out, u64, id);
	if (has & PERF_SAMPLE_STREAM_ID)
		pl_put_binary(out, u64, id);
	if (has & PERF_SAMPLE_CPU)
		pl_put_binary(out, u64, sample->cpu);
	if (has & PERF_SAMPLE_IDENTIFIER)
		pl_put_binary(out, u64, id);
}

/* Returns the header, but for its size. */
static struct perf_event_header put_body(struct pl_buffer *out, const struct pl_item *item, u64 id)
{
	switch (item->kind) {
	case PL_ITEM_LOST:
		pl_put_binary(out, u64, id);
		pl_put_binary(out, u64, item->count);
		return (struct perf_event_header){ .type = PERF_RECORD_LOST };
	case PL_ITEM_FILTERED:
		pl_put_binary(out, u64, item->count);
		return (struct perf_event_header){ .type = PERF_RECORD_LOST_SAMPLES, .misc = PL_MISC_FILTERED };
	case PL_ITEM_COMM:
		put_task(out, &item->sample);
		put_name(out, item->comm.name);
		return (struct perf_event_header){ .type = PERF_RECORD_COMM,
						   .misc = item->comm.is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0 };
	case PL_ITEM_FORK:
	case PL_ITEM_EXIT:
		pl_put_binary(out, s32, item->sample.pid);
		pl_put_binary(out, s32, item->parent.pid);
		pl_put_binary(out, s32, item->sample.tid);
		pl_put_binary(out, s32, item->parent.tid);
		pl_put_binary(out, u64, item->sample.time);
		return (struct perf_event_header){ .type = item->kind == PL_ITEM_FORK ? PERF_RECORD_FORK
										      : PERF_RECORD_EXIT };
	case PL_ITEM_MMAP:
		put_task(out, &item->sample);
		put_mmap(out, &item->mmap);
		return (struct perf_event_header){
			.type = PERF_RECORD_MMAP2,
			.misc = item->sample.cpumode | (item->mmap.build_id.size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0),
		};
	case PL_ITEM_FRAME:
		put_frame(out, &item->frame);
		return (struct perf_event_header){ .type = PL_RECORD_FRAME };
	case PL_ITEM_CGROUP:
		pl_put_binary(out, u64, item->cgroup.id);
		put_name(out, item->cgroup.path);
		return (struct perf_event_header){ .type = PERF_RECORD_CGROUP };
	default:
		g_assert_not_reached();
	}
}

void pl_record_synthesize(struct pl_buffer *out, const struct pl_item *item)
{
	const GArray *ids = item->sample.event->ids;
	u64 id = ids->len ? g_array_index(ids, u64, 0) : 0;
	size_t start = out->length;
	struct perf_event_header header = {};

	pl_put(out, &header, sizeof(header));
	header = put_body(out, item, id);
	put_trailer(out, &item->sample, id);
	header.size = out->length - start;
	memcpy(out->data + start, &header, sizeof(header));
}
