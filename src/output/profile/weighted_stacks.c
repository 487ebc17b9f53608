#include "output/profile/weighted_stacks.h"

#include "base/escape.h"
#include "base/nearest.h"
#include "model/synthesize.h"
#include "output/print/map_row.h"
#include "symbols/names.h"

#define MAX_SUGGESTED_FIELDS 12

/* Where an event or a map has its stack and its weight. A member without a type is none. */
struct layout {
	struct pl_member stack, weight;
};

struct reader {
	struct pl_sink sink;
	struct pl_stream *stream;
	const struct pl_report_options *options;
	struct pl_report_view *view;
	bool is_old;
	struct layout *layouts; /* by event */
	const struct pl_event *map;
	bool reads_events;
	struct pl_buffer rows; /* of the map's latest dump, since each has all that came before */
	GArray *frames;
	GHashTable *symbols; /* to whether each is the one whose callers or callees are wanted */
	u64 stacks, matches, negative;
	bool saw_callers;
};

static bool find_stack(void *found, const struct pl_member *leaf)
{
	if (!pl_hint_is_stack(leaf->type->hint) || !pl_type_is_integer(leaf->type))
		return true;
	*(struct pl_member *)found = (struct pl_member){ .type = leaf->type, .bit_offset = leaf->bit_offset };
	return false;
}

static struct pl_member stack_field_of(const struct pl_event *event)
{
	struct pl_member found = { 0 };

	if (event->fields && event->attr.sample_type & PERF_SAMPLE_RAW)
		pl_type_walk_leaves(event->fields, true, find_stack, &found);
	return found;
}

static bool has_stacks(const struct pl_event *event)
{
	if (stack_field_of(event).type)
		return true;
	return pl_event_has_events(event) && event->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
}

bool pl_catalog_has_stacks(const struct pl_catalog *catalog)
{
	for (u32 i = 0; i < catalog->events->len; i++)
		if (has_stacks(pl_catalog_event(catalog, i)))
			return true;
	return false;
}

static const char *own_name(const struct pl_event *map)
{
	const char *colon = strrchr(map->name, ':');

	return colon ? colon + 1 : map->name;
}

static bool is_wanted_symbol(struct reader *reader, const char *symbol)
{
	const char *pattern = reader->options->callers_of ?: reader->options->callees_of;
	void *is_wanted;

	if (!symbol)
		return false;
	if (!g_hash_table_lookup_extended(reader->symbols, symbol, NULL, &is_wanted)) {
		is_wanted = GINT_TO_POINTER(!strcmp(pattern, symbol) || pl_name_matches(pattern, symbol));
		g_hash_table_insert(reader->symbols, (void *)symbol, is_wanted);
	}
	return is_wanted;
}

/*
 * Leaves the wanted symbol's callees, from its outermost call on; or its callers, from its innermost. Either way the
 * symbol comes last. False if the stack does not have it.
 */
static bool focus(struct reader *reader, struct pl_weighted_stack *stack)
{
	const struct pl_frame *frames = stack->frames;
	size_t count = stack->frame_count, first = 0;

	if (reader->options->callees_of) {
		while (stack->frame_count && !is_wanted_symbol(reader, frames[stack->frame_count - 1].symbol))
			stack->frame_count--;
		return stack->frame_count;
	}
	while (first < count && !is_wanted_symbol(reader, frames[first].symbol))
		first++;

	g_autofree struct pl_frame *callers = g_memdup2(frames + first, (count - first) * sizeof(*frames));

	stack->frame_count = count - first;
	g_array_set_size(reader->frames, 0);
	for (size_t i = stack->frame_count; i-- > 0;)
		g_array_append_val(reader->frames, callers[i]);
	stack->frames = (const void *)reader->frames->data;
	return stack->frame_count;
}

static void give(struct reader *reader, struct pl_weighted_stack *stack)
{
	const struct pl_report_options *options = reader->options;

	reader->stacks++;
	stack->is_old = reader->is_old;
	if (options->callers_of || options->callees_of) {
		stack->heading = NULL;
		if (focus(reader, stack))
			reader->matches++;
	}
	reader->view->add(reader->view, stack);
}

/*
 * A table has the state in a column of its own. And every thread leaves the CPU in the same function of the kernel, so
 * its place is the last one in the program.
 */
static void keep_place(struct pl_weighted_stack *stack)
{
	size_t first = 1;

	while (stack->is_off_cpu && first + 1 < stack->frame_count && stack->frames[first].is_kernel)
		first++;
	stack->frames += first;
	stack->frame_count = first < stack->frame_count;
}

void pl_weighted_stacks_add(struct pl_sink *sink, struct pl_weighted_stack *stack)
{
	struct reader *reader = pl_container_of(sink, struct reader, sink);

	if (stack->state && !reader->view->needs_callers)
		keep_place(stack);
	reader->saw_callers = true;
	give(reader, stack);
}

