#include "compile/program_args.h"

#include <sys/stat.h>

#include "base/escape.h"
#include "include/probelet/abi.h"
#include "spec/probe_target.h"
#include "spec/user_target.h"
#include "values/variable.h"

#define NAMELESS "args->arg0 and so on, and declared parameters, need no names"

struct program {
	struct pl_binary *binary;
	struct pl_source_types *types;
};

struct pl_program_reader {
	pid_t pid;
	const struct pl_dependencies *dependencies;
	struct pl_types *memory;
	struct pl_type_writer *writer;
	GHashTable *programs; /* struct program, by the name in the script */
	GHashTable *probes;   /* the struct pl_source_types of a file to one probe function that has variables there */
};

static void free_program(void *data)
{
	struct program *program = data;

	g_clear_pointer(&program->types, pl_source_types_free);
	g_clear_pointer(&program->binary, pl_binary_free);
	g_free(program);
}

struct pl_program_reader *pl_program_reader_new(GString *prelude, struct pl_dependencies *dependencies, pid_t pid)
{
	struct pl_program_reader *reader = g_new(struct pl_program_reader, 1);

	*reader = (struct pl_program_reader){
		.pid = pid,
		.dependencies = dependencies,
		.memory = pl_types_new(),
		.writer = pl_type_writer_new(prelude, dependencies),
		.programs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_program),
		.probes = g_hash_table_new_full(NULL, NULL, NULL, g_free),
	};
	return reader;
}

void pl_program_reader_finish(struct pl_program_reader *reader)
{
	GHashTableIter each;
	void *types, *function;

	/* The structs that the variables lead to come first, so that only the rest need a search. */
	pl_type_writer_define_waiting(reader->writer);
	for (g_hash_table_iter_init(&each, reader->probes); g_hash_table_iter_next(&each, &types, &function);)
		pl_type_writer_add_named(reader->writer, types, function);
	pl_type_writer_finish(reader->writer);
}

void pl_program_reader_free(struct pl_program_reader *reader)
{
	pl_type_writer_free(reader->writer);
	g_hash_table_unref(reader->probes);
	g_hash_table_unref(reader->programs);
	pl_types_free(reader->memory);
	g_free(reader);
}

GList *pl_program_reader_files(const struct pl_program_reader *reader)
{
	return g_hash_table_get_keys(reader->programs);
}

static struct pl_binary *find_binary(const char *name, pid_t pid, GError **error)
{
	struct pl_binary *binary = pid ? pl_binary_find(name, pid, NULL) : NULL;

	return binary ?: pl_binary_find(name, 0, error);
}

char *pl_program_file_state(const char *name, pid_t pid)
{
	g_autoptr(pl_binary) binary = find_binary(name, pid, NULL);
	struct stat file;

	if (!binary || fstat(pl_binary_fd(binary), &file))
		return g_strdup("absent");
	return g_strdup_printf("%ju %ju %jd %jd.%ld", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino,
			       (intmax_t)file.st_size, (intmax_t)file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
}

static const struct program *open_program(struct pl_program_reader *reader, const char *name, GError **error)
{
	struct program *program = g_hash_table_lookup(reader->programs, name);

	if (!program)
		g_hash_table_insert(reader->programs, g_strdup(name), program = g_new0(struct program, 1));
	program->binary = program->binary ?: find_binary(name, reader->pid, error);
	if (program->binary && !program->types)
		program->types = pl_source_types_new(reader->memory, pl_binary_dwarf(program->binary), NULL);
	return program->binary ? program : NULL;
}

static GArray *find_places(const struct program *program, const struct pl_section *wanted, GError **error)
{
	if (wanted->has_line)
		return pl_places_of_line(program->binary, NULL, wanted->source, wanted->line, error);
	if (wanted->function && !wanted->offset)
		return pl_places_of_function(program->binary, wanted->function, NULL, error);
	pl_fail(error, PL_ERROR_UNSUPPORTED,
		"variables have names only at a function or a line, and not at an address");
	return NULL;
}

/* Appends the variables of each place of one of the probe's targets. */
static bool read_target(struct pl_program_reader *reader, const char *text, bool only_calls, bool at_return,
			GPtrArray *all, GError **error)
{
	g_auto(pl_user_target) target = { 0 };

	pl_user_target_parse(&target, text);
	if (strchr(text, '$') || strcmp(target.file, "*") == 0 || !target.name)
		return pl_fail(
			error, PL_ERROR_UNSUPPORTED,
			"the script is compiled before '%s' is settled, so its variables have no names\n" NAMELESS,
			text);

	const struct program *program = open_program(reader, target.file, error);
	g_autoptr(GArray) places = program ? find_places(program, &target.place, error) : NULL;

	for (guint i = 0; places && i < places->len; i++) {
		struct pl_place *place = &g_array_index(places, struct pl_place, i);

		if (only_calls && !place->is_entry)
			continue;
		if (!pl_place_has_types(place))
			return pl_fail(error, PL_ERROR_UNSUPPORTED,
				       "%s has no debug information for %s, so its variables have no names\n"
				       "build it with -g, or install its debug package. " NAMELESS,
				       pl_binary_path(program->binary), pl_place_function(place));
		g_ptr_array_add(all, at_return ? pl_result_at(program->types, program->binary, place)
					       : pl_variables_at(program->types, program->binary, place));
	}
	if (places && !all->len)
		return pl_fail(error, PL_ERROR_UNSUPPORTED, "%s is only inlined, and so has no return", target.name);
	return places;
}

static bool fail_missing(const char *name, const GArray *variables, const char *target, bool at_return, GError **error)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

	if (at_return && strcmp(name, "result") == 0)
		return pl_fail(error, PL_ERROR_SCRIPT, "%s returns nothing, so there is no args->result", target);
	if (at_return)
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "a return has only args->result; UPROBE_TIME() also has args->%s", name);
	for (guint i = 0; i < variables->len; i++)
		g_ptr_array_add(names, pl_c_name(g_array_index(variables, struct pl_variable, i).name));

	g_autofree char *known = names->len ? pl_join_with_and(names) : g_strdup("none");

	return pl_fail(error, PL_ERROR_SCRIPT, "args has no '%s' at %s; the variables there are %s", name, target,
		       known);
}

