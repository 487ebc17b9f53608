/* The types of a plain map's keys, values and events: those that it declares or that its code shows, with their hints.
 */
#pragma once

#include "instance/instance.h"

/* Without a declared type, a number if it has the size of one, and otherwise bytes. Global data is a struct. */
const struct pl_type *pl_map_declared_type(const struct pl_script *script, struct pl_types *types,
					   const struct pl_map *map, enum pl_map_part part, GError **error);
/* The same, with the hints that its code shows and that the terms give. */
const struct pl_type *pl_map_shown_type(struct pl_instance *instance, const struct pl_map *map, enum pl_map_part part,
					GError **error);
/* The same for global data, without the static variables that no term names. */
const struct pl_type *pl_map_shown_globals(struct pl_instance *instance, const struct pl_map *map, GError **error);
/* Likewise for the struct @sent of an output map. */
const struct pl_type *pl_map_shown_event(struct pl_instance *instance, const struct pl_map *map,
					 const struct pl_type *sent, GError **error);