struct stack_parts {
	struct reader *reader;
	const struct pl_value *fields;
};

/* A libbpf program has one id for the kernel's part of a stack, and one for the user's. */
static bool add_part_of_stack(void *data, const struct pl_member *leaf)
{
	const struct stack_parts *parts = data;
	GArray *whole = parts->reader->frames;
	struct pl_value id = pl_value_member(parts->fields, leaf);

	if (leaf->type->hint != PL_HINT_STACK_NUMBER || !pl_type_is_integer(leaf->type))
		return true;

	const struct pl_frame *const *frames = pl_stack_ids_find(parts->reader->stream->stack_ids, pl_value_int(&id));
	guint start = frames && frames[0] && frames[0]->is_kernel ? 0 : whole->len;

	for (guint i = 0; frames && frames[i]; i++)
		g_array_insert_vals(whole, start + i, frames[i], 1);
	return true;
}

static void take_frames_by_id(struct reader *reader, const struct pl_value *fields, const struct pl_member *field,
			      struct pl_weighted_stack *stack)
{
	static const struct pl_frame unstored = { .symbol = "[stack not stored]" };
	struct pl_value id = pl_value_member(fields, field);
	const struct pl_frame *const *frames = pl_stack_ids_find(reader->stream->stack_ids, pl_value_int(&id));

	g_array_set_size(reader->frames, 0);
	if (field->type->hint == PL_HINT_STACK_NUMBER) {
		pl_type_walk_leaves(fields->type, true, add_part_of_stack, &(struct stack_parts){ reader, fields });
	} else {
		for (size_t i = 0; frames && frames[i]; i++)
			g_array_append_vals(reader->frames, frames[i], 1);
	}
	if (!frames && !reader->frames->len)
		g_array_append_val(reader->frames, unstored);
	stack->frames = (const void *)reader->frames->data;
	stack->frame_count = reader->frames->len;
	reader->saw_callers = true;
}

/* A histogram weighs as much as it has values. False for nothing to show. */
static bool take_weight(struct reader *reader, const struct pl_value *fields, const struct pl_member *field,
			struct pl_weighted_stack *stack)
{
	struct pl_value value = pl_value_member(fields, field);
	bool is_list = value.type->kind == PL_TYPE_ARRAY;
	__int128 weight = is_list ? 0 : (__int128)pl_value_int128(&value);

	for (u32 i = 0; is_list && i < pl_value_count(&value); i++) {
		struct pl_value count = pl_value_element(&value, i);

		weight += pl_value_int(&count);
	}
	reader->negative += weight < 0;
	stack->weight = MIN(weight, UINT64_MAX);
	return weight > 0;
}

static void take_event(struct reader *reader, const struct pl_item *item)
{
	const struct pl_sample *sample = &item->sample;
	const struct layout *layout = &reader->layouts[sample->event->index];
	const struct pl_value fields = pl_sample_fields(sample);
	struct pl_weighted_stack stack = { sample->event->name, reader->options->weight, item, item->task->comm,
					   .weight = sample->period ?: 1 };
	struct pl_frame innermost;

	if (reader->options->weight && (!layout->weight.type || !take_weight(reader, &fields, &layout->weight, &stack)))
		return;
	reader->saw_callers |= pl_sample_has_stack(sample);
	if (layout->stack.type) {
		take_frames_by_id(reader, &fields, &layout->stack, &stack);
	} else if (reader->view->needs_callers) {
		stack.frames = pl_stacks_of_sample(reader->stream->stacks, sample, &stack.frame_count);
	} else {
		innermost = pl_stacks_innermost(reader->stream->stacks, sample);
		stack.frames = &innermost;
		stack.frame_count = 1;
	}
	give(reader, &stack);
}

struct key_text {
	struct pl_printer printer;
	const struct pl_value *key;
};

static bool put_key_part(void *data, const struct pl_member *leaf)
{
	struct key_text *text = data;
	struct pl_value part = pl_value_member(text->key, leaf);
	struct pl_buffer *out = text->printer.out;

	if (pl_hint_is_stack(leaf->type->hint))
		return true;
	pl_put_format(out, "%s%s%s", out->length ? " " : "", leaf->name, leaf->name[0] ? "=" : "");
	pl_print_value(&text->printer, &part);
	return true;
}

