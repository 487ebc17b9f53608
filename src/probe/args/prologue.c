#include "probe/args/prologue.h"

#include "symbols/variables.h"

static bool has_name(const struct pl_prologue *prologue, const char *name)
{
	for (u32 i = 0; i < prologue->count; i++)
		if (strcmp(prologue->names[i], name) == 0)
			return true;
	return false;
}

/* As perf names it: by its alias, or else its last member or its variable, or else its position. */
static const char *field_name(const struct pl_prologue *prologue, struct pl_types *types,
			      const struct pl_section_argument *argument)
{
	const char *name = argument->variable;

	for (u32 i = 0; i < argument->step_count; i++)
		name = argument->steps[i].member ?: name;
	name = argument->alias ?: name;

	bool is_usable = (g_ascii_isalpha(name[0]) || name[0] == '_') && !has_name(prologue, name);
	g_autoptr(GString) numbered = g_string_new(NULL);

	g_string_printf(numbered, "arg%u", prologue->count + 1);
	while (has_name(prologue, numbered->str))
		g_string_append_c(numbered, '_');
	return pl_types_strdup(types, is_usable ? name : numbered->str);
}

bool pl_prologue_add(struct pl_prologue *prologue, struct pl_probe_env *env, const struct pl_section_argument *argument,
		     struct pl_location location, GError **error)
{
	if (prologue->count == PL_SECTION_MAX_ARGUMENTS)
		return pl_fail(
			error, PL_ERROR_SCRIPT,
			"'%s' would be a fourth argument, and a section passes at most three; name fewer, or use KPROBE() or UPROBE()",
			argument->variable);
	if (argument->size && location.bit_size == 8 * location.size && !location.bit_offset) {
		pl_location_set_size(&location, argument->size, argument->is_signed);
		location.is_pointer = false;
	}
	if (argument->is_user && location.read_count)
		location.kernel_reads &= ~(1U << (location.read_count - 1));
	prologue->names[prologue->count] = field_name(prologue, env->types, argument);
	prologue->locations[prologue->count++] = location;
	return true;
}

static bool locate(const struct pl_section *section, const struct pl_section_argument *argument,
		   struct pl_binary *binary, const struct pl_place *place, struct pl_location *location, GError **error)
{
	struct pl_path_step steps[PL_SECTION_MAX_STEPS];
	const char *name = argument->variable;

	if (name[0] == '%') {
		int number = pl_register_by_name(name + 1, strlen(name + 1));

		if (number < 0)
			return pl_fail(error, PL_ERROR_SCRIPT, "%s is not a general register of %s", name,
				       pl_machine.name);
		*location = pl_location_of_register(number);
		return true;
	}
	if (section->is_return != (strcmp(name, "$retval") == 0))
		return pl_fail(error, PL_ERROR_SCRIPT,
			       section->is_return ? "'%s' is gone when the function returns; only $retval is left"
						  : "%s needs a probe on FUNCTION%%return",
			       name);
	if (section->is_return) {
		*location = pl_result_location(place);
		return true;
	}
	for (u32 i = 0; i < argument->step_count; i++)
		steps[i] = (struct pl_path_step){ argument->steps[i].member, argument->steps[i].index };
	return pl_variable_locate(binary, place, name, steps, argument->step_count, location, error);
}

static bool add_one(struct pl_prologue *prologue, struct pl_probe_env *env, const struct pl_section *section,
		    const struct pl_section_argument *argument, struct pl_binary *binary, const struct pl_place *place,
		    bool is_kernel, GError **error)
{
	struct pl_location location;

	if (!locate(section, argument, binary, place, &location, error))
		return false;
	/* A kprobe's saved ip is not always the probed address. */
	if (is_kernel && argument->variable[0] != '%' && location.base == pl_machine.registers[pl_machine.ip].offset)
		return pl_fail(error, PL_ERROR_SCRIPT, "'%s' is a global of the kernel; read it through a __ksym",
			       argument->variable);
	location.kernel_reads = is_kernel ? UINT32_MAX : 0;
	return pl_prologue_add(prologue, env, argument, location, error);
}

