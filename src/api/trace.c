/* Opening a trace and stepping through it. */
#include "api/trace.h"

#include <unistd.h>

#include "api/batch.h"
#include "live/session.h"
#include "output/print/lines.h"
#include "perfdata/reader.h"
#include "spec/event.h"

#define MAX_BUFFER_SIZE (1 << 30)
/* As API version 1 had them. */
#define FIRST_OPTIONS_SIZE (offsetof(struct probelet_options, stacks) + sizeof(int32_t))

static void keep_warning(void *warnings, const char *text)
{
	g_queue_push_tail(warnings, g_strdup(text));
}

static struct probelet_trace *new_trace(void)
{
	struct probelet_trace *trace = g_new0(struct probelet_trace, 1);

	trace->event.trace = trace;
	trace->notes = (struct pl_notes){ .say = keep_warning, .data = &trace->warnings };
	trace->config.requests = &trace->requests;
	return trace;
}

static void start_reading(struct probelet_trace *trace)
{
	trace->stream = pl_stream_new(trace->source, &trace->notes);
	trace->maps =
		pl_line_sink_new(&trace->results, trace->stream, &(struct pl_line_options){ .format = PL_FORMAT_JSON });
}

struct probelet_trace *probelet_open(const char *path)
{
	struct probelet_trace *trace = new_trace();

	trace->source = pl_perfdata_open(path, &trace->notes, &trace->error);
	if (trace->source)
		start_reading(trace);
	return trace;
}

/* A caller that was built against another header may lack members, or have some that this library does not know. */
static bool read_options(const struct probelet_options *given, struct probelet_options *options, GError **error)
{
	if (given->size < FIRST_OPTIONS_SIZE)
		return pl_fail(error, PL_ERROR_USAGE, "set the options' size to sizeof(struct probelet_options)");
	for (size_t i = sizeof(*options); i < given->size; i++)
		if (((const u8 *)given)[i])
			return pl_fail(error, PL_ERROR_USAGE, "an option is newer than libprobelet " PL_VERSION);
	memcpy(options, given, MIN(given->size, sizeof(*options)));
	if (options->command && !options->command[0])
		return pl_fail(error, PL_ERROR_USAGE, "the command is empty");
	if (options->buffer_size > MAX_BUFFER_SIZE)
		return pl_fail(error, PL_ERROR_USAGE, "a buffer can have at most 1 GiB");
	if (options->pid < 0)
		return pl_fail(error, PL_ERROR_USAGE, "%d is not a process id", options->pid);
	return true;
}

static void configure(struct pl_live_config *config, const struct probelet_options *options)
{
	if (options->pid)
		config->target.kind = PL_TARGET_PROCESSES;
	else
		config->target.kind = options->command ? PL_TARGET_COMMAND : PL_TARGET_ALL;
	config->target.command = g_strdupv((char **)options->command);
	if (options->pid) {
		config->target.ids = g_array_new(false, false, sizeof(options->pid));
		g_array_append_val(config->target.ids, options->pid);
	}
	config->timeout_ns = options->timeout_ns;
	if (options->buffer_size)
		config->ring_size = UINT64_C(1) << g_bit_storage(MAX(options->buffer_size, (u64)getpagesize()) - 1);
	config->stacks = options->stacks;
	config->may_ask_for_maps = true;
	config->params = g_ptr_array_new_with_free_func(g_free);
	for (const char *const *param = options->params; param && *param; param++)
		g_ptr_array_add(config->params, g_strdup(*param));
}

struct probelet_trace *probelet_start(const char *script, const struct probelet_options *options)
{
	struct probelet_trace *trace = new_trace();
	struct probelet_options known = {};
	GError **error = &trace->error;

	if (options && !read_options(options, &known, error))
		return trace;
	configure(&trace->config, &known);
	trace->script = pl_script_spec_parse(script, error);
	trace->session = trace->script ? pl_session_new(&trace->config, &trace->notes, error) : NULL;
	if (!trace->session)
		return trace;
	trace->source = pl_session_source(trace->session);
	if (pl_session_add_spec(trace->session, trace->script, error) && pl_session_prepare(trace->session, error))
		start_reading(trace);
	return trace;
}

static void end_trace(struct probelet_trace *trace)
{
	trace->has_ended = true;
	trace->maps->finish(trace->maps, &trace->stream->summary, trace->error ? NULL : &trace->error);
	pl_put_char(&trace->results, '\0');
	if (trace->session && trace->has_started && !trace->error)
		trace->exit_status = pl_session_finish(trace->session);
}

enum probelet_step probelet_next(struct probelet_trace *trace, const struct probelet_event **event)
{
	const struct pl_item *item;

