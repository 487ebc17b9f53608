#include "compile/probe_args.h"

#include <bpf/btf.h>

#include "base/glob.h"
#include "base/nearest.h"
#include "compile/kernel_types.h"
#include "compile/program_args.h"
#include "include/probelet/abi.h"
#include "spec/probe_target.h"
#include "syscall/table.h"

#define MAX_ARGUMENTS 12
#define WORD " __attribute__((aligned(8)));"
#define SYSCALL_PREFIX "sys_"
/* A raw tracepoint's parameters have names only in this function, which has one more before them. */
#define ITERATOR_PREFIX "__traceiter_"

/* What all the functions that a probe stands for have in common. A NULL means that they differ there. */
struct signature {
	u32 functions;
	char *names[MAX_ARGUMENTS];
	char *declarations[MAX_ARGUMENTS];
	char *result;	  /* the declaration of a member of that name */
	GPtrArray *calls; /* struct pl_syscall: those of the functions that are system calls */
	GStringChunk *texts;
};

static void merge_text(const struct signature *signature, char **kept, const char *text)
{
	if (!signature->functions && text)
		*kept = g_string_chunk_insert(signature->texts, text);
	else if (g_strcmp0(*kept, text))
		*kept = NULL;
}

static void merge_parameter(struct signature *signature, u32 index, const char *name, const char *declaration)
{
	merge_text(signature, &signature->names[index], name);
	merge_text(signature, &signature->declarations[index], declaration);
}

static const char *type_of_kind(enum pl_arg_kind kind)
{
	switch (kind) {
	case PL_ARG_INT:
	case PL_ARG_FD:
	case PL_ARG_DIRFD:
	case PL_ARG_CLOCK:
	case PL_ARG_FAMILY:
	case PL_ARG_PROTOCOL:
	case PL_ARG_WHENCE:
		return "int";
	case PL_ARG_UINT:
	case PL_ARG_ID:
	case PL_ARG_MODE:
	case PL_ARG_CREATE_MODE:
		return "u32";
	case PL_ARG_LONG:
		return "long";
	case PL_ARG_ULONG:
		return "u64";
	case PL_ARG_HEX:
	case PL_ARG_CLONE_FLAGS:
	case PL_ARG_MOUNT_FLAGS:
	case PL_ARG_FCNTL_ARG:
		return "pl_as_hex";
	case PL_ARG_SIGNAL:
		return "enum pl_signal";
	case PL_ARG_PATH:
	case PL_ARG_STRING:
	case PL_ARG_STRING_OUT:
		return "const char *";
	case PL_ARG_ARGV:
		return "const char *const *";
	case PL_ARG_POINTER:
	case PL_ARG_FUTEX_TIMEOUT:
	case PL_ARG_FUTEX_TIMEOUT64:
		return "const void *";
	default:
		return kind >= PL_ARG_FIRST_MEMORY ? "const void *" : "pl_as_hex__32";
	}
}

static void merge_call(struct signature *signature, const struct pl_syscall *call)
{
	for (u32 i = 0; i < PL_SYSCALL_ARGS; i++) {
		const char *name = call->args[i].name;
		g_autofree char *declaration =
			name ? g_strdup_printf("%s %s", type_of_kind(call->args[i].kind), name) : NULL;

		merge_parameter(signature, i, name, declaration);
	}
	merge_text(signature, &signature->result,
		   call->result == PL_ARG_HEX ? "pl_as_hex__signed result" : "long result");
	g_ptr_array_add(signature->calls, (void *)call);
	signature->functions++;
}

static void merge_calls(struct signature *signature, const char *pattern)
{
	const struct pl_syscall *named =
		pl_syscall_by_name(PL_ABI_NATIVE, pattern) ?: pl_syscall_by_name(PL_ABI_COMPAT, pattern);

	if (named) {
		merge_call(signature, named);
		return;
	}
	pl_syscall_for_each(call, PL_ABI_NATIVE)
		if (!strcmp(pattern, "any") || pl_glob_match_string(pattern, call->name))
			merge_call(signature, call);
}

