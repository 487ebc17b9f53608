#include "link/aggregate.h"

#define KEY BPF_REG_6
#define SOURCE BPF_REG_7
#define VALUE BPF_REG_8
#define NEGATIVE BPF_REG_9

struct key_copy {
	struct pl_asm *code;
	u32 done; /* bytes */
};

static void copy_up_to(struct key_copy *copy, u32 end)
{
	if (end > copy->done)
		pl_linker_copy(copy->code, KEY, (s32)copy->done, SOURCE, (s32)copy->done, end - copy->done);
	copy->done = end;
}

/* What follows a string's NUL must not tell two keys apart. In a union it may be another member's data. */
static void copy_strings(struct key_copy *copy, const struct pl_type *type, u32 offset)
{
	if (type->kind == PL_TYPE_CHARS && offset >= copy->done) {
		copy_up_to(copy, offset);
		/* The NUL after a string that fills its array is overwritten by the next part. */
		pl_asm_address(copy->code, BPF_REG_1, KEY, (s32)offset);
		pl_asm_set(copy->code, BPF_REG_2, type->size + 1);
		pl_asm_address(copy->code, BPF_REG_3, SOURCE, (s32)offset);
		pl_asm_helper(copy->code, BPF_FUNC_probe_read_kernel_str);
		copy->done = offset + type->size;
	}
	for (u32 i = 0; type->kind == PL_TYPE_STRUCT && i < type->count; i++)
		copy_strings(copy, type->members[i].type, offset + type->members[i].bit_offset / 8);
	for (u32 i = 0; type->kind == PL_TYPE_ARRAY && !pl_type_is_integer(type->element) && i < type->count; i++)
		copy_strings(copy, type->element, offset + i * type->element->size);
}

/* From the argument in r1, sets KEY to a key that has nothing in its padding. */
static void prepare_key(struct pl_linker *linker, struct pl_asm *code, const struct pl_type *type)
{
	if (!type) {
		s16 zero = pl_asm_alloc(code, 8);

		pl_asm_store_imm(code, 8, PL_FP, zero, 0);
		pl_asm_address(code, KEY, PL_FP, zero);
		return;
	}
	if (pl_type_is_integer(type)) {
		pl_asm_mov(code, KEY, BPF_REG_1);
		return;
	}

	g_autofree u64 *masks = pl_type_masks(type);
	struct key_copy copy = { code, 0 };

	if (pl_type_is_compound(type))
		pl_asm_mov(code, SOURCE, BPF_REG_1);
	else
		pl_asm_load(code, 8, SOURCE, BPF_REG_1, 0);
	pl_linker_region(linker, code, type->size + 8, "key");
	pl_asm_mov(code, KEY, BPF_REG_0);
	pl_linker_zero(code, KEY, type->size);
	copy_strings(&copy, type, 0);
	copy_up_to(&copy, type->size);
	for (u32 offset = 0; offset < type->size; offset += 8)
		pl_linker_mask(code, KEY, offset, masks[offset / 8]);
}

static void look_up(struct pl_asm *code, const struct pl_table *table, pl_label found)
{
	pl_asm_map(code, BPF_REG_1, &table->map->fd);
	pl_asm_mov(code, BPF_REG_2, KEY);
	pl_asm_helper(code, BPF_FUNC_map_lookup_elem);
	pl_asm_jump_imm(code, BPF_JNE, BPF_REG_0, 0, found);
}