	*event = NULL;
	if (!trace->has_started && !trace->error && trace->requests.stop)
		end_trace(trace);
	trace->has_started = true;
	while (!trace->error && !trace->has_ended) {
		bool is_stopped = trace->requests.stop && !trace->session;
		enum pl_next next = is_stopped ? PL_NEXT_END : pl_stream_next(trace->stream, &item, &trace->error);

		if (next == PL_NEXT_IDLE)
			return PROBELET_IDLE;
		if (next == PL_NEXT_RECORD && pl_item_is_event(item)) {
			trace->event.item = item;
			*event = &trace->event;
			return PROBELET_EVENT;
		}
		if (next != PL_NEXT_RECORD ||
		    (item->kind == PL_ITEM_SAMPLE && !trace->maps->item(trace->maps, item, &trace->error)))
			end_trace(trace);
	}
	return trace->error ? PROBELET_FAILED : PROBELET_END;
}

int probelet_fd(struct probelet_trace *trace)
{
	return trace->session && !trace->error ? pl_session_fd(trace->session, &trace->error) : -1;
}

bool probelet_each(struct probelet_trace *trace, probelet_callback callback, void *data)
{
	const struct probelet_event *event;

	while (probelet_next(trace, &event) > PROBELET_END && (!event || callback(event, data)))
		;
	return !trace->error;
}

void probelet_stop(struct probelet_trace *trace)
{
	trace->requests.stop = true;
}

void probelet_close(struct probelet_trace *trace)
{
	const struct probelet_event *event;

	if (!trace)
		return;
	/* A run that reaches its end reaps the command. */
	probelet_stop(trace);
	while (trace->has_started && probelet_next(trace, &event) > PROBELET_END)
		;
	g_clear_pointer(&trace->batch, pl_batch_free);
	g_clear_pointer(&trace->tables, g_ptr_array_unref);
	g_clear_pointer(&trace->fields, g_hash_table_unref);
	g_clear_pointer(&trace->maps, pl_sink_free);
	g_clear_pointer(&trace->stream, pl_stream_free);
	g_clear_pointer(&trace->source, pl_source_free);
	g_clear_pointer(&trace->script, pl_event_spec_free);
	g_clear_pointer(&trace->config.params, g_ptr_array_unref);
	g_clear_pointer(&trace->config.target.ids, g_array_unref);
	g_strfreev(trace->config.target.command);
	g_clear_error(&trace->error);
	pl_buffer_clear(&trace->json);
	pl_buffer_clear(&trace->results);
	pl_notes_clear(&trace->notes);
	g_queue_clear_full(&trace->warnings, g_free);
	g_free(trace->taken_warning);
	g_free(trace);
}

const char *probelet_error(const struct probelet_trace *trace)
{
	return trace->error ? trace->error->message : NULL;
}

enum probelet_error_code probelet_error_code(const struct probelet_trace *trace)
{
	static const enum probelet_error_code codes[] = {
		[PL_ERROR_USAGE] = PROBELET_ERROR_USAGE,
		[PL_ERROR_SYSTEM] = PROBELET_ERROR_SYSTEM,
		[PL_ERROR_UNSUPPORTED] = PROBELET_ERROR_UNSUPPORTED,
		[PL_ERROR_SCRIPT] = PROBELET_ERROR_SCRIPT,
		[PL_ERROR_DATA] = PROBELET_ERROR_DATA,
		[PL_ERROR_CLOSED_PIPE] = PROBELET_ERROR_SYSTEM,
	};

	if (!trace->error)
		return PROBELET_ERROR_NONE;
	return trace->error->domain == PL_ERROR ? codes[trace->error->code] : PROBELET_ERROR_SYSTEM;
}

const char *probelet_take_warning(struct probelet_trace *trace)
{
	g_free(trace->taken_warning);
	trace->taken_warning = g_queue_pop_head(&trace->warnings);
	return trace->taken_warning;
}

uint64_t probelet_count(const struct probelet_trace *trace, enum probelet_counter counter)
{
	const struct pl_summary summary = trace->stream ? trace->stream->summary : (struct pl_summary){};
	const u64 counts[] = {
		[PROBELET_COUNT_EVENTS] = summary.events,
		[PROBELET_COUNT_LOST] = summary.lost,
		[PROBELET_COUNT_FILTERED] = summary.filtered,
		[PROBELET_COUNT_THROTTLED] = summary.throttled,
	};

	return counter < G_N_ELEMENTS(counts) ? counts[counter] : 0;
}

int probelet_exit_status(const struct probelet_trace *trace)
{
	return trace->exit_status;
}

const char *probelet_results_json(const struct probelet_trace *trace)
{
	return trace->has_ended ? trace->results.data : NULL;
}