/* NULL for void. What a register cannot hold, or a macro's argument cannot spell, is a plain word. */
static char *declare(const struct btf *btf, struct btf_dump *dump, GString *text, u32 id, const char *name)
{
	LIBBPF_OPTS(btf_dump_emit_type_decl_opts, options, .field_name = name);

	if (!id)
		return NULL;
	g_string_truncate(text, 0);
	btf_dump__emit_type_decl(dump, id, &options);
	if (strpbrk(text->str, ",{") || btf__resolve_size(btf, id) > (s64)sizeof(u64))
		return g_strconcat("pl_as_hex ", name, NULL);
	return g_strdup(text->str);
}

static void merge_functions(struct signature *signature, const struct btf *btf, const char *pattern, u32 skipped)
{
	g_autofree struct pl_glob *glob = pl_glob_parse(pattern);
	g_autoptr(GString) text = g_string_new(NULL);
	struct btf_dump *dump = pl_btf_dump_new(btf, text);

	for (u32 id = 1; dump && id < btf__type_cnt(btf); id++) {
		const struct btf_type *function = btf__type_by_id(btf, id);
		const char *function_name = btf__name_by_offset(btf, function->name_off);

		if (!btf_is_func(function) || !pl_glob_matches(glob, function_name, strlen(function_name)))
			continue;

		const struct btf_type *prototype = btf__type_by_id(btf, function->type);
		g_autofree char *result = declare(btf, dump, text, prototype->type, "result");

		for (u32 i = 0; i < MAX_ARGUMENTS; i++) {
			const struct btf_param *parameter =
				i + skipped < btf_vlen(prototype) ? &btf_params(prototype)[i + skipped] : NULL;
			const char *name =
				parameter && parameter->name_off ? btf__name_by_offset(btf, parameter->name_off) : NULL;
			g_autofree char *declaration = name ? declare(btf, dump, text, parameter->type, name) : NULL;

			merge_parameter(signature, i, name, declaration);
		}
		merge_text(signature, &signature->result, result);
		signature->functions++;
	}
	btf_dump__free(dump);
}

static bool merge_target(struct pl_args_writer *writer, struct signature *signature, const char *kind,
			 const char *target, GError **error)
{
	bool is_raw = !strcmp(kind, "raw_tracepoint");
	bool is_function = !strcmp(kind, "kprobe") || !strcmp(kind, "kretprobe");

	if (g_str_has_prefix(kind, "syscall_")) {
		merge_calls(signature, target);
	} else if (is_function && g_str_has_prefix(target, SYSCALL_PREFIX)) {
		merge_calls(signature, target + strlen(SYSCALL_PREFIX));
	} else if (is_raw || is_function) {
		g_autofree char *pattern = g_strconcat(is_raw ? ITERATOR_PREFIX : "", target, NULL);

		if (!writer->kernel_btf)
			writer->kernel_btf = pl_kernel_types_read(error);
		if (!writer->kernel_btf)
			return false;
		merge_functions(signature, writer->kernel_btf, pattern, is_raw);
	}
	return true;
}

/* So that the generated vmlinux.h has the types in @declaration. Any word may be one. */
static void want_types(struct pl_dependencies *dependencies, const char *declaration)
{
	g_auto(GStrv) words = g_strsplit_set(declaration, " *()[]", 0);

	for (char **word = words; *word; word++) {
		g_hash_table_add(dependencies->tags, g_strdup(*word));
		g_hash_table_add(dependencies->words, g_strdup(*word));
	}
}

static bool has_name(const struct signature *signature, const char *name)
{
	for (u32 i = 0; i < MAX_ARGUMENTS; i++)
		if (signature->declarations[i] && !strcmp(signature->names[i], name))
			return true;
	return false;
}

