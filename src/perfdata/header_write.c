#include "perfdata/header_write.h"

#include "perfdata/event_format.h"
#include "perfdata/features.h"
#include "perfdata/tracing_data.h"

#define ZSTD_TYPE 1
#define MAX_IDS_IN_RECORD 8000

G_STATIC_ASSERT(sizeof(struct perf_event_attr) >= PL_PERF_ATTR_SIZE);

static bool is_kernels_tracepoint(const struct pl_event *event)
{
	return event->attr.type == PERF_TYPE_TRACEPOINT && event->format;
}

struct perf_event_attr *pl_stored_attrs(const struct pl_catalog *catalog)
{
	struct perf_event_attr *attrs = g_new0(struct perf_event_attr, catalog->events->len);
	g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
	u32 next_id = UINT16_MAX;

	for (u32 i = 0; i < catalog->events->len; i++)
		if (is_kernels_tracepoint(pl_catalog_event(catalog, i)))
			g_hash_table_add(taken, GSIZE_TO_POINTER(pl_catalog_event(catalog, i)->attr.config));
	for (u32 i = 0; i < catalog->events->len; i++) {
		const struct pl_event *event = pl_catalog_event(catalog, i);

		attrs[i] = event->attr;
		attrs[i].size = PL_PERF_ATTR_SIZE;
		if (event->role == PL_ROLE_MAP) {
			attrs[i].type = PERF_TYPE_SOFTWARE;
			attrs[i].config = PERF_COUNT_SW_DUMMY;
		} else if (!event->format &&
			   (attrs[i].type == PERF_TYPE_TRACEPOINT || pl_event_fits_tracepoint(event))) {
			while (g_hash_table_contains(taken, GSIZE_TO_POINTER(next_id)))
				next_id--;
			attrs[i].type = PERF_TYPE_TRACEPOINT;
			attrs[i].config = next_id--;
			attrs[i].sample_period = attrs[i].sample_period ?: 1;
		}
	}
	return attrs;
}

static void put_event_descriptions(struct pl_buffer *out, const struct pl_description *description)
{
	pl_put_binary(out, u32, description->catalog->events->len);
	pl_put_binary(out, u32, PL_PERF_ATTR_SIZE);
	for (u32 i = 0; i < description->catalog->events->len; i++) {
		const struct pl_event *event = pl_catalog_event(description->catalog, i);

		pl_put(out, &description->attrs[i], PL_PERF_ATTR_SIZE);
		pl_put_binary(out, u32, event->ids->len);
		pl_feature_put_string(out, event->name);
		pl_put(out, event->ids->data, event->ids->len * sizeof(u64));
	}
}

/* Appends nothing when the recording does not have @feature. */
static void put_feature(struct pl_buffer *out, enum pl_feature feature, const struct pl_description *description)
{
	if (feature == PL_FEATURE_TRACING_DATA) {
		pl_tracing_data_put(out, description->catalog, description->attrs);
	} else if (feature == PL_FEATURE_BUILD_ID) {
		pl_build_ids_put(out, description->build_ids);
	} else if (feature == PL_FEATURE_EVENT_DESC) {
		put_event_descriptions(out, description);
	} else if (feature == PL_FEATURE_COMPRESSED && description->compression) {
		/* The version, the method, the level, the ratio, and the most that one record unpacks to. */
		u32 words[] = { 0, ZSTD_TYPE, description->compression, 0, PL_MAX_BATCH_SIZE };

		pl_put(out, words, sizeof(words));
	} else {
		pl_feature_put(out, feature, &description->catalog->host);
	}
}

/* A record of two parts, padded. One that would be too large is left out. */
static void put_record(struct pl_buffer *out, u32 type, const void *head, size_t head_size, const void *tail,
		       size_t tail_size)
{
	size_t used = sizeof(struct perf_event_header) + head_size + tail_size;
	struct perf_event_header header = { .type = type, .size = PL_ROUND_UP(used, sizeof(u64)) };

	if (used > PL_MAX_RECORD_SIZE)
		return;
	pl_put(out, &header, sizeof(header));
	pl_put(out, head, head_size);
	pl_put(out, tail, tail_size);
	pl_put_repeated(out, 0, header.size - used);
}

