#include "probe/kernel/prototype.h"

#include <bpf/btf.h>

#include "kernel/tracefs.h"
#include "probe/args/syscall_record.h"
#include "probe/kernel/member_path.h"
#include "syscall/table.h"

/* A struct larger than this is neither passed nor returned in registers. */
#define MAX_SIZE_IN_REGISTERS 16

static struct pl_location word_location(enum pl_saved saved, u32 word)
{
	if (saved == PL_SAVED_WORDS)
		return pl_location_at((int)(8 * word));

	struct pl_location location = pl_location_of_argument(word);

	location.kernel_reads = location.read_count;
	return location;
}

static const struct btf_type *signature_of(const struct pl_kernel_function *function)
{
	return btf__type_by_id(function->btf, btf__type_by_id(function->btf, function->id)->type);
}

static void describe(struct pl_parameter *parameter, const struct btf *btf, const char *name, u32 type,
		     struct pl_location location)
{
	g_strlcpy(parameter->name, name, sizeof(parameter->name));
	parameter->type = type;
	parameter->location = location;
	if (type)
		pl_kernel_value_narrow(btf, type, &parameter->location);
}

void pl_prototype_of_function(struct pl_prototype *prototype, const struct pl_kernel_function *function,
			      enum pl_saved saved)
{
	const struct btf *btf = function ? function->btf : NULL;
	const struct btf_type *signature = function ? signature_of(function) : NULL;
	u32 result = signature ? signature->type : 0;
	bool result_in_memory = result && btf__resolve_size(btf, result) > MAX_SIZE_IN_REGISTERS;
	u32 word = result_in_memory && pl_machine.result_takes_argument;

	*prototype = (struct pl_prototype){ .btf = btf, .is_open = !signature, .has_result = !signature || result };
	for (int i = 0; signature && i < MIN(btf_vlen(signature), PL_MAX_PARAMETERS); i++) {
		const struct btf_param *parameter = &btf_params(signature)[i];
		s64 size = parameter->type ? btf__resolve_size(btf, parameter->type) : 0;

		prototype->is_open = !parameter->type;
		if (prototype->is_open || size > MAX_SIZE_IN_REGISTERS)
			break;
		describe(&prototype->parameters[prototype->count++], btf, btf__name_by_offset(btf, parameter->name_off),
			 parameter->type, word_location(saved, word));
		prototype->parameters[i].second_word = word_location(saved, word + 1);
		word += (size + 7) / 8;
	}
	for (u32 i = prototype->count; prototype->is_open && i < PL_MAX_PARAMETERS; i++)
		prototype->parameters[i].location = word_location(saved, word++);
	describe(&prototype->result, btf, "$retval", result,
		 saved == PL_SAVED_WORDS ? word_location(saved, word) : pl_location_of_register(pl_machine.result));
	prototype->result.second_word = saved == PL_SAVED_WORDS ? word_location(saved, word + 1)
								: pl_location_of_register(pl_machine.second_result);
}

/* The type that @text names, such as "const struct iovec"; 0 when BTF has none. */
static u32 type_named(const struct btf *btf, const char *text)
{
	static const char *const spellings[][2] = {
		{ "unsigned", "unsigned int" },
		{ "long", "long int" },
		{ "unsigned long", "long unsigned int" },
		{ "long long", "long long int" },
		{ "unsigned long long", "long long unsigned int" },
	};
	static const struct {
		const char *prefix;
		u32 kind;
	} kinds[] = {
		{ "struct ", BTF_KIND_STRUCT }, { "union ", BTF_KIND_UNION }, { "enum ", BTF_KIND_ENUM },
		{ "", BTF_KIND_TYPEDEF },	{ "", BTF_KIND_INT },
	};
	g_autoptr(GRegex) noise = g_regex_new("\\b(const|volatile)\\b|__attribute__\\(\\(.*?\\)\\)|\\*", 0, 0, NULL);
	g_autofree char *name = g_strstrip(g_regex_replace_literal(noise, text, -1, 0, "", 0, NULL));
	s32 id = -1;

	for (size_t i = 0; i < G_N_ELEMENTS(kinds) && id < 0; i++)
		if (g_str_has_prefix(name, kinds[i].prefix))
			id = btf__find_by_name_kind(btf, name + strlen(kinds[i].prefix), kinds[i].kind);
	for (size_t i = 0; i < G_N_ELEMENTS(spellings) && id < 0; i++)
		if (!strcmp(name, spellings[i][0]))
			id = btf__find_by_name_kind(btf, spellings[i][1], BTF_KIND_INT);
	return MAX(id, 0);
}

