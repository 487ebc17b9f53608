/* The sizes that a libbpf program leaves to its loader: from the terms, or else by the map's type. */
#pragma once

#include "object/script.h"

struct bpf_map;

/* Before @map is created. Returns whether it got the default number of entries. */
bool pl_map_set_sizes(const struct pl_script *script, struct bpf_map *map);
/* Fails for a map that still lacks a size, and names the term that gives it. */
bool pl_map_check_sizes(const struct pl_script *script, const struct bpf_map *map, GError **error);