/* Sets r0 to KEY's value, or counts the update as dropped and ends the function. */
static void find_value(struct pl_linker *linker, struct pl_asm *code, const struct pl_table *table)
{
	pl_label found = pl_asm_label(code), dropped = pl_asm_label(code);

	/* The extremes are kept as s64, so a larger u64 is dropped rather than shown as negative. */
	if (table->kind == PL_MAP_KIND_STATS) {
		pl_asm_mov(code, BPF_REG_0, VALUE);
		pl_asm_alu_imm(code, BPF_RSH, BPF_REG_0, 63);
		pl_asm_jump(code, BPF_JNE, BPF_REG_0, NEGATIVE, dropped);
	}
	look_up(code, table, found);
	if (table->key) {
		pl_linker_region(linker, code, table->map->value_size, "zeroes");
		pl_asm_mov(code, BPF_REG_3, BPF_REG_0);
		pl_asm_map(code, BPF_REG_1, &table->map->fd);
		pl_asm_mov(code, BPF_REG_2, KEY);
		pl_asm_set(code, BPF_REG_4, BPF_NOEXIST);
		pl_asm_helper(code, BPF_FUNC_map_update_elem);
		look_up(code, table, found);
	}
	pl_asm_place(code, dropped);
	pl_counter_increment(&linker->codegen->counters, code, table->dropped);
	pl_asm_return(code, 0);
	pl_asm_place(code, found);
}

/* With r0 pointing to the buckets. */
static void raise_bucket(struct pl_linker *linker, struct pl_asm *code, const struct pl_table *table)
{
	s16 buckets = pl_asm_alloc(code, 8);

	pl_asm_store(code, 8, PL_FP, buckets, BPF_REG_0);
	pl_asm_mov(code, BPF_REG_1, VALUE);
	pl_asm_mov(code, BPF_REG_2, NEGATIVE);
	if (table->kind == PL_MAP_KIND_LINEAR_HIST) {
		pl_asm_set(code, BPF_REG_3, table->min);
		pl_asm_set(code, BPF_REG_4, table->max);
		pl_asm_set(code, BPF_REG_5, table->step);
	}
	pl_asm_inline(code,
		      table->kind == PL_MAP_KIND_HIST ? linker->routines->power_bucket
						      : linker->routines->linear_bucket,
		      NULL, NULL);
	pl_linker_clamp(code, BPF_REG_0, table->map->value_size / 8 - 1);
	pl_asm_alu_imm(code, BPF_LSH, BPF_REG_0, 3);
	pl_asm_load(code, 8, BPF_REG_1, PL_FP, buckets);
	pl_asm_alu(code, BPF_ADD, BPF_REG_1, BPF_REG_0);
	pl_asm_set(code, BPF_REG_2, 1);
	pl_asm_atomic_add(code, BPF_REG_1, 0, BPF_REG_2);
}

const struct pl_asm *pl_aggregate_add(const struct pl_caller *caller, const struct pl_table *table)
{
	struct pl_asm *code = pl_linker_function(caller, "add %s", table->name);

	if (code->ops->len)
		return code;
	pl_asm_mov(code, VALUE, BPF_REG_2);
	pl_asm_mov(code, NEGATIVE, BPF_REG_3);
	prepare_key(caller->linker, code, table->key);
	find_value(caller->linker, code, table);
	if (table->kind == PL_MAP_KIND_COUNTS) {
		pl_asm_atomic_add(code, BPF_REG_0, 0, VALUE);
	} else if (table->kind == PL_MAP_KIND_STATS) {
		pl_asm_mov(code, BPF_REG_1, BPF_REG_0);
		pl_asm_mov(code, BPF_REG_2, VALUE);
		pl_asm_mov(code, BPF_REG_3, NEGATIVE);
		pl_asm_inline(code, caller->linker->routines->add_to_stats, NULL, NULL);
	} else {
		raise_bucket(caller->linker, code, table);
	}
	pl_asm_return(code, 0);
	return code;
}

const struct pl_asm *pl_aggregate_stack(const struct pl_caller *caller, u32 parts)
{
	struct pl_asm *code = pl_linker_function(caller, "stack id %u", parts);

	if (code->ops->len)
		return code;
	pl_linker_stack(caller->linker, code, pl_linker_keep_context(caller, code), parts, PL_MAX_FRAMES);
	pl_asm_mov(code, BPF_REG_1, BPF_REG_0);
	pl_asm_set(code, BPF_REG_2, parts);
	pl_asm_set(code, BPF_REG_3, caller->linker->codegen->stacks->id);
	pl_asm_inline(code, caller->linker->routines->stack_id, NULL, NULL);
	pl_asm_exit(code);
	return code;
}
