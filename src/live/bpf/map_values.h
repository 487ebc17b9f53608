/* The term ".value", which fills an array's slots, or gives a hash its entries. */
#pragma once

#include "instance/instance.h"
#include "spec/event.h"

bool pl_map_values_set(const struct pl_instance *instance, const struct pl_map *map, const struct pl_map_term *term,
		       GError **error);

/* For any term with indices. One that has none selects every slot. */
bool pl_map_term_check_ranges(const struct pl_map_term *term, u32 slots, GError **error);
bool pl_map_term_selects(const struct pl_map_term *term, u32 slot);