/* Appends a word for each argument, under its name and as argN. Returns a bit for each that the probe reads. */
static u32 put_arguments(struct pl_args_writer *writer, const struct pl_written_probe *probe,
			 const struct signature *signature, GString *fields)
{
	u32 count = g_str_has_prefix(probe->kind, "syscall_") ? PL_SYSCALL_ARGS : MAX_ARGUMENTS, used = 0;

	for (u32 i = 0; i < count; i++) {
		g_autofree char *numbered = g_strdup_printf("arg%u", i);
		const char *name = signature->declarations[i] ? signature->names[i] : NULL;
		bool is_hidden = name && probe->is_timed && (!strcmp(name, "took") || !strcmp(name, "result"));

		g_string_append_printf(fields, " union { u64 %s%s;", has_name(signature, numbered) ? "pl_" : "",
				       numbered);
		if (!has_name(signature, numbered) && pl_written_probe_uses(probe, numbered))
			used |= 1 << i;
		if (name && !is_hidden) {
			g_string_append_printf(fields, " %s;", signature->declarations[i]);
			want_types(writer->dependencies, signature->declarations[i]);
			used |= pl_written_probe_uses(probe, name) << i;
		}
		g_string_append(fields, " };");
	}
	return used;
}

static bool is_numbered(const char *member)
{
	return g_regex_match_simple("^arg\\d+$", member, G_REGEX_RAW, 0);
}

static bool is_numbered_or_ours(const char *member)
{
	return is_numbered(member) || !strcmp(member, "took") || !strcmp(member, "result");
}

/* The type that the argument @name has in all the calls, or NULL. */
static const char *shared_type(const GPtrArray *calls, const char *name)
{
	const char *type = NULL;

	for (guint i = 0; i < calls->len; i++) {
		const struct pl_syscall *call = calls->pdata[i];
		int position = pl_syscall_argument(call, name);

		if (position < 0 || (type && strcmp(type, type_of_kind(call->args[position].kind)) != 0))
			return NULL;
		type = type_of_kind(call->args[position].kind);
	}
	return type;
}

static void put_tag(GString *prelude, const char *function, const char *tag)
{
	g_string_append_printf(prelude,
			       "int %s(void *, const unsigned long long *) __attribute__((btf_decl_tag(\"%s\")));\n",
			       function, tag);
}

/*
 * Appends a word for each argument that the probe reads, and that its system calls have at different positions, as
 * open and openat have filename. Returns a bit for each.
 */
static u32 put_moved_arguments(struct pl_args_writer *writer, const struct pl_written_probe *probe,
			       const struct signature *signature, GString *fields)
{
	g_autofree char *function = g_strconcat(probe->function, probe->is_timed ? "_start" : "", NULL);
	g_autoptr(GString) tag = g_string_new(PL_MOVED_TAG);
	u32 count = 0;

	for (guint i = 0; i < probe->members->len && count < PL_MAX_MOVED; i++) {
		const char *name = probe->members->pdata[i], *type = shared_type(signature->calls, name);

		if (!type || has_name(signature, name) || is_numbered_or_ours(name))
			continue;
		g_string_append_printf(fields, " %s %s" WORD, type, name);
		g_string_append_printf(tag, "%s%s", count++ ? "," : "", name);
	}
	if (count)
		put_tag(writer->prelude, function, tag->str);
	return ((1 << count) - 1) << PL_SYSCALL_ARGS;
}

static void answer(GString *prelude, const char *question, const struct pl_written_probe *probe, const char *text)
{
	g_string_append_printf(prelude, "#define PL_%s_%s ~, %s\n", question, probe->function, text);
}

static void answer_number(GString *prelude, const char *question, const struct pl_written_probe *probe, u32 number)
{
	g_autofree char *text = g_strdup_printf("%u", number);

	answer(prelude, question, probe, text);
}

static bool names_members(const struct pl_written_probe *probe)
{
	for (guint i = 0; i < probe->members->len; i++)
		if (!is_numbered_or_ours(probe->members->pdata[i]))
			return true;
	return false;
}

