#include "object/program_arrays.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>

#include "base/fd.h"
#include "kernel/rights.h"

/* The probe whose placeholder is in that slot, or NULL. */
static const struct pl_probe *probe_in_slot(const struct pl_script *script, const struct pl_map *array, u32 slot)
{
	struct bpf_program *program;
	u32 id;

	if (bpf_map_lookup_elem(array->fd, &slot, &id))
		return NULL;
	bpf_object__for_each_program(program, script->loaded)
	{
		struct bpf_prog_info info = { 0 };
		u32 size = sizeof(info);

		if (!bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) && info.id == id)
			return pl_script_probe(script, bpf_program__name(program));
	}
	return NULL;
}

static bool renew(const struct pl_script *script, struct pl_map *array, GError **error)
{
	/* The code has libbpf's descriptor, except for an array in the old style. */
	const struct bpf_map *source = bpf_object__find_map_by_name(script->loaded, array->name);
	pl_autofd int empty =
		bpf_map_create(array->type, NULL, array->key_size, array->value_size, array->entries, NULL);

	array->programs = g_new(const struct pl_probe *, array->entries);
	for (u32 slot = 0; slot < array->entries; slot++)
		array->programs[slot] = probe_in_slot(script, array, slot);
	if (empty < 0 || dup3(empty, array->fd, O_CLOEXEC) < 0 ||
	    (source && dup3(empty, bpf_map__fd(source), O_CLOEXEC) < 0))
		return pl_fail_kernel(error, errno, "%s: cannot create the map '%s'", script->path, array->name);
	return true;
}

bool pl_script_renew_program_arrays(struct pl_script *script, GError **error)
{
	for (guint i = 0; i < script->maps->len; i++) {
		struct pl_map *map = script->maps->pdata[i];

		if (map->type == BPF_MAP_TYPE_PROG_ARRAY && !renew(script, map, error))
			return false;
	}
	return true;
}

bool pl_script_link_tail_calls(const struct pl_script *script, pl_probe_program_fn program_of, const void *data,
			       GError **error)
{
	for (guint i = 0; i < script->maps->len; i++) {
		const struct pl_map *map = script->maps->pdata[i];

		for (u32 slot = 0; map->programs && slot < map->entries; slot++) {
			const struct pl_probe *probe = map->programs[slot];

			if (!probe)
				continue;

			int program = program_of(probe, data);

			if (bpf_map_update_elem(map->fd, &slot, &program, BPF_ANY))
				return pl_fail(
					error, PL_ERROR_SCRIPT,
					"%s: %s cannot go in the program array '%s'; give it the same kind of section "
					"as the caller, which must not be a system call probe",
					script->path, probe->function, map->name);
		}
	}
	return true;
}