bool pl_prologue_add_from_dwarf(struct pl_prologue *prologue, struct pl_probe_env *env,
				const struct pl_section *section, struct pl_binary *binary,
				const struct pl_place *place, bool is_kernel, GError **error)
{
	for (u32 i = 0; i < section->argument_count; i++) {
		struct pl_section_argument argument = section->arguments[i];
		bool is_vars = strcmp(argument.variable, "$vars") == 0;
		g_autoptr(GPtrArray) names = NULL;

		if (is_vars || strcmp(argument.variable, "$params") == 0) {
			names = pl_variable_names(binary, place, is_vars, error);
			if (!names)
				return false;
		}
		for (u32 n = 0; n < (names ? names->len : 1); n++) {
			argument.variable = names ? names->pdata[n] : argument.variable;
			if (!add_one(prologue, env, section, &argument, binary, place, is_kernel, error))
				return false;
		}
	}
	return true;
}

/* Each field lies at the start of a word of its own, so copies of a function agree whatever their types. */
static struct pl_member field(struct pl_types *types, const char *name, const struct pl_location *location, u32 index)
{
	struct pl_type *type = pl_types_alloc(types, sizeof(*type));
	g_autofree char *spelling = g_strdup_printf("%c%u", location->is_signed ? 's' : 'u', 8 * location->size);

	*type = (struct pl_type){
		.kind = PL_TYPE_INT,
		.hint = location->is_pointer ? PL_HINT_POINTER : PL_HINT_NONE,
		.name = pl_types_strdup(types, spelling),
		.size = location->size,
		.is_signed = location->is_signed,
	};
	return (struct pl_member){ .name = name, .type = type, .bit_offset = 64 * index };
}

void pl_prologue_describe(const struct pl_prologue *prologue, struct pl_probe_env *env,
			  const struct pl_section *section, u32 ordinal, struct pl_site *site)
{
	struct pl_member *members = pl_types_alloc(env->types, (1 + prologue->count) * sizeof(*members));
	struct pl_type *fields = pl_types_alloc(env->types, sizeof(*fields));
	GString *name = g_string_new(PL_SECTION_GROUP ":");
	struct pl_location ip = prologue->ip;

	ip.is_pointer = true;
	members[0] = field(env->types, section->is_return ? "__probe_ret_ip" : "__probe_ip", &ip, 0);
	for (u32 i = 0; i < prologue->count; i++)
		members[1 + i] = field(env->types, prologue->names[i], &prologue->locations[i], 1 + i);
	*fields = (struct pl_type){ .kind = PL_TYPE_STRUCT,
				    .name = "",
				    .size = 8 * (1 + prologue->count),
				    .count = 1 + prologue->count,
				    .members = members };
	g_string_append(name, section->name);
	if (ordinal)
		g_string_append_printf(name, "_%u", ordinal);
	if (section->is_return)
		g_string_append(name, "__return");
	site->hit.fields = fields;
	site->hit.name = g_string_free(name, false);
}

void pl_prologue_fetch(const struct pl_prologue *prologue, struct pl_asm *code, s16 hit_offset, u8 saved)
{
	pl_label failed = pl_asm_label(code), done = pl_asm_label(code);
	bool can_fail = prologue->is_unreadable;
	s16 values = (s16)(hit_offset + 8);

	pl_fetch_location(code, saved, &prologue->ip, hit_offset, failed);
	for (u32 i = 0; i < prologue->count && !prologue->is_unreadable; i++) {
		pl_fetch_location(code, saved, &prologue->locations[i], (s16)(values + 8 * i), failed);
		can_fail |= prologue->locations[i].read_count > 0;
	}
	pl_asm_set(code, BPF_REG_2, 0);
	/* The verifier refuses code that nothing leads to. */
	if (can_fail || prologue->ip.read_count) {
		if (!prologue->is_unreadable)
			pl_asm_goto(code, done);
		pl_asm_place(code, failed);
		for (u32 i = 0; i < prologue->count; i++)
			pl_asm_store_imm(code, 8, PL_FP, (s16)(values + 8 * i), 0);
		pl_asm_set(code, BPF_REG_2, 1);
		pl_asm_place(code, done);
	}
	pl_asm_mov(code, BPF_REG_1, BPF_REG_6);
	for (u32 i = 0; i < PL_SECTION_MAX_ARGUMENTS; i++) {
		if (i < prologue->count)
			pl_asm_load(code, 8, BPF_REG_3 + i, PL_FP, (s16)(values + 8 * i));
		else
			pl_asm_set(code, BPF_REG_3 + i, 0);
	}
}
