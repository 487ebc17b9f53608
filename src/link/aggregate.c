#include "link/aggregate.h"

#include "link/memory.h"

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
		pl_code_copy(copy->code, KEY, (s32)copy->done, SOURCE, (s32)copy->done, end - copy->done);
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

/* An array key is passed as a pointer, which may be the traced program's. Sets SOURCE to a copy of it. */
static void read_array(struct pl_linker *linker, struct pl_asm *code, const struct pl_table *table)
{
	bool is_text = table->key->kind == PL_TYPE_CHARS;
	pl_label read = pl_asm_label(code);

	pl_asm_load(code, 8, KEY, BPF_REG_1, 0);
	pl_linker_region(linker, code, table->key->size + 8, "array key");
	pl_asm_mov(code, SOURCE, BPF_REG_0);
	pl_asm_mov(code, BPF_REG_3, KEY);
	pl_asm_mov(code, BPF_REG_1, SOURCE);
	/* A string may fill the array, and then has its NUL after it. */
	pl_asm_set(code, BPF_REG_2, table->key->size + is_text);
	pl_linker_read(linker, code, is_text);
	pl_asm_jump_imm(code, BPF_JSGE, BPF_REG_0, 0, read);
	pl_counter_increment(&linker->codegen->counters, code, table->unreadable);
	pl_asm_return(code, 0);
	pl_asm_place(code, read);
}

/* Sets KEY to a copy of SOURCE that has nothing in its padding. */
static void copy_clean(struct pl_linker *linker, struct pl_asm *code, const struct pl_type *type)
{
	g_autofree u64 *masks = pl_type_masks(type);
	struct key_copy copy = { code, 0 };

	pl_linker_region(linker, code, type->size + 8, "key");
	pl_asm_mov(code, KEY, BPF_REG_0);
	pl_code_zero(code, KEY, type->size);
	copy_strings(&copy, type, 0);
	copy_up_to(&copy, type->size);
	for (u32 offset = 0; offset < type->size; offset += 8)
		pl_code_mask(code, KEY, offset, masks[offset / 8]);
}

/* An as_ip reads as an array, but to the compiler it is a struct, which is passed whole. */
static bool is_passed_as_pointer(const struct pl_type *type)
{
	return (type->kind == PL_TYPE_ARRAY || type->kind == PL_TYPE_CHARS) && type->hint != PL_HINT_IP;
}

/* From the argument in r1, sets KEY to a key that has nothing in its padding. */
static void prepare_key(struct pl_linker *linker, struct pl_asm *code, const struct pl_table *table)
{
	const struct pl_type *type = table->key;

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
	if (is_passed_as_pointer(type))
		read_array(linker, code, table);
	else
		pl_asm_mov(code, SOURCE, BPF_REG_1);
	copy_clean(linker, code, type);
}

struct key_walk {
	struct pl_linker *linker;
	struct pl_asm *code;
};

static bool define_symbol(void *data, const struct pl_member *leaf)
{
	const struct key_walk *walk = data;
	struct pl_asm *code = walk->code;

	if (leaf->type->hint != PL_HINT_SYMBOL || leaf->type->size != sizeof(u64))
		return true;
	pl_linker_region(walk->linker, code, sizeof(struct pl_callchain), "symbol");
	pl_asm_mov(code, BPF_REG_1, BPF_REG_0);
	pl_asm_load(code, 8, BPF_REG_2, KEY, (s16)(leaf->bit_offset / 8));
	pl_asm_set(code, BPF_REG_3, walk->linker->codegen->stacks->id);
	pl_asm_call(code, walk->linker->routines->define_symbol);
	return true;
}

/* From the value in r2 and its sign in r3, sets VALUE to its bucket. It keeps r1. */
static void find_bucket(struct pl_linker *linker, struct pl_asm *code, const struct pl_table *table)
{
	const struct pl_asm *routine =
		table->kind == PL_MAP_KIND_FINE_HIST ? linker->routines->fine_bucket : linker->routines->power_bucket;
	s16 key = pl_asm_alloc(code, 8);

	pl_asm_store(code, 8, PL_FP, key, BPF_REG_1);
	pl_asm_mov(code, BPF_REG_1, BPF_REG_2);
	pl_asm_mov(code, BPF_REG_2, BPF_REG_3);
	if (table->kind == PL_MAP_KIND_LINEAR_HIST) {
		routine = linker->routines->linear_bucket;
		pl_asm_set(code, BPF_REG_3, table->min);
		pl_asm_set(code, BPF_REG_4, table->max);
		pl_asm_set(code, BPF_REG_5, table->step);
	}
	pl_asm_inline(code, routine, NULL, NULL);
	pl_code_clamp(code, BPF_REG_0, table->map->value_size / 8 - 1);
	pl_asm_mov(code, VALUE, BPF_REG_0);
	pl_asm_load(code, 8, BPF_REG_1, PL_FP, key);
}

