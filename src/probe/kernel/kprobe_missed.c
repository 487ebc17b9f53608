#include "probe/kernel/kprobe_missed.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>

#include "base/fd.h"
#include "kernel/rights.h"
#include "probe/args/fetch.h"
#include "probe/kernel/kprobe_link.h"

#define ARM64_LINK_REGISTER 30
#define MAX_LINK_INFO 256

/* The headers that probelet is built with may be older than the member. */
static int info_offset(const struct btf *btf, bool is_multi)
{
	s32 id = btf ? btf__find_by_name_kind(btf, "bpf_link_info", BTF_KIND_STRUCT) : -1;
	struct pl_types *types = pl_types_new();
	const struct pl_type *info = id < 0 ? NULL : pl_type_from_btf(types, btf, id, NULL);
	struct pl_member member;
	bool found = info && pl_type_find(info, is_multi ? "kprobe_multi.missed" : "perf_event.kprobe.missed", &member);

	pl_types_free(types);
	return found && member.bit_offset / 8 < MAX_LINK_INFO ? (int)(member.bit_offset / 8) : 0;
}

bool pl_kprobe_misses_in_link(const struct btf *kernel_btf, bool is_multi)
{
	return info_offset(kernel_btf, is_multi);
}

u64 pl_kprobe_return_trampoline(const struct pl_kernel_functions *functions)
{
	size_t count;
	const struct pl_symbol *symbols = pl_symbol_table_all(functions->symbols, &count);

	for (size_t i = 0; i < count; i++)
		if (!strcmp(symbols[i].name, "arch_rethook_trampoline") ||
		    !strcmp(symbols[i].name + strspn(symbols[i].name, "_"), "kretprobe_trampoline"))
			return symbols[i].address;
	return 0;
}

static struct pl_location return_address(void)
{
	if (!pl_machine.stack_arguments)
		return pl_location_of_register(ARM64_LINK_REGISTER);

	struct pl_location top_of_stack = pl_location_of_register(pl_machine.sp);

	pl_location_add_read(&top_of_stack, 0);
	top_of_stack.kernel_reads = 1;
	return top_of_stack;
}

static int load_watcher(const struct pl_kprobe_misses *missed, u64 trampoline)
{
	g_autoptr(pl_asm) code = pl_asm_new("probelet_missed");
	struct pl_location location = return_address();
	pl_label done = pl_asm_label(code);
	s16 slot = pl_asm_alloc(code, 8);

	pl_asm_mov(code, BPF_REG_6, BPF_REG_1);
	pl_fetch_location(code, BPF_REG_6, &location, slot, done);
	pl_asm_load(code, 8, BPF_REG_1, PL_FP, slot);
	pl_asm_set(code, BPF_REG_2, trampoline);
	pl_asm_jump(code, BPF_JEQ, BPF_REG_1, BPF_REG_2, done);
	pl_counter_increment(&missed->counters, code, missed->watched);
	pl_asm_place(code, done);
	pl_asm_return(code, 0);
	return pl_program_try(&(struct pl_program_attr){ .type = BPF_PROG_TYPE_KPROBE }, code);
}

bool pl_kprobe_misses_init(struct pl_kprobe_misses *missed, const struct btf *kernel_btf, bool is_multi, u64 trampoline,
			   GError **error)
{
	*missed = (struct pl_kprobe_misses){ .info_offset = info_offset(kernel_btf, is_multi),
					     .links = g_array_new(false, false, sizeof(int)),
					     .watcher = -1 };
	pl_counters_init(&missed->counters);
	if (missed->info_offset || !trampoline)
		return true;
	missed->watched = pl_counter_new(&missed->counters);
	if (!pl_counters_create(&missed->counters, error))
		return false;
	missed->watcher = load_watcher(missed, trampoline);
	return missed->watcher >= 0 || pl_fail_kernel(error, errno, "cannot load the counter of missed returns");
}

void pl_kprobe_misses_clear(struct pl_kprobe_misses *missed)
{
	if (!missed->links)
		return;
	g_array_unref(missed->links);
	pl_close(&missed->watcher);
	pl_counters_clear(&missed->counters);
}

u64 pl_kprobe_misses_count(const struct pl_kprobe_misses *missed)
{
	u64 count = pl_counter_read(&missed->counters, missed->watched);

	for (guint i = 0; missed->info_offset && i < missed->links->len; i++) {
		u64 info[MAX_LINK_INFO / 8] = { 0 };
		u32 size = missed->info_offset + sizeof(u64);

		if (!bpf_obj_get_info_by_fd(g_array_index(missed->links, int, i), info, &size))
			count += info[missed->info_offset / 8];
	}
	return count;
}