/* The handlers are inlined into their wrappers and have no BTF, but their tracepoints declare the parameters. */
static void read_declarations(struct pl_prototype *prototype, const char *format)
{
	g_autoptr(GRegex) field = g_regex_new("field:([^;]*[ *])(\\w+);", 0, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	g_regex_match(field, strstr(format, "__syscall_nr;") ?: "", 0, &match);
	for (; g_match_info_matches(match) && prototype->count < PL_SYSCALL_ARGS; g_match_info_next(match, NULL)) {
		g_autofree char *type = g_match_info_fetch(match, 1);
		g_autofree char *name = g_match_info_fetch(match, 2);

		if (pl_syscall_record_is_string(name))
			continue;

		struct pl_parameter *parameter = &prototype->parameters[prototype->count];
		struct pl_location word = word_location(PL_SAVED_WORDS, prototype->count++);

		describe(parameter, prototype->btf, name, prototype->btf ? type_named(prototype->btf, type) : 0, word);
		for (const char *star = strchr(type, '*'); star; star = strchr(star + 1, '*'))
			parameter->pointers++;
		if (parameter->pointers) {
			parameter->location = word;
			parameter->location.is_pointer = true;
		}
	}
}

void pl_prototype_of_system_call(struct pl_prototype *prototype, struct pl_probe_env *env, const char *name)
{
	g_autofree char *event = g_strconcat("sys_enter_", name, NULL);
	g_autofree char *format = pl_tracefs_format(env->tracefs, "syscalls", event, NULL);
	const struct pl_syscall *call =
		pl_syscall_by_name(PL_ABI_NATIVE, name) ?: pl_syscall_by_name(PL_ABI_COMPAT, name);

	*prototype = (struct pl_prototype){ .btf = env->kernel_btf, .is_system_call = true, .has_result = true };
	if (format)
		read_declarations(prototype, format);
	for (; !format && call && prototype->count < pl_syscall_arg_count(call); prototype->count++)
		describe(&prototype->parameters[prototype->count], NULL, call->args[prototype->count].name, 0,
			 word_location(PL_SAVED_WORDS, prototype->count));
	describe(&prototype->result, NULL, "$retval", 0, word_location(PL_SAVED_WORDS, PL_SYSCALL_ARGS));
	prototype->result.location.is_signed = true;
}

static const struct pl_parameter *find_parameter(const struct pl_prototype *prototype, const struct pl_section *section,
						 const struct pl_section_argument *argument, GError **error)
{
	g_autoptr(GString) reason = g_string_new(NULL);

	if (!strcmp(argument->variable, "$retval") && section->is_return && prototype->has_result)
		return &prototype->result;
	for (u32 i = 0; !section->is_return && i < prototype->count; i++) {
		if (!strcmp(prototype->parameters[i].name, argument->variable))
			return &prototype->parameters[i];
		g_string_append_printf(reason, "%s%s", i ? ", " : "there is no such parameter; the function has ",
				       prototype->parameters[i].name);
	}
	if (!strcmp(argument->variable, "$retval"))
		g_string_assign(reason, section->is_return ? "the function returns nothing" : "$retval needs %return");
	else if (section->is_return)
		g_string_assign(reason, "parameters are gone when a function returns; only $retval is there");
	else if (section->offset)
		g_string_assign(
			reason,
			"inside a function, finding a variable takes the kernel's debug package; name a register, such as %di");
	else if (!prototype->btf && !prototype->is_system_call)
		g_string_assign(reason,
				"the kernel's BTF does not describe this function; name a register, such as %di");
	else if (!prototype->count)
		g_string_assign(reason, "the function has no parameters");
	pl_fail_span(error, argument->variable_span, "%s", reason->str);
	return NULL;
}

static bool add_every_parameter(const struct pl_prototype *prototype, struct pl_probe_env *env,
				const struct pl_section *section, const struct pl_section_argument *all,
				struct pl_prologue *prologue, GError **error)
{
	if (section->is_return || (prototype->is_open && !prototype->count))
		return find_parameter(prototype, section, all, error);
	for (u32 i = 0; i < prototype->count; i++) {
		struct pl_section_argument one = { .variable = (char *)prototype->parameters[i].name };

		if (!pl_prologue_add(prologue, env, &one, prototype->parameters[i].location, error))
			return false;
	}
	return true;
}

static bool locate(const struct pl_prototype *prototype, const struct pl_section *section,
		   const struct pl_section_argument *argument, struct pl_location *location, GError **error)
{
	if (*argument->variable != '%') {
		const struct pl_parameter *parameter = find_parameter(prototype, section, argument, error);

		if (!parameter)
			return false;
		return pl_kernel_value_locate(prototype, parameter, argument, location, error);
	}

	int number = pl_register_by_name(argument->variable + 1, strlen(argument->variable + 1));

	if (prototype->is_system_call)
		return pl_fail_span(error, argument->variable_span, "a system call's arguments go by their names");
	if (number < 0)
		return pl_fail_span(error, argument->variable_span, "this machine has no such register");
	*location = pl_location_of_register(number);
	return true;
}

bool pl_prototype_fill_prologue(const struct pl_prototype *prototype, struct pl_probe_env *env,
				const struct pl_section *section, struct pl_prologue *prologue, GError **error)
{
	for (u32 i = 0; i < section->argument_count; i++) {
		const struct pl_section_argument *argument = &section->arguments[i];
		struct pl_location location;

		if (!strcmp(argument->variable, "$params") || !strcmp(argument->variable, "$vars")) {
			if (!add_every_parameter(prototype, env, section, argument, prologue, error))
				return false;
		} else if (!locate(prototype, section, argument, &location, error) ||
			   !pl_prologue_add(prologue, env, argument, location, error)) {
			return false;
		}
	}
	return true;
}