/* For an OPTIONAL probe that is missing here. It still has to compile, and must not run on a kernel that has it. */
static void put_stand_ins(const struct pl_written_probe *probe, GString *fields)
{
	for (guint i = 0; i < probe->members->len; i++)
		if (!is_numbered_or_ours(probe->members->pdata[i]))
			g_string_append_printf(fields, " long %s;", (char *)probe->members->pdata[i]);
}

static void define(struct pl_args_writer *writer, const struct pl_written_probe *probe,
		   const struct signature *signature)
{
	bool is_return = !strcmp(probe->kind, "kretprobe") || !strcmp(probe->kind, "uretprobe");
	bool starts_with_result = is_return || !strcmp(probe->kind, "syscall_exit");
	bool uses_result = pl_written_probe_uses(probe, "result");
	g_autoptr(GString) fields = g_string_new(probe->is_timed ? "pl_as_duration took;" : "");
	u32 used = 0;

	if (probe->is_timed || starts_with_result) {
		g_string_append_printf(fields, " %s" WORD, signature->result ?: "long result");
		want_types(writer->dependencies, signature->result ?: "");
	}
	if (!is_return)
		used = put_arguments(writer, probe, signature, fields);
	if (g_str_has_prefix(probe->kind, "syscall_"))
		used |= put_moved_arguments(writer, probe, signature, fields);
	if (starts_with_result)
		used = used << 1 | uses_result;
	if (!signature->functions && names_members(probe)) {
		put_stand_ins(probe, fields);
		put_tag(writer->prelude, probe->function, PL_ABSENT_TAG);
	}
	used |= (1 << probe->declared) - 1;
	answer(writer->prelude, "FIELDS", probe, fields->str);
	answer_number(writer->prelude, "COUNT", probe, used ? g_bit_storage(used) : 0);
	answer_number(writer->prelude, "KEPT", probe, used);
	answer_number(writer->prelude, "RESULTS", probe, uses_result);
	if (!strcmp(probe->kind, "syscall_enter") && probe->members->len)
		answer(writer->prelude, "TAGS", probe, "__attribute__((btf_decl_tag(PL_READS_STRINGS_TAG)))");
}

/* What a user probe reads at its entry, or with @at_return at its return, by the program's own names. */
static GPtrArray *variable_names(const struct pl_written_probe *probe, bool at_return)
{
	GPtrArray *names = g_ptr_array_new();

	for (guint i = 0; i < probe->members->len; i++) {
		const char *name = probe->members->pdata[i];
		bool is_of_return = probe->is_timed ? !strcmp(name, "result") : !strcmp(probe->kind, "uretprobe");

		if (is_of_return == at_return && !is_numbered(name) && !(probe->is_timed && !strcmp(name, "took")))
			g_ptr_array_add(names, (char *)name);
	}
	return names;
}

/* Starts @members with the arguments that go by position. Returns a bit for each that the probe reads. */
static u32 put_positions(const struct pl_written_probe *probe, struct pl_program_members *members)
{
	u32 used = (1 << probe->declared) - 1;

	for (u32 i = 0; i < MAX_ARGUMENTS; i++) {
		g_autofree char *numbered = g_strdup_printf("arg%u", i);

		used |= pl_written_probe_uses(probe, numbered) << i;
	}
	for (; used >> members->next_word; members->next_word++)
		g_string_append_printf(members->fields, " u64 arg%u;", members->next_word);
	return used;
}

