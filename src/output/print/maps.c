#include "output/print/maps.h"

void pl_map_print_end(struct pl_map_printer *maps)
{
	if (!maps->open)
		return;
	maps->format->end(&maps->printer, &maps->map);
	maps->open = NULL;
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

		if (other != event && other->role == PL_ROLE_MAP && strcmp(other->name, PL_STACK_EVENT) != 0 &&
		    strcmp(own_name(other), own_name(event)) == 0)
			return true;
	}
	return false;
}

static void start_map(struct pl_map_printer *maps, const struct pl_event *event, const struct pl_map_row *first)
{
	maps->open = event;
	maps->map = (struct pl_open_map){
		.name = own_name(event),
		.whole_name = has_namesake(maps->printer.stream->catalog, event) ? event->name : NULL,
		.is_keyed = first->key.type != NULL,
		.rows = first->rows,
		.dropped = first->dropped,
	};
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

void pl_map_print_row(struct pl_map_printer *maps, const struct pl_sample *sample)
{
	struct pl_map_row row;

	if (!pl_map_row_read(sample, &row))
		return;
	/* A lower number starts the next dump of the same map. */
	if (maps->open != sample->event || row.number < maps->next_row)
		pl_map_print_end(maps);
	if (!maps->open)
		start_map(maps, sample->event, &row);
	maps->printer.pid = sample->pid;
	maps->next_row = row.number + 1;
	if (shows(maps, &row)) {
		maps->format->row(&maps->printer, &maps->map, &row);
		maps->map.shown++;
	}
	if (!maps->map.is_keyed || maps->next_row >= maps->map.rows)
		pl_map_print_end(maps);
}
