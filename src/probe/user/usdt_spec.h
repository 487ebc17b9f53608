/*
 * The value that tells <bpf/usdt.bpf.h> where a place's arguments are. Its layout depends on the libbpf that the
 * script was built with, so it is taken from the script's own types.
 */
#pragma once

#include "object/script.h"
#include "symbols/location.h"

/* Returns a value for @map, to be freed with g_free(); NULL when its type lacks a member that is needed. */
void *pl_usdt_spec_new(const struct btf *btf, const struct pl_map *map, const struct pl_location *locations, u32 count);