/* An event with more ids than a record holds is described as several. */
static void put_pipe_event(struct pl_buffer *out, const struct pl_event *event, const struct perf_event_attr *attr)
{
	if (!event->ids->len)
		put_record(out, PL_RECORD_ATTR, attr, PL_PERF_ATTR_SIZE, NULL, 0);
	for (u32 first = 0; first < event->ids->len; first += MAX_IDS_IN_RECORD) {
		const u64 *ids = &g_array_index(event->ids, u64, first);
		u64 update[] = { PL_EVENT_UPDATE_NAME, ids[0] };

		put_record(out, PL_RECORD_ATTR, attr, PL_PERF_ATTR_SIZE, ids,
			   MIN(event->ids->len - first, MAX_IDS_IN_RECORD) * sizeof(u64));
		put_record(out, PL_RECORD_EVENT_UPDATE, update, sizeof(update), event->name, strlen(event->name) + 1);
	}
}

void pl_header_put_pipe(struct pl_buffer *out, const struct pl_description *description)
{
	g_auto(pl_buffer) body = {};

	pl_put_binary(out, u64, PL_PERF_MAGIC);
	pl_put_binary(out, u64, PL_PIPE_HEADER_SIZE);
	for (u32 i = 0; i < description->catalog->events->len; i++)
		put_pipe_event(out, pl_catalog_event(description->catalog, i), &description->attrs[i]);
	for (u64 feature = PL_FEATURE_HOSTNAME; feature <= PL_FEATURE_LAST_KNOWN; feature++, body.length = 0) {
		put_feature(&body, feature, description);
		if (body.length)
			put_record(out, PL_RECORD_FEATURE, &feature, sizeof(feature), body.data, body.length);
	}
	put_feature(&body, PL_FEATURE_TRACING_DATA, description);
	if (!body.length)
		return;
	pl_put_repeated(&body, 0, -body.length % sizeof(u64));
	put_record(out, PL_RECORD_TRACING_DATA, &(u32){ body.length }, sizeof(u32), NULL, 0);
	pl_put(out, body.data, body.length);
}

void pl_header_put_start(struct pl_buffer *out, const struct pl_description *description, struct pl_file_header *header)
{
	const struct pl_catalog *catalog = description->catalog;
	struct pl_file_section ids = { .offset = sizeof(*header) };

	*header = (struct pl_file_header){
		.magic = PL_PERF_MAGIC,
		.size = sizeof(*header),
		.attr_size = PL_PERF_ATTR_SIZE + sizeof(ids),
		.attrs = { ids.offset, catalog->events->len * (PL_PERF_ATTR_SIZE + sizeof(ids)) },
	};
	for (u32 i = 0; i < catalog->events->len; i++)
		header->attrs.offset += pl_catalog_event(catalog, i)->ids->len * sizeof(u64);
	header->data.offset = header->attrs.offset + header->attrs.size;

	pl_put(out, header, sizeof(*header));
	for (u32 i = 0; i < catalog->events->len; i++)
		pl_put(out, pl_catalog_event(catalog, i)->ids->data,
		       pl_catalog_event(catalog, i)->ids->len * sizeof(u64));
	for (u32 i = 0; i < catalog->events->len; i++, ids.offset += ids.size) {
		ids.size = pl_catalog_event(catalog, i)->ids->len * sizeof(u64);
		pl_put(out, &description->attrs[i], PL_PERF_ATTR_SIZE);
		pl_put(out, &ids, sizeof(ids));
	}
}

void pl_header_put_end(struct pl_buffer *out, const struct pl_description *description, struct pl_file_header *header)
{
	struct pl_file_section sections[PL_FEATURE_LAST_KNOWN + 2];
	g_auto(pl_buffer) bodies = {};
	u64 data_end = pl_buffer_position(out);
	size_t count = 0;

	header->data.size = data_end - header->data.offset;
	for (u32 feature = 0; feature <= PL_FEATURE_LAST_KNOWN; feature++) {
		size_t start = bodies.length;

		put_feature(&bodies, feature, description);
		if (bodies.length == start)
			continue;
		header->features[0] |= UINT64_C(1) << feature;
		sections[count++] = (struct pl_file_section){ start, bodies.length - start };
	}
	if (description->jit_maps.length) {
		header->features[PL_FEATURE_JIT_MAPS / 64] |= UINT64_C(1) << PL_FEATURE_JIT_MAPS % 64;
		sections[count++] = (struct pl_file_section){ bodies.length, description->jit_maps.length };
		pl_put(&bodies, description->jit_maps.data, description->jit_maps.length);
	}
	for (size_t i = 0; i < count; i++)
		sections[i].offset += data_end + count * sizeof(*sections);
	pl_put(out, sections, count * sizeof(*sections));
	pl_put(out, bodies.data, bodies.length);
}
