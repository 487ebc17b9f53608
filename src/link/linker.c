#include "link/linker.h"

#include <bpf/bpf.h>

#include "base/fd.h"
#include "kernel/cpus.h"
#include "kernel/rights.h"

#define CACHE_LINE 64
#define MAX_STORED_ZEROES 128
/* The verifier's limit on a variable offset. */
#define MAX_SCRATCH (1 << 29)

struct pl_linker *pl_linker_new(struct pl_instance *instance, const struct pl_site *site)
{
	struct pl_linker *linker = g_new(struct pl_linker, 1);

	*linker = (struct pl_linker){
		.instance = instance,
		.codegen = instance->codegen,
		.routines = &instance->codegen->runtime->routines,
		.has_slots = site->reentrant && !site->holds_cpu,
		.in_syscall = site->syscall,
		.at_user_entry = site->at_user_entry,
		.functions = g_ptr_array_new_with_free_func((GDestroyNotify)pl_asm_free),
		.made = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.regions = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
		.owners = pl_asm_new("owners"),
		.scratch_fd = -1,
	};
	g_ptr_array_add(linker->functions, linker->owners);
	return linker;
}

void pl_linker_free(struct pl_linker *linker)
{
	g_hash_table_unref(linker->made);
	g_hash_table_unref(linker->regions);
	g_ptr_array_unref(linker->functions);
	pl_close(&linker->scratch_fd);
	g_free(linker);
}

struct pl_asm *pl_linker_function(const struct pl_caller *caller, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *name = g_strdup_vprintf(format, arguments);
	g_autofree char *key = g_strdup_printf("%d%d%s", caller->has_context, caller->announces, name);
	struct pl_asm *code = g_hash_table_lookup(caller->linker->made, key);

	va_end(arguments);
	if (!code) {
		g_ptr_array_add(caller->linker->functions, code = pl_asm_new(name));
		g_hash_table_insert(caller->linker->made, g_steal_pointer(&key), code);
	}
	return code;
}

void pl_linker_region(struct pl_linker *linker, struct pl_asm *code, u32 size, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *name = g_strdup_vprintf(format, arguments);
	struct pl_region *region = g_hash_table_lookup(linker->regions, name);

	va_end(arguments);
	if (!region) {
		region = g_new0(struct pl_region, 1);
		g_ptr_array_add(linker->functions, region->address = pl_asm_new(name));
		g_hash_table_insert(linker->regions, region->address->name, region);
	}
	region->size = MAX(region->size, PL_ROUND_UP(size, 8));
	pl_asm_call(code, region->address);
}

/* Sets r6 to this CPU's share. */
static void find_share(struct pl_linker *linker, struct pl_asm *code, u32 cpus, u32 share)
{
	pl_asm_helper(code, BPF_FUNC_get_smp_processor_id);
	pl_asm_alu_imm(code, BPF_AND, BPF_REG_0, (s32)cpus - 1);
	pl_asm_alu_imm(code, BPF_MUL, BPF_REG_0, (s32)share);
	pl_asm_map_value(code, BPF_REG_6, &linker->scratch_fd, 0);
	pl_asm_alu(code, BPF_ADD, BPF_REG_6, BPF_REG_0);
}

static void find_slot(struct pl_linker *linker, struct pl_asm *code, u32 slot_size)
{
	pl_asm_mov(code, BPF_REG_1, BPF_REG_6);
	pl_asm_call(code, linker->routines->own_slot);
	pl_asm_alu_imm(code, BPF_AND, BPF_REG_0, PL_SCRATCH_SLOTS - 1);
	pl_asm_alu_imm(code, BPF_MUL, BPF_REG_0, (s32)slot_size);
	pl_asm_alu(code, BPF_ADD, BPF_REG_6, BPF_REG_0);
	pl_asm_alu_imm(code, BPF_ADD, BPF_REG_6, CACHE_LINE);
}