static void take_row(struct reader *reader, const struct pl_sample *sample)
{
	const struct layout *layout = &reader->layouts[sample->event->index];
	const struct pl_value fields = pl_sample_fields(sample);
	struct pl_weighted_stack stack = { reader->map->name,
					   .unit = reader->options->weight ?: own_name(reader->map) };
	g_auto(pl_buffer) heading = {};
	struct pl_map_row row;

	if (!pl_map_row_read(sample, &row) || !take_weight(reader, &fields, &layout->weight, &stack))
		return;
	if (row.key.type)
		pl_type_walk_leaves(row.key.type, true, put_key_part,
				    &(struct key_text){ { .out = &heading, .stream = reader->stream }, &row.key });
	if (heading.length) {
		pl_put_char(&heading, '\0');
		stack.heading = heading.data;
	}
	take_frames_by_id(reader, &fields, &layout->stack, &stack);
	give(reader, &stack);
}

static bool take_item(struct pl_sink *sink, const struct pl_item *item, GError **error)
{
	struct reader *reader = pl_container_of(sink, struct reader, sink);
	struct pl_map_row row;

	if (pl_item_is_event(item) && reader->reads_events)
		take_event(reader, item);
	if (item->kind != PL_ITEM_SAMPLE || item->sample.event != reader->map || !pl_map_row_read(&item->sample, &row))
		return true;
	if (row.number == 0)
		reader->rows.length = 0;
	pl_put(&reader->rows, item->record, item->record->size);
	return true;
}

static bool fail_for_symbol(const struct reader *reader, GError **error)
{
	g_auto(pl_nearest) nearest = { .wanted = reader->options->callers_of ?: reader->options->callees_of };
	g_autoptr(GList) symbols = g_hash_table_get_keys(reader->symbols);

	for (const GList *symbol = symbols; symbol; symbol = symbol->next)
		pl_nearest_offer(&nearest, symbol->data);

	g_autofree char *hint = pl_escaped(pl_nearest_hint(&nearest));

	return pl_fail(error, PL_ERROR_USAGE, "no stack has the function '%s'%s", nearest.wanted, hint);
}

static bool finish(struct pl_sink *sink, const struct pl_summary *summary, GError **error)
{
	struct reader *reader = pl_container_of(sink, struct reader, sink);
	struct pl_notes *notes = reader->stream->notes;
	struct pl_item item;

	pl_record_for_each(record, &reader->rows)
		if (pl_record_decode(reader->stream->catalog, record, &item, NULL))
			take_row(reader, &item.sample);
	if (reader->negative)
		pl_note(notes, "%" PRIu64 " of the weights are negative, and are left out", reader->negative);
	if (!reader->stacks)
		pl_note(notes, reader->map ? "the map has nothing to report" : "there are no samples to report");
	if (reader->stacks && reader->view->needs_callers && !reader->saw_callers)
		pl_note(notes, "these samples have no stacks; record them with -g");
	if (reader->is_old)
		return true;
	if (reader->stacks && !reader->matches && (reader->options->callers_of || reader->options->callees_of))
		return fail_for_symbol(reader, error);
	return reader->view->finish(reader->view, reader->stream, error);
}

static void free_reader(struct pl_sink *sink)
{
	struct reader *reader = pl_container_of(sink, struct reader, sink);

	g_free(reader->layouts);
	pl_buffer_clear(&reader->rows);
	g_array_unref(reader->frames);
	g_hash_table_unref(reader->symbols);
	g_free(reader);
}

static bool find_number(const struct pl_type *fields, const char *path, struct pl_member *found)
{
	if (fields && pl_type_find(fields, path, found) && pl_type_is_integer(found->type) &&
	    !pl_hint_is_stack(found->type->hint))
		return true;
	*found = (struct pl_member){ 0 };
	return false;
}

static bool list_number(void *names, const struct pl_member *leaf)
{
	if (pl_type_is_integer(leaf->type) && !pl_hint_is_stack(leaf->type->hint) && leaf->name[0])
		g_ptr_array_add(names, pl_escaped(leaf->name));
	return true;
}

static bool fail_for_weight(const char *problem, const GPtrArray *numbers, GError **error)
{
	g_autofree char *choices = numbers->len ? pl_join_with_and(numbers) : NULL;

	return pl_fail(error, PL_ERROR_USAGE, "%s%s%s", problem, choices ? "; --weight can take " : "", choices ?: "");
}

static bool bind_events(struct reader *reader, GError **error)
{
	const struct pl_catalog *catalog = reader->stream->catalog;
	const char *weight = reader->options->weight;
	g_autoptr(GPtrArray) numbers = g_ptr_array_new_with_free_func(g_free);
	bool is_found = false;

	reader->reads_events = true;
	for (u32 i = 0; i < catalog->events->len; i++) {
		const struct pl_event *event = pl_catalog_event(catalog, i);

		if (!pl_event_has_events(event) || !event->fields)
			continue;
		reader->layouts[i].stack = stack_field_of(event);
		is_found |= weight && find_number(event->fields, weight, &reader->layouts[i].weight);
		if (weight && numbers->len < MAX_SUGGESTED_FIELDS)
			pl_type_walk_leaves(event->fields, true, list_number, numbers);
	}
	if (!weight || is_found)
		return true;

	g_autofree char *problem = g_strdup_printf("no event has a number called '%s'", weight);

	return fail_for_weight(problem, numbers, error);
}

