#include "instance/runtime.h"

#include <bpf/btf.h>
#include <errno.h>
#include <sys/mman.h>

#include "base/embedded.h"
#include "base/fd.h"
#include "instance/kernel_layout.h"
#include "object/object.h"

/* The words of runtime.bpf.c's struct map. */
enum {
	MAP_VALUE_SIZE = 2,
	MAP_ENTRIES = 3
};

static void *variable(const struct pl_runtime *runtime, const char *name)
{
	return pl_object_value(runtime->script->object, pl_object_symbol(runtime->script->object, name));
}

static u32 ring_map_size(u32 data_size)
{
	return sizeof(struct pl_ring_control) + data_size + PL_RING_SLACK;
}

static void configure(struct pl_runtime *runtime, const struct pl_runtime_sizes *sizes)
{
	struct pl_runtime_config *config = &runtime->config;
	u32 *rings = variable(runtime, "rings"), *spares = variable(runtime, "spare_rings");
	u32 smallest_ring = config->has_spare_rings ? MIN(config->ring_size, PL_SPARE_RING_SIZE) : config->ring_size;

	config->wake_up_step = smallest_ring / PL_WAKE_UPS_PER_LAP;
	memcpy(variable(runtime, "config"), config, sizeof(*config));
	rings[MAP_VALUE_SIZE] = ring_map_size(config->ring_size);
	rings[MAP_ENTRIES] = config->ring_count;
	/* A map cannot be empty. */
	spares[MAP_VALUE_SIZE] = config->has_spare_rings ? ring_map_size(PL_SPARE_RING_SIZE) : 1;
	spares[MAP_ENTRIES] = config->has_spare_rings ? PL_SPARE_RINGS : 1;
	((u32 *)variable(runtime, "doorbell"))[MAP_ENTRIES] = sysconf(_SC_PAGESIZE);
	((u32 *)variable(runtime, "roots"))[MAP_ENTRIES] = MAX(sizes->roots, 1);
	((u32 *)variable(runtime, "known_stacks"))[MAP_ENTRIES] = MAX(sizes->stacks, 1);
}

static bool share_state(struct pl_runtime *runtime, GError **error)
{
	void *state = mmap(NULL, sizeof(*runtime->state), PROT_READ | PROT_WRITE, MAP_SHARED,
			   pl_script_map_fd(runtime->script, "script.bss"), 0);

	if (state == MAP_FAILED)
		return pl_fail_errno(error, errno, "cannot share memory with the BPF programs");
	runtime->state = state;
	return true;
}

static void find_routines(struct pl_runtime *runtime)
{
#define PL_ROUTINE(name) runtime->routines.name = pl_script_probe(runtime->script, #name)->body;
#include "runtime/routines.def"
#undef PL_ROUTINE
}

struct pl_runtime *pl_runtime_new(const struct pl_runtime_config *config, const struct pl_runtime_sizes *sizes,
				  const struct btf *kernel_btf, struct pl_tracefs *tracefs, GError **error)
{
	const struct pl_embedded *file = pl_embedded_find("runtime.o");
	g_autoptr(GBytes) elf = g_bytes_new_static(file->data, file->size);
	struct pl_runtime *runtime = g_new(struct pl_runtime, 1);

	*runtime = (struct pl_runtime){ .config = *config,
					.kernel_btf = kernel_btf,
					.tracefs = tracefs,
					.fds = g_array_new(false, false, sizeof(int)),
					.forks = { -1, -1 },
					.execs = { -1, -1 } };
	g_array_set_clear_func(runtime->fds, (GDestroyNotify)pl_close);
	if (pl_kernel_layout_read(&runtime->config.kernel, kernel_btf, tracefs, error) &&
	    (runtime->script = pl_script_open("probelet's runtime", elf, error))) {
		runtime->script->hides_lines = true;
		configure(runtime, sizes);
		if (pl_script_load(runtime->script, error) && share_state(runtime, error)) {
			find_routines(runtime);
			return runtime;
		}
	}
	pl_runtime_free(runtime);
	return NULL;
}

void pl_runtime_free(struct pl_runtime *runtime)
{
	g_array_unref(runtime->fds);
	if (runtime->state)
		munmap(runtime->state, sizeof(*runtime->state));
	g_clear_pointer(&runtime->script, pl_script_free);
	g_free(runtime);
}

u32 pl_runtime_tracepoint_id(const struct pl_runtime *runtime, const char *name)
{
	g_autofree char *type = g_strconcat("btf_trace_", name, NULL);
	int id = btf__find_by_name_kind(runtime->kernel_btf, type, BTF_KIND_TYPEDEF);

	return MAX(id, 0);
}
