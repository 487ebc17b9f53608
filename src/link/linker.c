#include "link/linker.h"

#include "arch/arch.h"
#include "object/object.h"
#include "link/outbox.h"

/* The verifier's limit on a variable offset. */
#define MAX_SCRATCH (1 << 29)

static bool has_global_function(const struct pl_script *script)
{
	for (guint i = 0; i < script->functions->len; i++)
		if (((const struct pl_asm *)script->functions->pdata[i])->global.btf)
			return true;
	return false;
}

bool pl_site_holds_cpu(const struct pl_site *site, const struct pl_preemption *preemption)
{
	const struct pl_script *script = site->probe->script;

	if (!site->preemptible || !preemption->disable_kfunc)
		return false;
	/* The verifier allows neither sleep nor a tail call while preemption is off. */
	if (site->attr.flags & BPF_F_SLEEPABLE)
		return false;
	/* Linux 6.12 allows no call of a global function then, and a libbpf program may not verify as a static one. */
	if (script && !site->probe->kind && has_global_function(script))
		return false;
	return !script || !pl_object_calls_helper(script->object, BPF_FUNC_tail_call);
}

struct pl_linker *pl_linker_new(struct pl_instance *instance, const struct pl_site *site, bool is_lean)
{
	struct pl_linker *linker = g_new(struct pl_linker, 1);

	*linker = (struct pl_linker){
		.instance = instance,
		.codegen = instance->codegen,
		.routines = &instance->codegen->runtime->routines,
		.has_slots = site->reentrant && !pl_site_holds_cpu(site, instance->codegen->preemption),
		.is_lean = is_lean,
		.in_syscall = site->syscall.name != NULL,
		.may_fault = site->probe->variables && site->attr.flags & BPF_F_SLEEPABLE,
		.is_on_own_stack =
			site->attr.type == BPF_PROG_TYPE_TRACING || site->attr.type == BPF_PROG_TYPE_RAW_TRACEPOINT,
		.call_role = site->call.is_late ? PL_CALL_ROLE_NONE : site->call.role,
		.functions = g_ptr_array_new_with_free_func((GDestroyNotify)pl_asm_free),
		.tables = g_ptr_array_new_with_free_func((GDestroyNotify)pl_private_map_free),
		.by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.regions = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
		.claim_slot = pl_asm_new("claim slot"),
		.release_slot = pl_asm_new("release slot"),
		.outbox = pl_outbox_plan(site->probe, is_lean),
	};
	g_ptr_array_add(linker->functions, linker->claim_slot);
	g_ptr_array_add(linker->functions, linker->release_slot);
	return linker;
}

void pl_linker_free(struct pl_linker *linker)
{
	g_clear_pointer(&linker->of_timers, pl_linker_free);
	g_hash_table_unref(linker->by_name);
	g_hash_table_unref(linker->regions);
	g_ptr_array_unref(linker->functions);
	g_ptr_array_unref(linker->tables);
	g_free(linker);
}