/* A user probe's args, with the program's own types. Fails as pl_program_members_add() does. */
static bool define_by_program(struct pl_args_writer *writer, const struct pl_written_probe *probe, GError **error)
{
	g_autoptr(GPtrArray) entry_names = variable_names(probe, false), return_names = variable_names(probe, true);
	g_autofree char *entry_function = g_strconcat(probe->function, probe->is_timed ? "_start" : "", NULL);
	g_auto(pl_program_members) entry = pl_program_members_new(), exit = pl_program_members_new();
	struct pl_program_members *first = strcmp(probe->kind, "uretprobe") ? &entry : &exit;
	u32 kept = put_positions(probe, first), positions = first->next_word;

	if (!pl_program_members_add(writer->programs, probe, entry_function, entry_names, false, &entry, error) ||
	    !pl_program_members_add(writer->programs, probe, probe->function, return_names, true, &exit, error))
		return false;
	if (first->next_word > MAX_ARGUMENTS)
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "a probe can read variables of %zu bytes in all; split it in two",
			       MAX_ARGUMENTS * sizeof(u64));
	kept |= (1 << first->next_word) - (1 << positions);
	if (entry_names->len)
		put_tag(writer->prelude, entry_function, entry.tag->str);
	if (return_names->len)
		put_tag(writer->prelude, probe->function, exit.tag->str);

	const char *results = probe->is_timed && !exit.next_word ? " u64 pl_no_result;" : exit.fields->str;
	g_autofree char *fields =
		g_strconcat(probe->is_timed ? "pl_as_duration took;" : "", results, entry.fields->str, NULL);

	answer(writer->prelude, "FIELDS", probe, fields);
	answer_number(writer->prelude, "COUNT", probe, first->next_word);
	answer_number(writer->prelude, "KEPT", probe, kept);
	answer_number(writer->prelude, "RESULTS", probe, exit.next_word);
	return true;
}

/* Without debug information, a result is still its register, and an OPTIONAL probe is left out. */
static bool define_for_user(struct pl_args_writer *writer, const struct pl_written_probe *probe, GError **error)
{
	g_autoptr(GError) why = NULL;

	if (!writer->programs)
		writer->programs = pl_program_reader_new(writer->prelude, writer->dependencies, writer->pid);
	if (define_by_program(writer, probe, &why))
		return true;
	if (why->code != PL_ERROR_UNSUPPORTED || (names_members(probe) && !probe->is_optional))
		return pl_fail(error, PL_ERROR_SCRIPT, "%s", why->message);
	define(writer, probe, &(struct signature){ 0 });
	return true;
}

static bool fail_unknown(const struct pl_written_probe *probe, GError **error)
{
	g_autofree char *target = pl_probe_target_plain(probe->target);
	g_auto(pl_nearest) nearest = { .wanted = target };

	if (g_str_has_prefix(probe->kind, "syscall_") && !strchr(target, '$')) {
		pl_syscall_offer_names(&nearest);
		return pl_fail(error, PL_ERROR_SCRIPT, "there is no system call '%s'%s", target,
			       pl_nearest_hint(&nearest));
	}
	return pl_fail(
		error, PL_ERROR_SCRIPT,
		"the arguments of '%s' have no names here: only system calls, user functions and the functions in the kernel's own types do\n"
		"check the name with 'probelet list'; or write args->arg0 and so on, or declare the parameters after the name",
		target);
}

bool pl_args_define(struct pl_args_writer *writer, const struct pl_written_probe *probe, GError **error)
{
	if (!probe->is_timed && !probe->members->len)
		return true;

	g_autoptr(GStringChunk) texts = g_string_chunk_new(1024);
	g_auto(GStrv) targets = pl_probe_target_split(probe->target);
	g_autoptr(GPtrArray) calls = g_ptr_array_new();
	struct signature signature = { .calls = calls, .texts = texts };
	bool needs_signature = names_members(probe) || pl_written_probe_uses(probe, "result");

	if (needs_signature && (!strcmp(probe->kind, "uprobe") || !strcmp(probe->kind, "uretprobe")))
		return define_for_user(writer, probe, error);
	for (char **target = targets; needs_signature && *target; target++) {
		g_autofree char *plain = pl_probe_target_plain(*target);

		if (!merge_target(writer, &signature, probe->kind, plain, error))
			return false;
	}
	if (!signature.functions && !probe->is_optional && names_members(probe))
		return fail_unknown(probe, error);
	define(writer, probe, &signature);
	return true;
}

void pl_args_writer_clear(struct pl_args_writer *writer)
{
	g_clear_pointer(&writer->programs, pl_program_reader_free);
	btf__free(writer->kernel_btf);
}
