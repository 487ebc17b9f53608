#include "output/print/maps.h"

#include "output/print/map_history.h"

void pl_map_printer_clear(struct pl_map_printer *maps)
{
	g_clear_pointer(&maps->histories, g_hash_table_unref);
}

static const char *own_name(const struct pl_event *event)
{
	const char *colon = strrchr(event->name, ':');

	return colon ? colon + 1 : event->name;
}

static bool has_namesake(const struct pl_catalog *catalog, const struct pl_event *event)
{
	for (u32 i = 0; i < catalog->events->len; i++) {
		const struct pl_event *other = pl_catalog_event(catalog, i);

		if (other != event && pl_event_is_map(other) && strcmp(own_name(other), own_name(event)) == 0)
			return true;
	}
	return false;
}

static void start_map(struct pl_map_printer *maps, const struct pl_map_row *first)
{
	const struct pl_event *event = maps->open;

	maps->map = (struct pl_open_map){
		.name = own_name(event),
		.whole_name = has_namesake(maps->printer.stream->catalog, event) ? event->name : NULL,
		.is_keyed = first->key.type != NULL,
		.rows = first->rows,
		.dropped = first->dropped,
		.is_timed = !maps->hides_times && (first->elapsed || maps->shows_changes),
		.is_change = maps->shows_changes,
		.has_rates = maps->shows_rates && first->period && first->kind != PL_MAP_KIND_HASH,
	};
	if (maps->map.is_timed && maps->format->dump && first->time != maps->dump_time)
		maps->format->dump(&maps->printer, &maps->map, first);
	maps->dump_time = first->time;
	maps->format->start(&maps->printer, &maps->map, first);
}

static bool shows(const struct pl_map_printer *maps, const struct pl_map_row *row)
{
	if (!maps->map.is_keyed)
		return true;
	/* An empty map still has one sample, which is no row. */
	if (row->number >= maps->map.rows)
		return false;
	return !maps->top || maps->map.shown < maps->top;
}

static void print_row(struct pl_map_printer *maps, const struct pl_map_row *row)
{
	if (!shows(maps, row))
		return;
	maps->format->row(&maps->printer, &maps->map, row);
	maps->map.shown++;
}

/* NULL where each row is printed as it comes. */
static struct pl_map_history *history_of_open_map(struct pl_map_printer *maps)
{
	if (!maps->shows_changes && !maps->shows_rates)
		return NULL;
	if (!maps->histories)
		maps->histories = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)pl_map_history_free);
	if (!g_hash_table_contains(maps->histories, maps->open))
		g_hash_table_insert(maps->histories, (void *)maps->open, pl_map_history_new());
	return g_hash_table_lookup(maps->histories, maps->open);
}

static void print_compared_rows(struct pl_map_printer *maps, struct pl_map_history *history)
{
	const GArray *rows = pl_map_history_compare(history, maps->shows_changes);

	start_map(maps, &g_array_index(rows, struct pl_map_row, 0));
	for (guint i = 0; i < rows->len; i++)
		print_row(maps, &g_array_index(rows, struct pl_map_row, i));
}

void pl_map_print_end(struct pl_map_printer *maps)
{
	if (!maps->open)
		return;

	struct pl_map_history *history = history_of_open_map(maps);

	if (history)
		print_compared_rows(maps, history);
	maps->format->end(&maps->printer, &maps->map);
	maps->open = NULL;
}

void pl_map_print_row(struct pl_map_printer *maps, const struct pl_sample *sample)
{
	struct pl_map_row row;

	if (!pl_map_row_read(sample, &row))
		return;
	/* A lower number starts the next dump of the same map. */
	if (maps->open != sample->event || row.number < maps->next_row)
		pl_map_print_end(maps);

	bool is_first = !maps->open;

	maps->open = sample->event;
	maps->printer.pid = sample->pid;
	maps->next_row = row.number + 1;

	struct pl_map_history *history = history_of_open_map(maps);

	if (history) {
		pl_map_history_add(history, sample);
	} else {
		if (is_first)
			start_map(maps, &row);
		print_row(maps, &row);
	}
	if (!row.key.type || maps->next_row >= row.rows)
		pl_map_print_end(maps);
}