/* The type that the variable has at all the places. */
static struct pl_source_type *shared_type(const GPtrArray *all, const char *name, enum pl_signature_reach reach,
					  const char *target, bool at_return, GError **error)
{
	struct pl_source_type *type = NULL;
	g_autofree char *signature = NULL;

	for (guint i = 0; i < all->len; i++) {
		const struct pl_variable *variable = pl_variables_find_in_c(all->pdata[i], name);

		if (!variable) {
			g_autofree char *where = g_strconcat(i ? "one of the places of " : "", target, NULL);

			fail_missing(name, all->pdata[i], where, at_return, error);
			return NULL;
		}
		type = type ?: variable->type;
		signature = signature ?: pl_signature_of(type, reach);

		const struct pl_source_type *first = pl_source_struct_behind(type),
					    *own = pl_source_struct_behind(variable->type);

		if (!pl_signature_matches(variable->type, signature) ||
		    (first && own && strcmp(first->name, own->name) != 0)) {
			pl_fail(error, PL_ERROR_SCRIPT,
				"'%s' has several types in the functions of %s; give each its own probe", name, target);
			return NULL;
		}
	}
	return type;
}

/* ":MEMBER" for each "args->@name.MEMBER"; or "" if the script also uses the variable otherwise. */
static char *members_read(const struct pl_dependencies *dependencies, const char *name)
{
	GString *members = g_string_new(NULL);

	for (guint i = 0; i < dependencies->tokens->len; i++) {
		if (strcmp(pl_dependencies_token(dependencies, i), name) != 0 ||
		    strcmp(pl_dependencies_token(dependencies, i - 2), "args") != 0)
			continue;
		if (strcmp(pl_dependencies_token(dependencies, i + 1), ".") != 0)
			return g_string_free(g_string_truncate(members, 0), false);

		g_autofree char *member = g_strconcat(":", pl_dependencies_token(dependencies, i + 2), ":", NULL);
		g_autofree char *so_far = g_strconcat(members->str, ":", NULL);

		if (!strstr(so_far, member))
			g_string_append_len(members, member, (gssize)strlen(member) - 1);
	}
	return g_string_free(members, false);
}

struct pl_program_members pl_program_members_new(void)
{
	return (struct pl_program_members){ g_string_new(NULL), g_string_new(PL_VARIABLES_TAG), 0 };
}

void pl_program_members_clear(struct pl_program_members *members)
{
	g_string_free(members->fields, true);
	g_string_free(members->tag, true);
}

bool pl_program_members_add(struct pl_program_reader *reader, const struct pl_written_probe *probe,
			    const char *function, const GPtrArray *names, bool at_return,
			    struct pl_program_members *members, GError **error)
{
	g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	g_auto(GStrv) targets = pl_probe_target_split(probe->target);
	g_autofree char *shown = pl_probe_target_plain(probe->target);

	for (char **target = targets; names->len && *target; target++) {
		g_autoptr(GError) why = NULL;

		if (!read_target(reader, *target, probe->is_timed || at_return, at_return, all, &why))
			return pl_fail(error, PL_ERROR_UNSUPPORTED, "%s", why->message);
	}
	for (guint i = 0; i < names->len; i++) {
		const char *name = names->pdata[i];
		enum pl_signature_reach reach = pl_type_writer_reach(reader->writer, name);
		struct pl_source_type *type = shared_type(all, name, reach, shown, at_return, error);

		if (!type)
			return false;

		g_autofree char *route = g_strconcat(function, ":", name, NULL),
				*signature = pl_signature_of(type, reach);
		g_autofree char *parts = members_read(reader->dependencies, name);
		g_autofree char *declaration = pl_type_writer_declare(reader->writer, type, name, route);

		g_string_append_printf(members->fields, " %s __attribute__((aligned(8)));", declaration);
		g_string_append_printf(members->tag, "%s:%u:%s%s;", name, members->next_word, signature, parts);
		members->next_word += pl_variable_words(type);
		g_hash_table_insert(reader->probes, type->owner, g_strdup(function));
	}
	return true;
}