bool pl_linker_finish(struct pl_linker *linker, GError **error)
{
	g_autoptr(GList) regions = g_hash_table_get_values(linker->regions);
	g_autoptr(GArray) possible = regions ? pl_cpus_possible(error) : NULL;
	u64 slot_size = 0, offset = 0;

	if (!possible)
		return !regions;
	for (const GList *item = regions; item; item = item->next)
		slot_size += ((struct pl_region *)item->data)->size;
	slot_size = PL_ROUND_UP(slot_size + 1, CACHE_LINE);

	u32 cpus = 1U << g_bit_storage(pl_cpus_limit(possible) - 1);
	u64 share = linker->has_slots ? CACHE_LINE + PL_SCRATCH_SLOTS * slot_size : slot_size;

	if (share * cpus >= MAX_SCRATCH)
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "a probe's events need more than %d MiB of scratch memory; make them smaller",
			       MAX_SCRATCH >> 20);
	for (const GList *item = regions; item; item = item->next) {
		const struct pl_region *region = item->data;

		find_share(linker, region->address, cpus, share);
		if (linker->has_slots)
			find_slot(linker, region->address, slot_size);
		pl_asm_address(region->address, BPF_REG_0, BPF_REG_6, (s32)offset);
		pl_asm_exit(region->address);
		offset += region->size;
	}
	find_share(linker, linker->owners, cpus, share);
	pl_asm_mov(linker->owners, BPF_REG_0, BPF_REG_6);
	pl_asm_exit(linker->owners);
	linker->scratch_fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "scratch", sizeof(u32), share * cpus, 1, NULL);
	return linker->scratch_fd >= 0 || pl_fail_kernel(error, errno, "cannot create a probe's scratch memory");
}

s16 pl_linker_keep_context(const struct pl_caller *caller, struct pl_asm *code)
{
	if (!caller->has_context)
		return 0;

	s16 context = pl_asm_alloc(code, 8);

	pl_asm_store(code, 8, PL_FP, context, BPF_REG_5);
	return context;
}

void pl_linker_pass_context(struct pl_asm *code, s16 context)
{
	if (context)
		pl_asm_load(code, 8, BPF_REG_5, PL_FP, context);
}

void pl_linker_stack(struct pl_linker *linker, struct pl_asm *code, s16 context, u32 parts, u32 max_frames)
{
	pl_linker_region(linker, code, sizeof(struct pl_callchain), "stack %u", parts);
	if (!context) {
		linker->early_frames[parts] = MAX(linker->early_frames[parts], max_frames);
		return;
	}
	pl_asm_mov(code, BPF_REG_9, BPF_REG_0);
	pl_asm_load(code, 8, BPF_REG_1, PL_FP, context);
	pl_asm_mov(code, BPF_REG_2, BPF_REG_0);
	pl_asm_set(code, BPF_REG_3, parts);
	pl_asm_set(code, BPF_REG_4, max_frames);
	pl_asm_call(code, linker->at_user_entry && parts & PL_STACK_USER ? linker->routines->take_entry_stack
									 : linker->routines->take_stack);
	pl_asm_mov(code, BPF_REG_0, BPF_REG_9);
}

void pl_linker_copy(struct pl_asm *code, u8 to, s32 to_offset, u8 from, s32 from_offset, u32 size)
{
	pl_asm_address(code, BPF_REG_1, to, to_offset);
	pl_asm_set(code, BPF_REG_2, size);
	pl_asm_address(code, BPF_REG_3, from, from_offset);
	pl_asm_helper(code, BPF_FUNC_probe_read_kernel);
}

void pl_linker_zero(struct pl_asm *code, u8 to, u32 size)
{
	if (size <= MAX_STORED_ZEROES) {
		for (u32 offset = 0; offset < size; offset += 8)
			pl_asm_store_imm(code, 8, to, (s16)offset, 0);
		return;
	}
	/* A read from NULL is refused without a fault, and clears its destination: BPF's only memset. */
	pl_asm_set(code, BPF_REG_0, 0);
	pl_linker_copy(code, to, 0, BPF_REG_0, 0, PL_ROUND_UP(size, 8));
}

void pl_linker_mask(struct pl_asm *code, u8 base, u32 offset, u64 mask)
{
	if (mask == UINT64_MAX)
		return;
	pl_asm_address(code, BPF_REG_3, base, (s32)offset);
	pl_asm_load(code, 8, BPF_REG_1, BPF_REG_3, 0);
	pl_asm_set(code, BPF_REG_2, mask);
	pl_asm_alu(code, BPF_AND, BPF_REG_1, BPF_REG_2);
	pl_asm_store(code, 8, BPF_REG_3, 0, BPF_REG_1);
}

/* The verifier takes the branch that falls through first, and what it learns there covers the other. */
void pl_linker_clamp(struct pl_asm *code, u8 reg, u32 limit)
{
	pl_label above = pl_asm_label(code), done = pl_asm_label(code);

	pl_asm_jump_imm(code, BPF_JGT, reg, (s32)limit, above);
	pl_asm_goto(code, done);
	pl_asm_place(code, above);
	pl_asm_set(code, reg, limit);
	pl_asm_place(code, done);
}