/* Leaves 0 in r0 when the update is dropped. */
static void update(struct pl_linker *linker, struct pl_asm *code, const struct pl_table *table)
{
	const struct pl_asm *routine = linker->routines->add_to_word;

	pl_asm_map(code, BPF_REG_1, &table->map->fd);
	pl_asm_mov(code, BPF_REG_2, KEY);
	if (table->kind == PL_MAP_KIND_STATS) {
		routine = linker->routines->add_to_stats;
		pl_asm_mov(code, BPF_REG_3, VALUE);
		pl_asm_mov(code, BPF_REG_4, NEGATIVE);
	} else if (table->kind == PL_MAP_KIND_COUNTS) {
		pl_asm_set(code, BPF_REG_3, 0);
		pl_asm_mov(code, BPF_REG_4, VALUE);
	} else {
		pl_asm_mov(code, BPF_REG_3, VALUE);
		pl_asm_set(code, BPF_REG_4, 1);
	}
	/* Each map gets a copy, because the kernel speeds up a look-up only where it always has the same map. */
	pl_asm_inline(code, routine, NULL, NULL);
}

const struct pl_asm *pl_aggregate_add(const struct pl_caller *caller, const struct pl_table *table)
{
	struct pl_linker *linker = caller->linker;
	struct pl_asm *code = pl_linker_function(caller, table, "add %s", table->name);

	if (code->ops->len)
		return code;

	pl_label done = pl_asm_label(code);

	if (pl_map_kind_is_histogram(table->kind)) {
		find_bucket(linker, code, table);
	} else {
		pl_asm_mov(code, VALUE, BPF_REG_2);
		pl_asm_mov(code, NEGATIVE, BPF_REG_3);
	}
	prepare_key(linker, code, table);
	if (table->key)
		pl_type_walk_leaves(table->key, false, define_symbol, &(struct key_walk){ linker, code });
	update(linker, code, table);
	pl_asm_jump_imm(code, BPF_JNE, BPF_REG_0, 0, done);
	pl_counter_increment(&linker->codegen->counters, code, table->dropped);
	pl_asm_place(code, done);
	pl_asm_return(code, 0);
	return code;
}

const struct pl_asm *pl_aggregate_get(const struct pl_caller *caller, const struct pl_table *table)
{
	struct pl_linker *linker = caller->linker;
	struct pl_asm *code = pl_linker_function(caller, table, "get %s", table->name);

	if (code->ops->len)
		return code;
	pl_asm_mov(code, VALUE, BPF_REG_2);
	prepare_key(linker, code, table);
	pl_asm_map(code, BPF_REG_1, &table->map->fd);
	pl_asm_mov(code, BPF_REG_2, KEY);
	pl_asm_mov(code, BPF_REG_3, VALUE);
	pl_asm_inline(code,
		      table->kind == PL_MAP_KIND_STATS ? linker->routines->get_statistic : linker->routines->get_count,
		      NULL, NULL);
	pl_asm_exit(code);
	return code;
}

const struct pl_asm *pl_aggregate_clear(const struct pl_caller *caller, const struct pl_table *table)
{
	struct pl_asm *code = pl_linker_function(caller, table, "clear %s", table->name);

	if (code->ops->len)
		return code;
	pl_asm_map(code, BPF_REG_1, &table->map->fd);
	/* The kernel wants one map for each call of the helper. */
	pl_asm_inline(code, caller->linker->routines->clear_map, NULL, NULL);
	pl_asm_return(code, 0);
	return code;
}

const struct pl_asm *pl_hash_clean_key(const struct pl_caller *caller, const struct pl_table *table)
{
	struct pl_asm *code = pl_linker_function(caller, table, "clean key %s", table->name);

	if (code->ops->len)
		return code;
	pl_asm_mov(code, SOURCE, BPF_REG_1);
	copy_clean(caller->linker, code, table->struct_key);
	pl_code_copy(code, SOURCE, 0, KEY, 0, table->struct_key->size);
	pl_asm_return(code, 0);
	return code;
}
