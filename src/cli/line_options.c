#include "cli/line_options.h"

#include "output/print/map_row.h"

#define AT(member) offsetof(struct pl_line_options, member)

const struct pl_option pl_line_option_table[] = {
	{ "tod", 0, NULL, "give times as the time of day", pl_set_flag, AT(time_of_day) },
	{ "delta", 0, NULL, "at each interval, give only what has changed in the maps", pl_set_flag, AT(delta) },
	{ 0 },
};

bool pl_line_options_check(const struct pl_line_options *options, const struct pl_catalog *catalog,
			   struct pl_notes *notes, GError **error)
{
	if (options->delta && !pl_catalog_has_maps(catalog))
		pl_note_no_effect(notes, "--delta", "there are no maps to give");
	return !options->time_of_day || pl_host_check_clock(&catalog->host, error);
}
