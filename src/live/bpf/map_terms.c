#include "live/bpf/map_terms.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>

#include "base/nearest.h"
#include "kernel/rights.h"
#include "base/escape.h"
#include "live/bpf/map_types.h"
#include "live/bpf/map_values.h"
#include "object/debug_info.h"
#include "spec/filter.h"

#define STDOUT_MAP "__bpf_stdout__"

static guint term_count(const struct pl_instance *instance)
{
	return instance->spec && instance->spec->map_terms ? instance->spec->map_terms->len : 0;
}

static const struct pl_map_term *term_at(const struct pl_instance *instance, guint index)
{
	return instance->spec->map_terms->pdata[index];
}

static struct pl_output *output_of(const struct pl_instance *instance, const char *name)
{
	for (guint i = 0; i < instance->outputs->len; i++)
		if (!strcmp(((struct pl_output *)instance->outputs->pdata[i])->map->name, name))
			return instance->outputs->pdata[i];
	return NULL;
}

static const struct pl_map *find_map(const struct pl_script *script, const struct pl_map_term *term, GError **error)
{
	const struct pl_map *map = pl_script_map(script, term->map);
	g_auto(pl_nearest) nearest = { .wanted = term->map };

	for (guint i = 0; !map && i < script->maps->len; i++)
		pl_nearest_offer(&nearest, ((struct pl_map *)script->maps->pdata[i])->name);
	if (!map)
		pl_fail_span(error, term->map_span, "%s has no map '%s'%s", script->path, term->map,
			     pl_nearest_hint(&nearest));
	return map;
}

static void fill_slots(struct pl_output *output, const struct pl_map_term *term, struct pl_channel *channel)
{
	for (u32 slot = 0; slot < output->slot_count; slot++)
		if (!term || pl_map_term_selects(term, slot))
			output->slots[slot] = channel;
}

static bool has_term(const struct pl_instance *instance, const char *map, enum pl_map_option option)
{
	for (guint i = 0; i < term_count(instance); i++)
		if (term_at(instance, i)->option == option && !strcmp(term_at(instance, i)->map, map))
			return true;
	return false;
}

/* The struct that a ".type" term names. */
static const struct pl_type *find_struct(const struct pl_instance *instance, const struct pl_map_term *term,
					 GError **error)
{
	const struct pl_script *script = instance->script;
	struct pl_types *types = instance->codegen->catalog->types;
	g_auto(pl_nearest) nearest = { .wanted = term->name };

	for (u32 id = 1; script->btf && id < btf__type_cnt(script->btf); id++) {
		const struct btf_type *type = btf__type_by_id(script->btf, id);
		const char *name = btf__name_by_offset(script->btf, type->name_off);

		if (!btf_is_struct(type) && !btf_is_typedef(type))
			continue;
		if (!strcmp(name, term->name))
			return pl_type_from_btf(types, script->btf, id, error);
		pl_nearest_offer(&nearest, name);
	}

	g_autoptr(pl_debug_info) info = pl_debug_info_new(script->object, types);
	struct pl_source_type *source = pl_debug_info_struct(info, term->name, &nearest);
	const struct pl_type *type = source ? pl_debug_info_convert(info, source) : NULL;

	if (!type)
		pl_fail_span(error, term->value_span,
			     "%s has no struct '%s'%s\n"
			     "an object keeps only the types that it uses, and few of those once it is stripped; "
			     "it may need: struct %s *unused;",
			     script->path, term->name, pl_nearest_hint(&nearest), term->name);
	return type;
}

/* Gives the map an event of its own, which is untyped if @sent is NULL. */
static bool add_event(struct pl_instance *instance, struct pl_output *output, const struct pl_type *sent,
		      GError **error)
{
	const struct pl_map *map = output->map;
	g_autofree char *name = !sent && !strcmp(map->name, STDOUT_MAP) ? g_strdup(map->name)
									: pl_instance_event_name(instance, map->name);
	const struct pl_type *shown = sent ? pl_map_shown_event(instance, map, sent, error) : NULL;
	struct pl_channel *channel = NULL;

	if (!sent)
		channel = pl_channel_new(instance->codegen, name, PL_ROLE_PLAIN, NULL, &instance->options, error);
	else if (shown)
		channel =
			pl_channel_of_struct(instance->codegen, name, PL_ROLE_PLAIN, shown, &instance->options, error);
	fill_slots(output, NULL, channel);
	return channel != NULL;
}

static bool apply(struct pl_instance *instance, const struct pl_map_term *term, GError **error)
{
	const struct pl_map *map = find_map(instance->script, term, error);
	struct pl_output *output = output_of(instance, term->map);

	if (!map)
		return false;
	if (term->option == PL_MAP_VALUE)
		return pl_map_values_set(instance, map, term, error);
	/* A size was applied when the map was created. */
	if (term->option > PL_MAP_TYPE) {
		if (map->is_legacy || map->is_global_data || pl_instance_owns_map(instance, map))
			return pl_fail_span(error, term->map_span,
					    "only a map in SEC(\".maps\") takes its sizes from terms");
		return true;
	}
	if (!output)
		return pl_fail_span(error, term->map_span,
				    "'%s' is neither a perf event array nor a ring buffer, so it has no events",
				    map->name);
	if (term->option == PL_MAP_EVENT)
		return pl_map_term_check_ranges(term, output->slot_count, error);
	if (has_term(instance, map->name, PL_MAP_EVENT))
		return pl_fail_span(error, term->map_span, ".type gives '%s' an event of its own; leave out .event",
				    map->name);
	if (!strcmp(term->name, "void"))
		return add_event(instance, output, NULL, error);

	const struct pl_type *sent = find_struct(instance, term, error);

	return sent ? add_event(instance, output, sent, error) : false;
}

