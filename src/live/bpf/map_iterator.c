#include "live/bpf/map_iterator.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>

#include "base/fd.h"
#include "base/kernel_files.h"
#include "bpf/program.h"
#include "routines/standalone.h"

/* A row must fit the kernel's buffer of eight pages. */
#define MAX_ROW_SIZE 32000

/* The program writes each key, and then its value. */
static int load(const struct pl_map *map, size_t stride, u32 btf_id)
{
	const struct pl_program_attr attr = {
		.type = BPF_PROG_TYPE_TRACING,
		.attach_type = BPF_TRACE_ITER,
		.attach_btf_id = btf_id,
	};
	g_autoptr(pl_asm) code = pl_asm_new("rows");
	g_auto(pl_standalone) standalone = { 0 };

	if (!pl_standalone_open(&standalone, NULL))
		return -1;
	pl_asm_set(code, BPF_REG_2, map->key_size);
	pl_asm_set(code, BPF_REG_3, stride);
	pl_asm_inline(code, standalone.write_row, NULL, NULL);
	pl_asm_return(code, 0);
	return pl_program_try(&attr, code);
}

int pl_map_iterator_open(const struct pl_map *map, size_t stride, const struct btf *kernel_btf)
{
	int btf_id = btf__find_by_name_kind(kernel_btf, "bpf_iter_bpf_map_elem", BTF_KIND_FUNC);

	if (btf_id < 0 || map->key_size + stride > MAX_ROW_SIZE)
		return -1;

	union bpf_iter_link_info target = { .map.map_fd = map->fd };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &target, .iter_info_len = sizeof(target));
	pl_autofd int program = load(map, stride, btf_id);
	int link = program < 0 ? -1 : bpf_link_create(program, 0, BPF_TRACE_ITER, &options);

	return MAX(link, -1);
}

s64 pl_map_iterator_read(int link, const struct pl_map *map, size_t stride, u8 *keys, u8 *values)
{
	pl_autofd int iterator = bpf_iter_create(link);
	size_t size, row_size = map->key_size + stride;
	g_autofree char *rows = iterator < 0 ? NULL : pl_read_to_end(iterator, &size);

	if (!rows)
		return -1;

	/* A key comes twice when a probe adds another in front of it between two reads. */
	g_autoptr(GHashTable) seen =
		g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
	size_t count = 0;

	for (const char *row = rows; row + row_size <= rows + size && count < map->entries; row += row_size) {
		if (!g_hash_table_add(seen, g_bytes_new_static(row, map->key_size)))
			continue;
		memcpy(keys + count * map->key_size, row, map->key_size);
		memcpy(values + count * stride, row + map->key_size, stride);
		count++;
	}
	return (s64)count;
}
