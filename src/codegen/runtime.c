#include "codegen/runtime.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <sys/mman.h>

#include "base/embedded.h"
#include "base/fd.h"
#include "kernel/btf_member.h"
#include "kernel/rights.h"
#include "kernel/tracepoint_link.h"
#include "model/catalog.h"
#include "script/object.h"
#include "script/program.h"
#include "symbols/registers.h"

#if defined(__x86_64__)
#define ABI_WORD "status"
#define COMPAT_MASK 0x2 /* TS_COMPAT */
#define SYSCALL_REGISTER "orig_ax"
#elif defined(__aarch64__)
#define ABI_WORD "flags"
#define COMPAT_MASK (1 << 22) /* TIF_32BIT */
#define SYSCALL_REGISTER "syscallno"
#endif

/* The words of runtime.bpf.c's struct map. */
enum {
	MAP_VALUE_SIZE = 2,
	MAP_ENTRIES = 3
};

static void list_registers(struct pl_kernel_layout *layout)
{
	layout->registers_ip = pl_machine.registers[pl_machine.ip].offset;
	layout->registers_sp = pl_machine.registers[pl_machine.sp].offset;
	layout->register_count = pl_machine.register_count;
	for (const struct pl_register *one = pl_machine.registers;
	     one < pl_machine.registers + pl_machine.register_count; one++)
		layout->registers[__builtin_popcountll(pl_register_mask() & ((UINT64_C(1) << one->perf_index) - 1))] =
			one->offset;
}

static bool read_layout(const struct btf *btf, struct pl_kernel_layout *layout, GError **error)
{
	u32 thread_info;
	const struct {
		const char *type, *member;
		u32 *offset;
	} wanted[] = {
		{ "task_struct", "pid", &layout->task_pid },
		{ "task_struct", "tgid", &layout->task_tgid },
		{ "task_struct", "real_parent", &layout->task_parent },
		{ "task_struct", "group_leader", &layout->task_leader },
		{ "task_struct", "thread_pid", &layout->task_thread_pid },
		{ "task_struct", "self_exec_id", &layout->task_exec_id },
		{ "task_struct", "mm", &layout->task_memory },
		{ "task_struct", "thread_info", &thread_info },
		{ "thread_info", ABI_WORD, &layout->task_abi_word },
		{ "pt_regs", SYSCALL_REGISTER, &layout->registers_syscall },
		{ "pid", "level", &layout->pid_level },
		{ "pid", "numbers", &layout->pid_numbers },
		{ "upid", "nr", &layout->upid_number },
		{ "upid", "ns", &layout->upid_namespace },
	};
	const struct btf_type *type = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
		if (!i || strcmp(wanted[i].type, wanted[i - 1].type) != 0)
			type = pl_btf_struct(btf, wanted[i].type);
		if (!pl_btf_member_offset(btf, type, wanted[i].member, wanted[i].offset))
			return pl_fail(error, PL_ERROR_UNSUPPORTED,
				       "this kernel's struct %s has no '%s', which probelet needs", wanted[i].type,
				       wanted[i].member);
	}
	layout->upid_size = type->size;
	layout->task_abi_word += thread_info;
	layout->compat_mask = COMPAT_MASK;
	list_registers(layout);
	return true;
}

static bool find_field(struct pl_tracefs *tracefs, const char *system, const char *name, const char *field, u32 *offset,
		       GError **error)
{
	g_autofree char *format = pl_tracefs_format(tracefs, system, name, error);
	struct pl_types *types = pl_types_new();
	const struct pl_type *record = format ? pl_type_from_format(types, format, NULL, error) : NULL;
	struct pl_member member;
	bool found = record && pl_type_find(record, field, &member);

	if (found)
		*offset = member.bit_offset / 8;
	else if (record)
		pl_fail(error, PL_ERROR_UNSUPPORTED, "this kernel's %s:%s has no '%s', which probelet needs", system,
			name, field);
	pl_types_free(types);
	return found;
}

