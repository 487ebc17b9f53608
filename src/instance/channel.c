#include "instance/channel.h"

#include <time.h>

#include "arch/arch.h"
#include "filter/bpf/record_code.h"
#include "instance/fields.h"
#include "model/type_edit.h"

static void free_channel(void *data)
{
	struct pl_channel *channel = data;

	pl_asm_free(channel->filter);
	g_free(channel);
}

void pl_codegen_init(struct pl_codegen *codegen, struct pl_catalog *catalog)
{
	*codegen = (struct pl_codegen){
		.catalog = catalog,
		.channels = g_ptr_array_new_with_free_func(free_channel),
		.stack_maps = g_ptr_array_new(),
		.formats = g_ptr_array_new_with_free_func((GDestroyNotify)pl_print_format_free),
	};
	pl_counters_init(&codegen->counters);
}

void pl_codegen_clear(struct pl_codegen *codegen)
{
	g_clear_pointer(&codegen->runtime, pl_runtime_free);
	pl_counters_clear(&codegen->counters);
	g_ptr_array_unref(codegen->channels);
	g_ptr_array_unref(codegen->formats);
	g_ptr_array_unref(codegen->stack_maps);
}

/* All of them go with a copy of the stack, and the link register with a walk of the frame pointers. */
static u64 user_registers(const struct pl_channel_options *options)
{
	if (options->user_stack_size)
		return pl_register_mask();
	return options->max_frames ? pl_link_register_mask(&pl_machine) : 0;
}

struct pl_event *pl_codegen_add_event(struct pl_codegen *codegen, const char *name, enum pl_role role,
				      const struct pl_type *fields, const struct pl_channel_options *options)
{
	const struct perf_event_attr attr = {
		.type = fields ? PERF_TYPE_TRACEPOINT : PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = fields ? 0 : PERF_COUNT_SW_BPF_OUTPUT,
		.sample_period = 1,
		.sample_type = PL_SAMPLE_BASE | PERF_SAMPLE_RAW |
			       (options->max_frames ? PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN : 0) |
			       /* Stock perf cannot print a bpf-output event that has no ip. */
			       (fields ? 0 : PERF_SAMPLE_IP) | (user_registers(options) ? PERF_SAMPLE_REGS_USER : 0) |
			       (options->user_stack_size ? PERF_SAMPLE_STACK_USER : 0),
		.sample_regs_user = user_registers(options),
		.sample_stack_user = options->user_stack_size,
		.exclude_callchain_user = !!options->user_stack_size,
		.sample_id_all = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};
	struct pl_event *event = pl_catalog_add(codegen->catalog, name, &attr);

	event->role = role;
	event->fields = fields;
	if (options->max_frames && options->method == PL_STACK_WHOLE) {
		event->stack_copier = PL_COPIED_BY_BPF;
		event->attr.sample_max_stack = options->max_user_frames;
	}
	pl_catalog_add_id(codegen->catalog, event,
			  PL_ID_OWN | (role == PL_ROLE_PRINT ? PL_ID_PRINT : 0) | event->index);
	return event;
}

static struct pl_channel *add(struct pl_codegen *codegen, struct pl_event *event,
			      const struct pl_channel_options *options, GError **error)
{
	struct pl_channel *channel = g_new(struct pl_channel, 1);

	*channel = (struct pl_channel){ event,
					g_array_index(event->ids, u64, 0) |
						PL_ID_WITH_USER_STACK(options->user_stack_size),
					.max_frames = options->max_frames };
	if (event->attr.sample_type & PERF_SAMPLE_IP)
		channel->id |= PL_ID_WITH_IP;
	g_ptr_array_add(codegen->channels, channel);
	codegen->copies_stacks |= event->stack_copier == PL_COPIED_BY_BPF;
	if (options->filter && !pl_filter_record_code(options->filter, event, &channel->filter, error))
		return NULL;
	if (channel->filter)
		channel->filtered = pl_counter_new(&codegen->counters);
	return channel;
}

