#include "object/map_sizes.h"

#include <bpf/libbpf.h>

#include "spec/event.h"
#include "object/object.h"

#define STACK_FRAMES 127 /* the default of kernel.perf_event_max_stack */

/* 0 where nothing can be assumed, or where libbpf or the kernel decide. */
struct sizes {
	u32 entries, key, value;
};

static struct sizes defaults_for(enum bpf_map_type type)
{
	switch (type) {
	case BPF_MAP_TYPE_HASH:
	case BPF_MAP_TYPE_LRU_HASH:
	case BPF_MAP_TYPE_PERCPU_HASH:
	case BPF_MAP_TYPE_LRU_PERCPU_HASH:
	case BPF_MAP_TYPE_LPM_TRIE:
	case BPF_MAP_TYPE_QUEUE:
	case BPF_MAP_TYPE_STACK:
		return (struct sizes){ .entries = 16384 };
	case BPF_MAP_TYPE_ARRAY:
	case BPF_MAP_TYPE_PERCPU_ARRAY:
		return (struct sizes){ .entries = 1024, .key = sizeof(u32) };
	case BPF_MAP_TYPE_PROG_ARRAY:
	case BPF_MAP_TYPE_CGROUP_ARRAY:
		return (struct sizes){ 1024, sizeof(u32), sizeof(u32) };
	case BPF_MAP_TYPE_PERF_EVENT_ARRAY:
		return (struct sizes){ .key = sizeof(u32), .value = sizeof(u32) };
	case BPF_MAP_TYPE_STACK_TRACE:
		return (struct sizes){ 16384, sizeof(u32), STACK_FRAMES * sizeof(u64) };
	default:
		return (struct sizes){ 0 };
	}
}

/* What the last such term says, or else @declared. */
static u32 size_by_terms(const struct pl_script *script, const struct bpf_map *map, enum pl_map_option option,
			 u32 declared)
{
	for (guint i = script->map_terms ? script->map_terms->len : 0; i--;) {
		const struct pl_map_term *term = script->map_terms->pdata[i];

		if (term->option == option && !strcmp(term->map, bpf_map__name(map)))
			return term->number;
	}
	return declared;
}

bool pl_map_set_sizes(const struct pl_script *script, struct bpf_map *map)
{
	if (bpf_map__is_internal(map))
		return false;
	/* What is sent to it goes to probelet's rings. It keeps its size only for a script that may ask. */
	if (bpf_map__type(map) == BPF_MAP_TYPE_RINGBUF) {
		if (!bpf_map__max_entries(map) || !pl_object_calls_helper(script->object, BPF_FUNC_ringbuf_query))
			bpf_map__set_max_entries(map, sysconf(_SC_PAGESIZE));
		return false;
	}

	const struct sizes usual = defaults_for(bpf_map__type(map));
	u32 entries = size_by_terms(script, map, PL_MAP_MAX_ENTRIES, bpf_map__max_entries(map));

	bpf_map__set_max_entries(map, entries ?: usual.entries);
	bpf_map__set_key_size(map, size_by_terms(script, map, PL_MAP_KEY_SIZE, bpf_map__key_size(map) ?: usual.key));
	bpf_map__set_value_size(map,
				size_by_terms(script, map, PL_MAP_VALUE_SIZE, bpf_map__value_size(map) ?: usual.value));
	return !entries && usual.entries;
}

bool pl_map_check_sizes(const struct pl_script *script, const struct bpf_map *map, GError **error)
{
	enum bpf_map_type type = bpf_map__type(map);
	bool has_keys = type != BPF_MAP_TYPE_QUEUE && type != BPF_MAP_TYPE_STACK;
	const char *missing = NULL;

	if (!defaults_for(type).entries)
		return true;
	if (!bpf_map__value_size(map))
		missing = "value_size";
	if (has_keys && !bpf_map__key_size(map))
		missing = "key_size";
	if (missing)
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "%s leaves the %s of '%s' to its loader; give it with the term map:%s.%s=BYTES",
			       script->path, missing, bpf_map__name(map), bpf_map__name(map), missing);
	return true;
}