struct pl_asm *pl_linker_function(const struct pl_caller *caller, const void *subject, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *name = g_strdup_vprintf(format, arguments);
	g_autofree char *key =
		g_strdup_printf("%d %d %u %p %s", caller->has_context, caller->announces, caller->depth, subject, name);
	struct pl_asm *code = g_hash_table_lookup(caller->linker->by_name, key);

	va_end(arguments);
	if (!code) {
		g_ptr_array_add(caller->linker->functions, code = pl_asm_new(name));
		g_hash_table_insert(caller->linker->by_name, g_steal_pointer(&key), code);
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

/* Sets @reg to this CPU's share of @scratch. The number of shares is a power of two, so a mask bounds the CPU's. */
static void find_share(const struct pl_linker *linker, struct pl_asm *code, u8 reg,
		       const struct pl_private_map *scratch)
{
	u32 shares = linker->codegen->cpu_slots;

	pl_asm_helper(code, BPF_FUNC_get_smp_processor_id);
	pl_asm_mov(code, BPF_REG_2, BPF_REG_0);
	pl_asm_alu_imm(code, BPF_AND, BPF_REG_2, (s32)shares - 1);
	pl_asm_alu_imm(code, BPF_MUL, BPF_REG_2, (s32)(scratch->size / shares));
	pl_asm_map_value(code, reg, &scratch->fd, 0);
	pl_asm_alu(code, BPF_ADD, reg, BPF_REG_2);
}

/* @scratch is NULL when none is needed. */
static void generate_slot_function(const struct pl_linker *linker, struct pl_asm *code,
				   const struct pl_private_map *scratch, const struct pl_asm *routine)
{
	if (!scratch) {
		pl_asm_return(code, true);
		return;
	}
	find_share(linker, code, BPF_REG_1, scratch);
	pl_asm_copy(code, routine, NULL, NULL);
}

static void generate_slot_functions(const struct pl_linker *linker, const struct pl_private_map *scratch)
{
	generate_slot_function(linker, linker->claim_slot, scratch, linker->routines->claim_slot);
	generate_slot_function(linker, linker->release_slot, scratch, linker->routines->release_slot);
}

/* It needs no stack, and at most one of r6 to r9: see link/outbox.h. */
static void generate_region_address(const struct pl_linker *linker, struct pl_asm *code,
				    const struct pl_private_map *scratch, u32 slot_size, u32 offset)
{
	if (linker->has_slots) {
		pl_asm_inline(code, linker->routines->own_tid, NULL, NULL);
		pl_asm_mov(code, BPF_REG_6, BPF_REG_0);
		find_share(linker, code, BPF_REG_1, scratch);
		pl_asm_set(code, BPF_REG_2, slot_size);
		pl_asm_mov(code, BPF_REG_3, BPF_REG_6);
		pl_asm_inline(code, linker->routines->own_slot, NULL, NULL);
	} else {
		find_share(linker, code, BPF_REG_0, scratch);
	}
	pl_asm_address(code, BPF_REG_0, BPF_REG_0, (s32)offset);
	pl_asm_exit(code);
}

/* The regions lie end to end in a slot. bpf/runtime/scratch.h says how slots make up a CPU's share. */
bool pl_linker_finish(struct pl_linker *linker, GPtrArray *maps, GError **error)
{
	g_autoptr(GList) regions = g_hash_table_get_values(linker->regions);
	u64 slot_size = 0;
	u32 offset = 0;

	while (linker->tables->len)
		g_ptr_array_add(maps, g_ptr_array_steal_index(linker->tables, 0));
	if (linker->of_timers && !pl_linker_finish(linker->of_timers, maps, error))
		return false;
	if (!regions) {
		generate_slot_functions(linker, NULL);
		return true;
	}
	for (const GList *item = regions; item; item = item->next)
		slot_size += ((struct pl_region *)item->data)->size;
	/* One more byte, so that even a region of no bytes has an address inside the map. */
	slot_size = PL_ROUND_UP(slot_size + 1, PL_CACHE_LINE);

	u64 share_size = linker->has_slots ? PL_CACHE_LINE + PL_SCRATCH_SLOTS * slot_size : slot_size;
	u64 size = share_size * linker->codegen->cpu_slots;

	if (size >= MAX_SCRATCH)
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "a probe's events need more than %d MiB of scratch memory; make them smaller",
			       MAX_SCRATCH >> 20);

	struct pl_private_map *scratch = pl_private_map_new("scratch", "a probe's scratch memory");

	scratch->size = size;
	g_ptr_array_add(maps, scratch);
	for (const GList *item = regions; item; item = item->next) {
		const struct pl_region *region = item->data;

		generate_region_address(linker, region->address, scratch, slot_size, offset);
		offset += region->size;
	}
	generate_slot_functions(linker, scratch);
	return true;
}

void pl_linker_read(const struct pl_linker *linker, struct pl_asm *code, bool is_text)
{
	if (pl_machine.has_pointer_tags)
		pl_asm_untag(code, BPF_REG_3);
	pl_asm_set(code, BPF_REG_4, is_text);
	pl_asm_call(code, linker->may_fault ? linker->routines->read_key_or_sleep : linker->routines->read_key);
}

void pl_linker_read_marked(const struct pl_linker *linker, struct pl_asm *code)
{
	if (pl_machine.has_pointer_tags)
		pl_asm_untag(code, BPF_REG_3);
	pl_asm_call(code, linker->may_fault ? linker->routines->read_text_or_sleep : linker->routines->read_text);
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

/* A new kernel turns a call just before an exit into a jump. */
void pl_linker_end_with_call(struct pl_asm *code, const struct pl_asm *function)
{
	pl_asm_call(code, function);
	pl_asm_mov(code, BPF_REG_1, BPF_REG_0);
	pl_asm_mov(code, BPF_REG_0, BPF_REG_1);
	pl_asm_exit(code);
}
