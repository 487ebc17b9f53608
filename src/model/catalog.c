#include "model/catalog.h"

static void free_event(void *data)
{
	struct pl_event *event = data;

	g_free(event->name);
	g_free(event->format);
	g_array_unref(event->ids);
	g_free(event);
}

struct pl_catalog *pl_catalog_new(void)
{
	struct pl_catalog *catalog = g_new0(struct pl_catalog, 1);

	catalog->events = g_ptr_array_new_with_free_func(free_event);
	catalog->types = pl_types_new();
	catalog->build_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	catalog->jit_maps = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref);
	catalog->by_id = g_hash_table_new(NULL, NULL);
	return catalog;
}

void pl_catalog_free(struct pl_catalog *catalog)
{
	if (!catalog)
		return;
	g_ptr_array_unref(catalog->events);
	pl_types_free(catalog->types);
	pl_host_clear(&catalog->host);
	g_hash_table_unref(catalog->build_ids);
	g_hash_table_unref(catalog->jit_maps);
	g_hash_table_unref(catalog->by_id);
	g_free(catalog);
}

struct pl_event *pl_catalog_add(struct pl_catalog *catalog, const char *name, const struct perf_event_attr *attr)
{
	struct pl_event *event = g_new0(struct pl_event, 1);

	event->index = catalog->events->len;
	event->name = g_strdup(name);
	event->attr = *attr;
	event->ids = g_array_new(false, false, sizeof(u64));
	g_ptr_array_add(catalog->events, event);
	return event;
}

void pl_catalog_add_id(struct pl_catalog *catalog, struct pl_event *event, u64 id)
{
	g_array_append_val(event->ids, id);
	g_hash_table_insert(catalog->by_id, GSIZE_TO_POINTER(id), event);
	catalog->latest_ids[id % PL_LATEST_IDS] = (struct pl_known_id){ id, event };
}

bool pl_event_set_format(struct pl_catalog *catalog, struct pl_event *event, const char *format, GError **error)
{
	const struct pl_type *fields = pl_type_from_format(catalog->types, format, NULL, error);

	if (!fields)
		return false;
	event->fields = fields;
	g_free(event->format);
	event->format = g_strdup(format);
	return true;
}

static bool names_tasks(char **command_line)
{
	for (char **word = command_line; word && *word && strcmp(*word, "--") != 0; word++)
		if (g_regex_match_simple("^(-[gq]*[ptu](\\d|$)|--[ptu]id)", *word, G_REGEX_RAW, 0))
			return true;
	return false;
}

/* probelet's last event follows the target's tasks. Perf's events look the same with -a and -p. */
bool pl_catalog_is_system_wide(const struct pl_catalog *catalog)
{
	const struct perf_event_attr *last = &pl_catalog_event(catalog, catalog->events->len - 1)->attr;

	if (g_str_has_prefix(catalog->host.recorder_version ?: "", "probelet"))
		return !last->inherit;
	return !pl_catalog_event(catalog, 0)->attr.enable_on_exec && !names_tasks(catalog->host.command_line);
}

bool pl_catalog_has_copier(const struct pl_catalog *catalog, enum pl_stack_copier copier)
{
	for (u32 i = 0; i < catalog->events->len; i++)
		if (pl_catalog_event(catalog, i)->stack_copier == copier)
			return true;
	return false;
}