static bool read_record_layout(struct pl_tracefs *tracefs, struct pl_kernel_layout *layout, GError **error)
{
	return find_field(tracefs, "task", "task_newtask", "pid", &layout->new_task_id, error) &&
	       find_field(tracefs, "task", "task_newtask", "clone_flags", &layout->new_task_flags, error) &&
	       find_field(tracefs, "sched", "sched_process_exec", "old_pid", &layout->exec_old_id, error);
}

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
	if (read_layout(kernel_btf, &runtime->config.kernel, error) &&
	    (!tracefs || read_record_layout(tracefs, &runtime->config.kernel, error)) &&
	    (runtime->script = pl_script_open("probelet's runtime", elf, error))) {
		runtime->script->hides_lines = true;
		configure(runtime, sizes);
		if (pl_script_load(runtime->script, error) && share_state(runtime, error))
			return runtime;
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

const struct pl_asm *pl_runtime_routine(const struct pl_runtime *runtime, const char *name)
{
	return pl_script_probe(runtime->script, name)->body;
}

u32 pl_runtime_tracepoint_id(const struct pl_runtime *runtime, const char *name)
{
	g_autofree char *type = g_strconcat("btf_trace_", name, NULL);
	int id = btf__find_by_name_kind(runtime->kernel_btf, type, BTF_KIND_TYPEDEF);

	return MAX(id, 0);
}

/* Hands @fd to @runtime, and returns it. */
static int keep(struct pl_runtime *runtime, int fd)
{
	if (fd >= 0)
		g_array_append_val(runtime->fds, fd);
	return fd;
}

/* @btf_id is 0 for a program on one of perf's tracepoints. Returns its descriptor, or -1. */
static int load_hook(struct pl_runtime *runtime, const char *routine, enum bpf_attach_type type, u32 btf_id,
		     GError **error)
{
	const struct pl_program program = { .name = routine,
					    .licence = runtime->script->licence,
					    .type = btf_id ? BPF_PROG_TYPE_TRACING : BPF_PROG_TYPE_TRACEPOINT,
					    .attach_type = type,
					    .attach_btf_id = btf_id };

	return keep(runtime, pl_program_load(&program, pl_runtime_routine(runtime, routine), error));
}

static bool fail_attach(GError **error)
{
	return pl_fail_kernel(error, errno, "cannot attach the program that follows the target's tasks");
}

static bool attach_hook(struct pl_runtime *runtime, struct pl_task_hook *hook, const char *routine, const char *system,
			const char *name, GError **error)
{
	g_autofree char *twin = g_strconcat(routine, "_record", NULL);

	hook->raw = load_hook(runtime, routine, BPF_TRACE_RAW_TP, pl_runtime_tracepoint_id(runtime, name), error);
	if (hook->raw < 0)
		return false;
	if (keep(runtime, bpf_raw_tracepoint_open(NULL, hook->raw)) < 0)
		return fail_attach(error);
	if (!runtime->tracefs)
		return true;
	hook->twin = load_hook(runtime, twin, 0, 0, error);
	return hook->twin >= 0 &&
	       keep(runtime, pl_tracepoint_link(runtime->tracefs, system, name, hook->twin, error)) >= 0;
}

static bool visit_tasks(int link, GError **error)
{
	pl_autofd int iterator = bpf_iter_create(link);
	ssize_t result = -1;
	char nothing;

	while (iterator >= 0 && (result = read(iterator, &nothing, 1)) < 0 && (errno == EAGAIN || errno == EINTR))
		continue;
	return !result || pl_fail_kernel(error, errno, "cannot look through the running tasks");
}

bool pl_runtime_mark_tasks(struct pl_runtime *runtime, const pid_t *ids, u32 count, u8 marks, GError **error)
{
	int iterator_id = btf__find_by_name_kind(runtime->kernel_btf, "bpf_iter_task", BTF_KIND_FUNC);

	for (u32 i = 0; i < count; i++)
		if (bpf_map_update_elem(pl_script_map_fd(runtime->script, "roots"), &ids[i], &marks, BPF_ANY))
			return pl_fail_kernel(error, errno, "cannot tell the kernel about the target %d", ids[i]);
	/* The hooks come first, so that no task starts unseen while the existing ones are marked. */
	if (!attach_hook(runtime, &runtime->forks, "on_new_task", "task", "task_newtask", error) ||
	    !attach_hook(runtime, &runtime->execs, "on_exec", "sched", "sched_process_exec", error))
		return false;

	int marker = load_hook(runtime, "mark_existing", BPF_TRACE_ITER, iterator_id, error);

	if (marker < 0)
		return false;

	int link = keep(runtime, bpf_link_create(marker, 0, BPF_TRACE_ITER, NULL));

	if (link < 0)
		return fail_attach(error);
	do {
		runtime->state->newly_marked = 0;
		if (!visit_tasks(link, error))
			return false;
	} while (runtime->state->newly_marked && runtime->config.inherit && marks != PL_TASK_PENDING);
	return true;
}

/* A hit is missed only when the kernel skips both twins, which it did no more often than it skipped either. */
static u64 hook_misses(const struct pl_task_hook *hook)
{
	u64 raw = pl_program_misses(hook->raw);

	return hook->twin < 0 ? raw : MIN(raw, pl_program_misses(hook->twin));
}

u64 pl_runtime_missed_tasks(const struct pl_runtime *runtime)
{
	return hook_misses(&runtime->forks) + hook_misses(&runtime->execs);
}
