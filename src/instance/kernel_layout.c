#include "instance/kernel_layout.h"

#include <bpf/btf.h>

#include "arch/arch.h"
#include "kernel/btf_member.h"
#include "model/catalog.h"

/* A sample has its registers in the order of their bits in the mask. */
static void list_registers(struct pl_kernel_layout *layout)
{
	layout->registers_ip = pl_machine.registers[pl_machine.ip].offset;
	layout->registers_sp = pl_machine.registers[pl_machine.sp].offset;
	layout->registers_fp = pl_machine.registers[pl_machine.fp].offset;
	layout->register_count = pl_machine.register_count;
	for (u32 i = 0; i < pl_machine.register_count; i++) {
		const struct pl_register *one = &pl_machine.registers[i];
		u64 lower_bits = (UINT64_C(1) << one->perf_index) - 1;
		int position = __builtin_popcountll(pl_register_mask() & lower_bits);

		layout->registers[position] = one->offset;
		layout->registers_size = MAX(layout->registers_size, one->offset + sizeof(u64));
	}
}

static bool read_structs(const struct btf *btf, struct pl_kernel_layout *layout, GError **error)
{
	u32 thread_info, thread;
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
		{ "task_struct", "flags", &layout->task_flags },
		{ "task_struct", "mm", &layout->task_memory },
		{ "task_struct", "sas_ss_sp", &layout->task_alternate_stack },
		{ "task_struct", "sas_ss_size", &layout->task_alternate_size },
		{ "task_struct", "thread", &thread },
		{ "task_struct", "thread_info", &thread_info },
		{ "thread_struct", pl_machine.thread_pointer_member, &layout->task_thread_pointer },
		{ "mm_struct", "start_stack", &layout->memory_stack },
		{ "mm_struct", "start_code", &layout->memory_code_start },
		{ "mm_struct", "end_code", &layout->memory_code_end },
		{ "mm_struct", "start_brk", &layout->memory_heap_start },
		{ "mm_struct", "brk", &layout->memory_heap_end },
		{ "mm_struct", "exec_vm", &layout->memory_code_pages },
		{ "thread_info", pl_machine.syscalls.compat_member, &layout->task_abi_word },
		{ "pt_regs", pl_machine.syscalls.number_member, &layout->registers_syscall },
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
	layout->task_thread_pointer += thread;
	layout->compat_mask = pl_machine.syscalls.compat_mask;
	list_registers(layout);
	return true;
}

static void read_user_probe_structs(const struct btf *btf, struct pl_kernel_layout *layout)
{
	const struct btf_type *probes = pl_btf_struct(btf, "uprobe_task");
	const struct btf_type *pending = pl_btf_struct(btf, "return_instance");

	if (pl_btf_member_offset(btf, probes, "return_instances", &layout->probes_returns) &&
	    pl_btf_member_offset(btf, probes, "depth", &layout->probes_depth) &&
	    pl_btf_member_offset(btf, probes, "vaddr", &layout->probes_address) &&
	    pl_btf_member_offset(btf, probes, "xol_vaddr", &layout->probes_step_address) &&
	    pl_btf_member_offset(btf, pending, "stack", &layout->return_sp) &&
	    pl_btf_member_offset(btf, pending, "orig_ret_vaddr", &layout->return_address) &&
	    pl_btf_member_offset(btf, pending, "next", &layout->return_next))
		pl_btf_member_offset(btf, pl_btf_struct(btf, "task_struct"), "utask", &layout->task_probes);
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

static bool read_records(struct pl_tracefs *tracefs, struct pl_kernel_layout *layout, GError **error)
{
	if (!find_field(tracefs, "task", "task_newtask", "pid", &layout->new_task_id, error))
		return false;
	if (!find_field(tracefs, "task", "task_newtask", "clone_flags", &layout->new_task_flags, error))
		return false;
	return find_field(tracefs, "sched", "sched_process_exec", "old_pid", &layout->exec_old_id, error);
}

bool pl_kernel_layout_read(struct pl_kernel_layout *layout, const struct btf *btf, struct pl_tracefs *tracefs,
			   bool with_user_probes, GError **error)
{
	if (!read_structs(btf, layout, error))
		return false;
	if (with_user_probes)
		read_user_probe_structs(btf, layout);
	if (!tracefs)
		return true;
	return read_records(tracefs, layout, error);
}
