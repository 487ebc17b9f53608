/* The System V convention of x86-64, and AAPCS64. */
#include "values/convention.h"
#include "symbols/scopes.h"

#define WORD 8
#define LARGEST_IN_REGISTERS (2 * WORD)
#define FLOAT_REGISTERS 8
#define MAX_FLOATS_TOGETHER 4

/* What a type is made of. */
struct makeup {
	bool has_integer[2], has_float[2]; /* in each of its first two words */
	u32 floats, others;		   /* its numbers and pointers */
	u64 float_size;			   /* 0 if they differ in that */
	u64 alignment;
	bool is_packed, is_unknown;
};

/* The registers and the stack that the parameters so far have taken. */
struct usage {
	u32 integers, floats;
	u64 stack;
};

static void add_scalar(struct makeup *makeup, const struct pl_source_type *type, u64 offset, u64 size)
{
	bool is_float = pl_source_is_float(type);

	if (is_float)
		makeup->float_size = !makeup->floats++ || makeup->float_size == size ? size : 0;
	else
		makeup->others++;
	makeup->alignment = MAX(makeup->alignment, type->size);
	for (u64 word = offset / WORD; word <= (offset + size - 1) / WORD && word < 2; word++)
		(is_float ? makeup->has_float : makeup->has_integer)[word] = true;
}

static void survey(struct makeup *makeup, struct pl_source_type *type, u64 offset)
{
	if (type->kind == PL_SOURCE_NUMBER || type->kind == PL_SOURCE_POINTER) {
		makeup->is_packed |= offset % type->size != 0;
		add_scalar(makeup, type, offset, type->size);
	} else if (type->kind == PL_SOURCE_ARRAY) {
		/* More elements would change no answer. */
		for (u64 i = 0; i < MIN(type->count, LARGEST_IN_REGISTERS); i++)
			survey(makeup, type->target, offset + i * type->target->size);
	} else if (type->kind == PL_SOURCE_OPAQUE) {
		makeup->is_unknown = true;
	}
	for (u64 i = 0; pl_source_has_members(type) && i < type->count; i++) {
		const struct pl_source_member *member = &type->members[i];

		if (member->bit_size)
			add_scalar(makeup, member->type, offset + member->bit_offset / 8, 1);
		else
			survey(makeup, member->type, offset + member->bit_offset / 8);
	}
}

static struct makeup makeup_of(struct pl_source_type *type)
{
	struct makeup makeup = { 0 };

	survey(&makeup, type, 0);
	if (type->die.addr)
		makeup.alignment = MAX(makeup.alignment, pl_die_number(&type->die, DW_AT_alignment, 0));
	return makeup;
}

/* arm64 gives each member of such a struct a floating-point register. Returns how many, or 0. */
static u32 floats_together(const struct pl_source_type *type, const struct makeup *makeup)
{
	if (pl_machine.sorts_struct_words || makeup->others || !makeup->float_size)
		return 0;
	return type->size / makeup->float_size <= MAX_FLOATS_TOGETHER ? type->size / makeup->float_size : 0;
}

static bool word_is_float(const struct makeup *makeup, u32 word)
{
	return pl_machine.sorts_struct_words && makeup->has_float[word] && !makeup->has_integer[word];
}

/* x86-64 passes no word that is all padding, such as that of an empty class. */
static bool word_is_integer(const struct makeup *makeup, u32 word)
{
	return !pl_machine.sorts_struct_words || makeup->has_integer[word];
}

static bool fits_registers(const struct pl_source_type *type, const struct makeup *makeup)
{
	return type->size <= LARGEST_IN_REGISTERS && !(pl_machine.sorts_struct_words && makeup->is_packed);
}

static struct pl_location take_stack(struct usage *usage, u64 size, u64 alignment)
{
	struct pl_location address = pl_location_of_register(pl_machine.sp);

	usage->stack = PL_ROUND_UP(usage->stack, alignment > WORD ? alignment : WORD);
	address.addend = (s64)(pl_machine.stack_arguments + usage->stack);
	usage->stack += PL_ROUND_UP(size, WORD);
	return address;
}

static void pass_on_stack(struct pl_variable *variable, struct usage *usage, const struct makeup *makeup)
{
	u32 size = variable->type->size;

	pl_variable_add_piece(variable, 0, size, take_stack(usage, size, makeup->alignment), true);
}

static void pass_address(struct pl_variable *variable, struct usage *usage)
{
	struct pl_location address;

	if (usage->integers < pl_machine.argument_count) {
		address = pl_location_of_register(pl_machine.arguments[usage->integers++]);
	} else {
		address = take_stack(usage, WORD, WORD);
		pl_location_add_read(&address, 0);
	}
	pl_variable_add_piece(variable, 0, variable->type->size, address, true);
}

/* Returns false, with nothing taken, when too few of the @count integer @registers or of the others are left. */
static bool pass_in_registers(struct pl_variable *variable, struct usage *usage, const struct makeup *makeup,
			      const u32 *registers, u32 count)
{
	u32 size = variable->type->size, words = PL_ROUND_UP(size, WORD) / WORD;
	struct usage after = *usage;

	for (u32 word = 0; word < words; word++) {
		after.floats += word_is_float(makeup, word);
		after.integers += word_is_integer(makeup, word);
	}
	if (after.integers > count || after.floats > FLOAT_REGISTERS)
		return false;
	for (u32 word = 0; word < words; word++) {
		u32 offset = word * WORD, length = MIN(size - offset, WORD);

		if (word_is_float(makeup, word))
			pl_variable_add_missing(variable, offset, length, PL_IN_FLOAT_REGISTER);
		else if (word_is_integer(makeup, word))
			pl_variable_add_piece(variable, offset, length,
					      pl_location_of_register(registers[usage->integers++]), false);
	}
	*usage = after;
	return true;
}

