#include "codegen/runtime.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <sys/mman.h>

#include "base/embedded.h"
#include "base/fd.h"
#include "kernel/rights.h"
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

static bool find_member(const struct btf *btf, const struct btf_type *type, const char *name, u32 *offset)
{
	for (int i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = &btf_members(type)[i];
		const struct btf_type *inner = btf__type_by_id(btf, member->type);

		*offset = 0;
		if (member->name_off ? !strcmp(btf__name_by_offset(btf, member->name_off), name)
				     : find_member(btf, inner, name, offset)) {
			*offset += btf_member_bit_offset(type, i) / 8;
			return true;
		}
	}
	return false;
}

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
			type = btf__type_by_id(btf, btf__find_by_name_kind(btf, wanted[i].type, BTF_KIND_STRUCT));
		if (!find_member(btf, type, wanted[i].member, wanted[i].offset))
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

static void *variable(const struct pl_runtime *runtime, const char *name)
{
	return pl_object_value(runtime->script->object, pl_object_symbol(runtime->script->object, name));
}

static void configure(struct pl_runtime *runtime, const struct pl_runtime_sizes *sizes)
{
	u32 *rings = variable(runtime, "rings");

	memcpy(variable(runtime, "config"), &runtime->config, sizeof(runtime->config));
	rings[MAP_VALUE_SIZE] = sizeof(struct pl_ring_control) + runtime->config.ring_size + PL_RING_SLACK;
	rings[MAP_ENTRIES] = runtime->config.ring_count;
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
				  const struct btf *kernel_btf, GError **error)
{
	const struct pl_embedded *file = pl_embedded_find("runtime.o");
	g_autoptr(GBytes) elf = g_bytes_new_static(file->data, file->size);
	struct pl_runtime *runtime = g_new(struct pl_runtime, 1);

	*runtime = (struct pl_runtime){ .config = *config,
					.kernel_btf = kernel_btf,
					.fds = g_array_new(false, false, sizeof(int)),
					.hooks = g_array_new(false, false, sizeof(int)) };
	g_array_set_clear_func(runtime->fds, (GDestroyNotify)pl_close);
	if (read_layout(kernel_btf, &runtime->config.kernel, error) &&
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
	g_array_unref(runtime->hooks);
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

/* Returns the link's descriptor, which @runtime owns, or -1. */
static int attach_hook(struct pl_runtime *runtime, const char *routine, enum bpf_attach_type type, u32 btf_id,
		       GError **error)
{
	const struct pl_program program = { .name = routine,
					    .licence = runtime->script->licence,
					    .type = BPF_PROG_TYPE_TRACING,
					    .attach_type = type,
					    .attach_btf_id = btf_id };
	int fd = pl_program_load(&program, pl_runtime_routine(runtime, routine), error);

	if (fd < 0)
		return -1;
	g_array_append_val(runtime->fds, fd);
	g_array_append_val(runtime->hooks, fd);
	fd = type == BPF_TRACE_ITER ? bpf_link_create(fd, 0, type, NULL) : bpf_raw_tracepoint_open(NULL, fd);
	if (fd < 0)
		return pl_fail_kernel(error, errno, "cannot attach the program that follows the target's tasks"), -1;
	g_array_append_val(runtime->fds, fd);
	return fd;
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
	int iterator_id = btf__find_by_name_kind(runtime->kernel_btf, "bpf_iter_task", BTF_KIND_FUNC), link;

	for (u32 i = 0; i < count; i++)
		if (bpf_map_update_elem(pl_script_map_fd(runtime->script, "roots"), &ids[i], &marks, BPF_ANY))
			return pl_fail_kernel(error, errno, "cannot tell the kernel about the target %d", ids[i]);
	/* The hooks come first, so that no task starts unseen while the existing ones are marked. */
	if (attach_hook(runtime, "on_new_task", BPF_TRACE_RAW_TP, pl_runtime_tracepoint_id(runtime, "task_newtask"),
			error) < 0 ||
	    attach_hook(runtime, "on_exec", BPF_TRACE_RAW_TP, pl_runtime_tracepoint_id(runtime, "sched_process_exec"),
			error) < 0 ||
	    (link = attach_hook(runtime, "mark_existing", BPF_TRACE_ITER, iterator_id, error)) < 0)
		return false;
	do {
		runtime->state->newly_marked = 0;
		if (!visit_tasks(link, error))
			return false;
	} while (runtime->state->newly_marked && runtime->config.inherit && marks != PL_TASK_PENDING);
	return true;
}

u64 pl_runtime_missed_tasks(const struct pl_runtime *runtime)
{
	u64 misses = 0;

	for (guint i = 0; i < runtime->hooks->len; i++)
		misses += pl_program_misses(g_array_index(runtime->hooks, int, i));
	return misses;
}