static bool bind_map(struct reader *reader, const struct pl_event *map, GError **error)
{
	struct layout *layout = &reader->layouts[map->index];
	const char *weight = reader->options->weight;
	g_autofree char *path = g_strconcat("value.", weight ?: "sum", NULL), *name = pl_escaped(map->name);
	g_autoptr(GPtrArray) numbers = g_ptr_array_new_with_free_func(g_free);
	struct pl_member value;

	reader->map = map;
	layout->stack = stack_field_of(map);
	if (!layout->stack.type || !pl_type_find(map->fields, "value", &value))
		return pl_fail(error, PL_ERROR_USAGE, "the map %s has no stacks; give it a key with an as_stack", name);
	if (find_number(map->fields, path, &layout->weight) ||
	    (!weight && find_number(map->fields, "value", &layout->weight)))
		return true;
	if (!weight && value.type->kind == PL_TYPE_ARRAY && pl_type_is_integer(value.type->element)) {
		layout->weight = value;
		return true;
	}

	g_autofree char *problem = weight ? g_strdup_printf("the values of %s have no number called '%s'", name, weight)
					  : g_strdup_printf("the values of %s are no numbers", name);

	pl_type_walk_leaves(value.type, true, list_number, numbers);
	return fail_for_weight(problem, numbers, error);
}

/* The maps that have the wanted name or, without one, stacks. */
static GPtrArray *find_maps(const struct pl_catalog *catalog, const char *wanted)
{
	GPtrArray *maps = g_ptr_array_new();

	for (u32 i = 0; i < catalog->events->len; i++) {
		struct pl_event *event = pl_catalog_event(catalog, i);

		if (pl_event_is_map(event) &&
		    (wanted ? !strcmp(wanted, event->name) || !strcmp(wanted, own_name(event)) : has_stacks(event)))
			g_ptr_array_add(maps, event);
	}
	return maps;
}

static bool fail_for_map(const char *problem, const GPtrArray *maps, GError **error)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

	for (guint i = 0; i < maps->len; i++)
		g_ptr_array_add(names, pl_escaped(((const struct pl_event *)maps->pdata[i])->name));

	g_autofree char *choices = names->len ? pl_join_with_and(names) : NULL;

	return pl_fail(error, PL_ERROR_USAGE, "%s; %s%s", problem, choices ? "--map can take " : "no map has stacks",
		       choices ?: "");
}

/* The table shows any event, and the other views those that have stacks. */
static bool has_events_to_show(const struct reader *reader)
{
	const struct pl_catalog *catalog = reader->stream->catalog;

	for (u32 i = 0; i < catalog->events->len; i++) {
		const struct pl_event *event = pl_catalog_event(catalog, i);

		if (pl_event_has_events(event) &&
		    (!reader->view->needs_callers || has_stacks(event) || pl_event_is_profile(event)))
			return true;
	}
	return false;
}

static bool bind_source(struct reader *reader, GError **error)
{
	const char *wanted = reader->options->map;
	g_autoptr(GPtrArray) with_stacks = find_maps(reader->stream->catalog, NULL);
	g_autoptr(GPtrArray) maps = find_maps(reader->stream->catalog, wanted);

	if (!wanted && (!maps->len || has_events_to_show(reader)))
		return bind_events(reader, error);
	if (maps->len == 1)
		return bind_map(reader, maps->pdata[0], error);
	if (maps->len)
		return fail_for_map("more than one map could be meant", maps, error);

	g_autofree char *problem = g_strdup_printf("there is no map '%s'", wanted);

	return fail_for_map(problem, with_stacks, error);
}

struct pl_sink *pl_weighted_stacks_new(struct pl_stream *stream, const struct pl_report_options *options,
				       struct pl_report_view *view, bool is_old, GError **error)
{
	struct reader *reader = g_new(struct reader, 1);

	*reader = (struct reader){
		.sink = { .item = take_item, .finish = finish, .free = free_reader },
		.stream = stream,
		.options = options,
		.view = view,
		.is_old = is_old,
		.layouts = g_new0(struct layout, stream->catalog->events->len),
		.frames = g_array_new(false, false, sizeof(struct pl_frame)),
		.symbols = g_hash_table_new(NULL, NULL),
	};
	if (options->lines)
		pl_stacks_ask_for(stream->stacks, PL_DETAIL_INLINED);
	if (!bind_source(reader, error)) {
		free_reader(&reader->sink);
		return NULL;
	}
	if (reader->map && stream->keep)
		pl_note_no_effect(stream->notes, "selecting events", "a map is reported whole");
	return &reader->sink;
}
