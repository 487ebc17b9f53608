#include "instance/runtime.h"

#include <bpf/btf.h>
#include <errno.h>
#include <sys/mman.h>

#include "base/embedded.h"
#include "base/fd.h"
#include "instance/kernel_layout.h"
#include "object/early_map.h"
#include "object/object.h"

#define MAX_COUNTED_KERNEL_CALLS 65536

static void *variable(const struct pl_runtime *runtime, const char *name)
{
	return pl_object_value(runtime->script->object, pl_object_symbol(runtime->script->object, name));
}

static u32 ring_map_size(u32 data_size)
{
	return sizeof(struct pl_ring_control) + data_size + PL_RING_SLACK;
}

struct pl_early_map *pl_runtime_early_rings(u32 size, u32 count)
{
	const struct pl_map shape = { "rings", BPF_MAP_TYPE_ARRAY, sizeof(u32), ring_map_size(size), .entries = count };

	return pl_early_map_new(&shape, BPF_F_MMAPABLE);
}

static struct pl_map_definition *map_definition(const struct pl_runtime *runtime, const char *name)
{
	return variable(runtime, name);
}

/* Edits the object before it is loaded. A map that the run does not use gets the size 1, since none can be empty. */
static void configure(struct pl_runtime *runtime, const struct pl_runtime_sizes *sizes)
{
	struct pl_runtime_config *config = &runtime->config;
	struct pl_map_definition *rings = map_definition(runtime, "rings");
	struct pl_map_definition *spares = map_definition(runtime, "spare_rings");
	u32 smallest_ring = config->ring_size;

	rings->value_size = ring_map_size(config->ring_size);
	rings->entries = config->ring_count;
	spares->value_size = spares->entries = 1;
	if (config->has_spare_rings) {
		spares->value_size = ring_map_size(PL_SPARE_RING_SIZE);
		spares->entries = PL_SPARE_RINGS;
		smallest_ring = MIN(smallest_ring, PL_SPARE_RING_SIZE);
	}
	map_definition(runtime, "doorbell")->entries = sysconf(_SC_PAGESIZE);
	map_definition(runtime, "roots")->entries = MAX(sizes->roots, 1);
	map_definition(runtime, "known_stacks")->entries = MAX(sizes->stacks, 1);
	map_definition(runtime, "calls")->entries = MAX(sizes->calls, 1);
	map_definition(runtime, "call_counts")->entries = MAX(sizes->counted_functions, 1);
	map_definition(runtime, "kernel_calls")->entries = sizes->counted_functions ? MAX_COUNTED_KERNEL_CALLS : 1;
	map_definition(runtime, "languages")->entries = sizes->copies_stacks ? PL_MAX_LANGUAGE_PROCESSES : 1;
	map_definition(runtime, "python_threads")->entries = sizes->copies_stacks ? PL_PYTHON_KNOWN_THREADS : 1;
	map_definition(runtime, "python_codes")->entries = sizes->copies_stacks ? PL_PYTHON_KNOWN_CODES : 1;
	map_definition(runtime, "stack_memo")->entries = sizes->has_memo ? PL_MEMO_BUCKETS : 1;
	map_definition(runtime, "code_sizes")->entries = sizes->has_memo ? PL_CODE_SIZE_SLOTS : 1;
	config->wake_up_step = smallest_ring / PL_WAKE_UPS_PER_LAP;
	memcpy(variable(runtime, "config"), config, sizeof(*config));
}

void *pl_runtime_share(const struct pl_runtime *runtime, const char *name, size_t size, GError **error)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, pl_script_map_fd(runtime->script, name), 0);

	if (memory != MAP_FAILED)
		return memory;
	pl_fail_errno(error, errno, "cannot share memory with the BPF programs");
	return NULL;
}

static void find_routines(struct pl_runtime *runtime)
{
#define PL_ROUTINE(name) runtime->routines.name = pl_script_probe(runtime->script, #name)->body;
#include "runtime/routines.def"
#undef PL_ROUTINE
}

static bool load(struct pl_runtime *runtime, const struct pl_runtime_sizes *sizes, GError **error)
{
	const struct pl_embedded *file = pl_embedded_find("runtime.o");
	g_autoptr(GBytes) elf = g_bytes_new_static(file->data, file->size);

	if (!pl_kernel_layout_read(&runtime->config.kernel, runtime->kernel_btf, runtime->tracefs,
				   sizes->copies_stacks || sizes->calls, error))
		return false;
	runtime->script = pl_script_open("probelet's runtime", elf, error);
	if (!runtime->script)
		return false;
	runtime->script->hides_lines = true;
	runtime->script->early_map = sizes->early_rings;
	configure(runtime, sizes);
	if (!pl_script_load(runtime->script, error))
		return false;
	find_routines(runtime);
	runtime->state = pl_runtime_share(runtime, "script.bss", sizeof(*runtime->state), error);
	return runtime->state;
}

struct pl_runtime *pl_runtime_new(const struct pl_runtime_config *config, const struct pl_runtime_sizes *sizes,
				  const struct btf *kernel_btf, struct pl_tracefs *tracefs, GError **error)
{
	struct pl_runtime *runtime = g_new(struct pl_runtime, 1);

	*runtime = (struct pl_runtime){
		.config = *config,
		.sizes = *sizes,
		.kernel_btf = kernel_btf,
		.tracefs = tracefs,
		.fds = g_array_new(false, false, sizeof(int)),
		.forks = { -1, -1 },
		.execs = { -1, -1 },
	};
	g_array_set_clear_func(runtime->fds, (GDestroyNotify)pl_close);
	if (load(runtime, sizes, error))
		return runtime;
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
