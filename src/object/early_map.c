#include "object/early_map.h"

#include <bpf/bpf.h>

#include "base/fd.h"
#include "base/thread.h"

struct pl_early_map {
	struct pl_map map; /* its name is borrowed, and its descriptor is the thread's until that ends */
	u32 flags;
	GThread *thread;
};

static void *create(void *data)
{
	struct pl_early_map *early = data;
	struct pl_map *map = &early->map;
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = early->flags);

	map->fd = bpf_map_create(map->type, map->name, map->key_size, map->value_size, map->entries, &options);
	return NULL;
}

struct pl_early_map *pl_early_map_new(const struct pl_map *shape, u32 flags)
{
	struct pl_early_map *early = g_new(struct pl_early_map, 1);

	*early = (struct pl_early_map){ .map = *shape, .flags = flags };
	early->map.fd = -1;
	early->thread = pl_thread_new(create, early);
	return early;
}

void pl_early_map_free(struct pl_early_map *early)
{
	g_clear_pointer(&early->thread, g_thread_join);
	pl_close(&early->map.fd);
	g_free(early);
}

int pl_early_map_take(struct pl_early_map *early, const struct pl_map *map, u32 flags)
{
	if (!early || strcmp(early->map.name, map->name) != 0)
		return -1;
	g_clear_pointer(&early->thread, g_thread_join);
	if (early->map.type != map->type || early->map.key_size != map->key_size ||
	    early->map.value_size != map->value_size || early->map.entries != map->entries || early->flags != flags)
		pl_close(&early->map.fd);
	return g_steal_fd(&early->map.fd);
}