static bool reads_raw_bytes(const GPtrArray *expressions)
{
	for (guint i = 0; expressions && i < expressions->len; i++) {
		const struct pl_expr *expr = expressions->pdata[i];

		if (expr->kind == PL_EXPR_COMPARE
			    ? g_str_has_prefix(expr->name, "raw[") || g_str_has_prefix(expr->name, "raw.")
			    : reads_raw_bytes(expr->children))
			return true;
	}
	return false;
}

/* For an output map that no term has given an event. */
static bool infer_event(struct pl_instance *instance, struct pl_output *output, struct pl_notes *notes, GError **error)
{
	const struct pl_filter *filter = instance->options.filter;
	/* A filter counts a payload's bytes from its start, where a typed record has a header. */
	bool stays_untyped = !strcmp(output->map->name, STDOUT_MAP) || (filter && reads_raw_bytes(filter->expressions));
	const struct pl_map_use *use = stays_untyped ? NULL : pl_instance_map_use(instance, output->map);
	const struct pl_type *sent = use && use->sent && use->sent->size <= PL_MAX_EVENT_SIZE ? use->sent : NULL;

	if (use && !use->sent && use->sent_names->len) {
		g_autofree char *names = pl_join_with_and(use->sent_names), *plain = pl_escaped(names);

		pl_note(notes,
			"'%s' gets records of more than one type, among them %s, so they print as bytes; the term "
			"map:%s.type=STRUCT reads all as one",
			output->map->name, plain, output->map->name);
	}
	if (!add_event(instance, output, sent, error))
		return false;
	if (sent)
		pl_channel_keep_payload(instance->codegen, output->slots[0]);
	return true;
}

/* A lookup past the end of an array just finds nothing, so nobody would hear that it is too short. */
static void note_default_lengths(const struct pl_script *script, struct pl_notes *notes)
{
	for (guint i = 0; i < script->maps->len; i++) {
		const struct pl_map *map = script->maps->pdata[i];

		if (map->has_default_entries && pl_map_is_array(map))
			pl_note(notes,
				"the array '%s' has no length, and gets %u slots; the term map:%s.max_entries=N gives others",
				map->name, map->entries, map->name);
	}
}

bool pl_map_terms_apply(struct pl_instance *instance, struct pl_notes *notes, GError **error)
{
	note_default_lengths(instance->script, notes);
	for (guint i = 0; i < term_count(instance); i++)
		if (!apply(instance, term_at(instance, i), error))
			return false;
	for (guint i = 0; i < instance->outputs->len; i++) {
		struct pl_output *output = instance->outputs->pdata[i];

		if (!output->slots[0] && !has_term(instance, output->map->name, PL_MAP_EVENT) &&
		    !infer_event(instance, output, notes, error))
			return false;
	}
	return true;
}

static struct pl_channel *channel_named(const GArray *outputs, const char *name)
{
	for (guint i = 0; i < outputs->len; i++) {
		const struct pl_named_channel *named = &g_array_index(outputs, struct pl_named_channel, i);

		if (pl_event_spec_answers_to(named->spec, name))
			return named->channel;
	}
	return NULL;
}

static bool reads_counters(const struct pl_instance *instance)
{
	return pl_instance_calls(instance, BPF_FUNC_perf_event_read, ~0U) ||
	       pl_instance_calls(instance, BPF_FUNC_perf_event_read_value, ~0U);
}

static bool fail_no_channel(const GArray *outputs, const struct pl_map_term *term, GError **error)
{
	g_auto(pl_nearest) nearest = { .wanted = term->name };

	for (guint i = 0; i < outputs->len; i++) {
		const struct pl_event_spec *spec = g_array_index(outputs, struct pl_named_channel, i).spec;

		pl_nearest_offer(&nearest, spec->alias ?: spec->label);
	}
	return pl_fail_span(error, term->value_span,
			    "there is no bpf-output event '%s'%s\nadd one with -e bpf-output/name=%s/", term->name,
			    pl_nearest_hint(&nearest), term->name);
}

bool pl_map_terms_bind_channels(const struct pl_instance *instance, const GArray *outputs, GError **error)
{
	for (guint i = 0; i < term_count(instance); i++) {
		const struct pl_map_term *term = term_at(instance, i);

		if (term->option != PL_MAP_EVENT)
			continue;

		struct pl_output *output = output_of(instance, term->map);
		struct pl_channel *channel = channel_named(outputs, term->name);

		if (!channel && (output->map->type == BPF_MAP_TYPE_RINGBUF || !reads_counters(instance)))
			return fail_no_channel(outputs, term, error);
		fill_slots(output, term, channel);
	}
	return true;
}

bool pl_map_terms_bind_counters(const struct pl_instance *instance, const GArray *outputs,
				struct pl_counter_opener opener, GPtrArray *opened, GError **error)
{
	for (guint i = 0; i < term_count(instance); i++) {
		const struct pl_map_term *term = term_at(instance, i);

		if (term->option != PL_MAP_EVENT || channel_named(outputs, term->name))
			continue;

		const struct pl_map *map = pl_script_map(instance->script, term->map);
		GArray *fds = opener.open(opener.data, term->name, error);

		if (!fds)
			return false;
		g_ptr_array_add(opened, fds);
		for (u32 cpu = 0; cpu < MIN(fds->len, map->entries); cpu++) {
			const int *fd = &g_array_index(fds, int, cpu);

			if (*fd >= 0 && pl_map_term_selects(term, cpu) &&
			    bpf_map_update_elem(map->fd, &cpu, fd, BPF_ANY))
				return pl_fail_kernel(error, errno, "cannot put the event '%s' in '%s'", term->name,
						      map->name);
		}
	}
	return true;
}
