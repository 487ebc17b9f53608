/* The structs that a function sends to perf event arrays and ring buffers. */
#pragma once

#include "object/debug_info.h"
#include "object/flow.h"
#include "object/script.h"

/* A call that sends a record, or that reserves one. */
struct pl_send {
	enum bpf_map_type map_type;
	const char *map;	    /* NULL when it is chosen as the program runs */
	u32 size;		    /* 0 likewise */
	const struct pl_type *type; /* NULL when the record is no struct, or nothing says which */
};

/* Appends the struct pl_send of @function to @sends. @arguments is as for pl_flow_follow(). */
void pl_sends_add(GArray *sends, const struct pl_script *script, struct pl_debug_info *info, struct pl_types *types,
		  const struct pl_function *function, const struct pl_held *arguments);

static inline bool pl_send_may_go_to(const struct pl_send *send, const struct pl_map *map)
{
	return send->map_type == map->type && (!send->map || !strcmp(send->map, map->name));
}