static void pass_floats(struct pl_variable *variable, struct usage *usage, const struct makeup *makeup, u32 count)
{
	if (usage->floats + count <= FLOAT_REGISTERS)
		pl_variable_add_missing(variable, 0, variable->type->size, PL_IN_FLOAT_REGISTER);
	else
		pass_on_stack(variable, usage, makeup);
	usage->floats = MIN(usage->floats + count, FLOAT_REGISTERS);
}

static bool pass_parameter(struct pl_variable *variable, struct usage *usage)
{
	struct pl_source_type *type = variable->type;
	struct makeup makeup = makeup_of(type);
	bool sorts = pl_machine.sorts_struct_words;

	if (type->has_identity) {
		pass_address(variable, usage);
	} else if (makeup.is_unknown) {
		return false;
	} else if (floats_together(type, &makeup)) {
		pass_floats(variable, usage, &makeup, floats_together(type, &makeup));
	} else if (!fits_registers(type, &makeup) && !sorts) {
		pass_address(variable, usage);
	} else if (!fits_registers(type, &makeup)) {
		pass_on_stack(variable, usage, &makeup);
	} else {
		/* arm64 starts a pair at an even register, and uses none again after one argument did not fit. */
		if (!sorts && makeup.alignment > WORD)
			usage->integers = PL_ROUND_UP(usage->integers, 2);
		if (pass_in_registers(variable, usage, &makeup, pl_machine.arguments, pl_machine.argument_count))
			return true;
		/* Clang before 18 splits an __int128 between the last register and the stack. */
		if (type->kind == PL_SOURCE_NUMBER && type->size > WORD)
			return false;
		pass_on_stack(variable, usage, &makeup);
		usage->integers = sorts ? usage->integers : pl_machine.argument_count;
	}
	return true;
}

static bool returns_in_memory(struct pl_source_type *type, const struct makeup *makeup)
{
	return type->has_identity || (!floats_together(type, makeup) && !fits_registers(type, makeup));
}

void pl_c_pass_parameters(GArray *parameters, struct pl_source_type *result)
{
	struct makeup makeup = makeup_of(result);
	struct usage usage = { .integers = pl_machine.result_takes_argument && returns_in_memory(result, &makeup) };
	/* A struct that is only declared may be of any size. */
	bool is_known = !pl_machine.result_takes_argument || result->size || result == &result->owner->nothing ||
			result->kind != PL_SOURCE_OPAQUE;

	for (guint i = 0; is_known && i < parameters->len; i++)
		is_known = pass_parameter(&g_array_index(parameters, struct pl_variable, i), &usage);
}

/* Only where the caller passes the address as an argument does the function give it back. */
static void return_in_memory(struct pl_variable *result)
{
	if (pl_machine.result_takes_argument)
		pl_variable_add_piece(result, 0, result->type->size, pl_location_of_register(pl_machine.result), true);
	else
		pl_variable_add_missing(result, 0, result->type->size, PL_BEYOND_REACH);
}

void pl_c_pass_result(struct pl_variable *result)
{
	const u32 registers[] = { pl_machine.result, pl_machine.second_result };
	struct pl_source_type *type = result->type;
	struct makeup makeup = makeup_of(type);

	if (makeup.is_unknown && !type->has_identity)
		pl_variable_add_missing(result, 0, type->size, PL_BEYOND_REACH);
	else if (returns_in_memory(type, &makeup))
		return_in_memory(result);
	else if (floats_together(type, &makeup))
		pl_variable_add_missing(result, 0, type->size, PL_IN_FLOAT_REGISTER);
	else
		pass_in_registers(result, &(struct usage){ 0 }, &makeup, registers, G_N_ELEMENTS(registers));
}

void pl_rust_pass_parameters(GArray *parameters, struct pl_source_type *result)
{
	struct usage usage = { .integers = pl_machine.result_takes_argument && result->size > LARGEST_IN_REGISTERS };

	/* A pair of very wide numbers is returned in registers too. */
	if (usage.integers && makeup_of(result).alignment > WORD)
		return;
	for (guint i = 0; i < parameters->len; i++) {
		struct pl_variable *parameter = &g_array_index(parameters, struct pl_variable, i);
		enum pl_source_kind kind = parameter->type->kind;

		if ((kind != PL_SOURCE_NUMBER && kind != PL_SOURCE_POINTER) || parameter->type->size > WORD)
			return;
		pass_parameter(parameter, &usage);
	}
}

void pl_rust_pass_result(struct pl_variable *result)
{
	struct pl_source_type *type = result->type;
	struct makeup makeup = makeup_of(type);
	bool is_one_scalar = makeup.others + makeup.floats == 1 && makeup.alignment == type->size &&
			     type->kind != PL_SOURCE_VARIANTS;
	/* Such a struct is returned member by member, and others may be packed into fewer registers. */
	bool is_two_words = type->kind == PL_SOURCE_STRUCT && type->count == 2 && !makeup.floats &&
			    type->members[0].type->size == WORD && type->members[1].type->size == WORD &&
			    makeup.others == 2;
	/* An Option of a reference is that pointer. */
	bool is_one_word = type->kind == PL_SOURCE_VARIANTS && type->size == WORD && type->tag_size == WORD;

	if (is_one_scalar || is_two_words || is_one_word)
		pl_c_pass_result(result);
	else if (type->size > 2 * LARGEST_IN_REGISTERS ||
		 (type->size > LARGEST_IN_REGISTERS && makeup.alignment <= WORD))
		return_in_memory(result);
	else
		pl_variable_add_missing(result, 0, type->size, PL_BEYOND_REACH);
}