struct pl_channel *pl_channel_new(struct pl_codegen *codegen, const char *name, enum pl_role role,
				  const struct pl_type *fields, const struct pl_channel_options *options,
				  GError **error)
{
	return add(codegen, pl_codegen_add_event(codegen, name, role, fields, options), options, error);
}

struct pl_channel *pl_channel_of_struct(struct pl_codegen *codegen, const char *name, enum pl_role role,
					const struct pl_type *source, const struct pl_channel_options *options,
					GError **error)
{
	if (source->kind != PL_TYPE_STRUCT || source->size > PL_MAX_EVENT_SIZE) {
		pl_fail(error, PL_ERROR_SCRIPT, "the event %s has %u bytes; it must be a struct of at most %d", name,
			source->size, PL_MAX_EVENT_SIZE);
		return NULL;
	}

	const struct pl_record_layout *layout = pl_record_layout_new(codegen->catalog->types, source);
	struct pl_channel *channel = pl_channel_new(codegen, name, role, layout->stored, options, error);

	if (channel)
		channel->layout = layout;
	return channel;
}

void pl_channel_keep_payload(struct pl_codegen *codegen, struct pl_channel *channel)
{
	struct pl_types *types = codegen->catalog->types;
	const struct pl_type *stored = channel->layout->stored;
	struct pl_type *bytes = pl_type_copy(types, pl_array_of(types, &pl_type_u8, channel->layout->source->size));
	struct pl_fields fields = { .size = stored->size };

	/* The STRING and BYTES of the header are stored in another form. */
	if (channel->layout->variable_count)
		return;
	bytes->hint = PL_HINT_PAYLOAD;
	for (u32 i = 0; i < stored->count; i++)
		pl_fields_place(&fields, stored->members[i]);
	pl_fields_place(&fields, (struct pl_member){ "", bytes, PL_RAW_HEADER_SIZE * 8, 0 });
	channel->event->fields = pl_fields_finish(&fields, types);
}

struct pl_channel *pl_channel_of_tracepoint(struct pl_codegen *codegen, const char *name, const char *format,
					    const struct pl_channel_options *options, GError **error)
{
	u32 id;
	const struct pl_type *fields = pl_type_from_format(codegen->catalog->types, format, &id, error);

	if (!fields)
		return NULL;

	struct pl_event *event = pl_codegen_add_event(codegen, name, PL_ROLE_PLAIN, fields, options);

	event->attr.config = id;
	return pl_event_set_format(codegen->catalog, event, format, error) ? add(codegen, event, options, error) : NULL;
}

struct pl_channel *pl_channel_of_samples(struct pl_codegen *codegen, struct pl_event *event,
					 const struct pl_type *source)
{
	const struct pl_channel_options options = { .max_frames = MIN(event->attr.sample_max_stack ?: PL_MAX_FRAMES,
								      PL_MAX_FRAMES) };

	event->stack_copier = PL_COPIED_BY_BPF;
	pl_catalog_add_id(codegen->catalog, event, PL_ID_OWN | event->index);

	struct pl_channel *channel = add(codegen, event, &options, NULL);

	channel->layout = pl_record_layout_new(codegen->catalog->types, source);
	return channel;
}

struct pl_channel *pl_channel_of_plain_tracepoint(struct pl_codegen *codegen, struct pl_event *event)
{
	pl_catalog_add_id(codegen->catalog, event, PL_ID_OWN | event->index);

	struct pl_channel *channel = add(codegen, event, &(struct pl_channel_options){ 0 }, NULL);

	channel->has_period = true;
	return channel;
}

u64 pl_codegen_filtered(const struct pl_codegen *codegen, const struct pl_event *event)
{
	for (guint i = 0; i < codegen->channels->len; i++) {
		const struct pl_channel *channel = codegen->channels->pdata[i];

		if (channel->event == event)
			return pl_counter_read(&codegen->counters, channel->filtered);
	}
	return 0;
}
