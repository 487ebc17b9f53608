#include "probe/kernel/kprobe_missed.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>

#include "base/fd.h"
#include "kernel/rights.h"
#include "model/type.h"
#include "probe/kernel/kprobe_link.h"
#include "routines/standalone.h"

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

static int load_watcher(const struct pl_kprobe_misses *missed, const struct pl_standalone *standalone, u64 trampoline)
{
	g_autoptr(pl_asm) code = pl_asm_new("watcher");
	pl_label done = pl_asm_label(code);

	pl_asm_set(code, BPF_REG_2, trampoline);
	pl_asm_inline(code, standalone->return_is_missed, NULL, NULL);
	pl_asm_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, done);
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

	g_auto(pl_standalone) standalone = { 0 };

	if (!pl_counters_create(&missed->counters, error) || !pl_standalone_open(&standalone, error))
		return false;
	missed->watcher = load_watcher(missed, &standalone, trampoline);
	if (missed->watcher < 0)
		return pl_fail_kernel(error, errno, "cannot load the counter of missed returns");
	return true;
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
