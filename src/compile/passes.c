#include "compile/passes.h"

#include "compile/program_args.h"
#include "include/probelet/abi.h"

#include "compile/kernel_types.h"
#include "compile/lone_probe.h"
#include "compile/member_hint.h"
#include "compile/optional_names.h"
#include "compile/probe_args.h"
#include "compile/signed_division.h"
#include "spec/script_path.h"

#define PRELUDE PL_HEADER_DIRECTORY "/pl_prelude.h"
#define VMLINUX PL_HEADER_DIRECTORY "/vmlinux.h"
#define INTERMEDIATE PL_VIRTUAL_ROOT "/script.ll"
#define VMLINUX_START "#pragma once\n#define __VMLINUX_H__\n"

struct passes {
	const struct pl_compilation *build;
	struct pl_headers *headers;
	struct pl_dependencies *dependencies;
	bool automatic;	     /* the script gets the header that it did not ask for */
	char *early_vmlinux; /* included before anything else */
	bool uses_vmlinux, uses_program_types;
	GHashTable *names;     /* those of <probelet/names.h> that it gets */
	GString *declarations; /* generated for the script */
	GVariantBuilder inputs;
	char *warnings;
};

static void passes_clear(struct passes *passes)
{
	g_clear_pointer(&passes->headers, pl_headers_free);
	g_clear_pointer(&passes->dependencies, pl_dependencies_free);
	g_free(passes->early_vmlinux);
	g_hash_table_unref(passes->names);
	g_string_free(passes->declarations, true);
	g_variant_builder_clear(&passes->inputs);
	g_free(passes->warnings);
}

static char *state_of(const struct pl_compilation *build, enum pl_input_kind kind, const char *name)
{
	if (kind == PL_INPUT_KERNEL_TYPES)
		return pl_kernel_types_identity();
	if (kind == PL_INPUT_PROGRAM)
		return pl_program_file_state(name, build->pid);
	if (kind == PL_INPUT_TRACEPOINT)
		return pl_tracepoint_declare(build->tracefs, name, NULL) ?: g_strdup("absent");
	if (kind == PL_INPUT_TRACEPOINTS)
		return pl_tracepoints_common_fields(build->tracefs, name, NULL) ?: g_strdup("absent");

	g_autofree char *data = NULL;
	size_t size;

	if (!g_file_test(name, G_FILE_TEST_IS_REGULAR) || !g_file_get_contents(name, &data, &size, NULL))
		return g_strdup("absent");
	return g_compute_checksum_for_data(G_CHECKSUM_SHA256, (u8 *)data, size);
}

static void depend_on(struct passes *passes, enum pl_input_kind kind, const char *name)
{
	g_autofree char *state = state_of(passes->build, kind, name);

	g_variant_builder_add(&passes->inputs, "(u^ay^ay)", kind, name, state);
}

static GBytes *run_clang(struct passes *passes, const char *const *step, GError **error)
{
	g_autoptr(GString) prelude = g_string_new(passes->declarations->str);

	g_string_append(prelude, "#define PL_HAS_PRELUDE\n");
	if (g_hash_table_size(passes->names))
		pl_optional_names_define(passes->names, prelude);
	/* These two would define again what vmlinux.h has. */
	if (passes->uses_vmlinux)
		g_string_append(prelude, "#define __LINUX_BPF_H__\n#define _LINUX_POSIX_TYPES_H\n");
	if (passes->early_vmlinux)
		g_string_append_printf(prelude, "#include \"%s\"\n", passes->early_vmlinux);
	if (passes->automatic)
		g_string_append(prelude, "#include <pl_automatic.h>\n");
	if (!pl_headers_put(passes->headers, PRELUDE, prelude->str, error))
		return NULL;
	return pl_clang_run(passes->build->clang, passes->headers, step, passes->build->path, &passes->warnings, error);
}

/* Returns whether the prelude has changed, so that the script must be preprocessed again. */
static bool adapt_to_dependencies(struct passes *passes)
{
	const struct pl_dependencies *dependencies = passes->dependencies;
	bool changed = false;

	if (!dependencies->has_sections && !passes->automatic) {
		passes->automatic = true;
		changed = true;
	}
	if (g_hash_table_contains(dependencies->files, PL_HEADER_DIRECTORY "/probelet.h"))
		changed |= pl_optional_names_find(passes->names, dependencies);
	passes->uses_vmlinux = dependencies->vmlinux != NULL;
	if (dependencies->vmlinux && !passes->early_vmlinux && (dependencies->has_uapi_types || passes->automatic)) {
		passes->early_vmlinux = g_canonicalize_filename(dependencies->vmlinux, NULL);
		changed = true;
	}
	return changed;
}

static const char *written_text(const struct pl_compilation *build)
{
	return build->source + (g_str_has_prefix(build->source, PL_TEXT_START) ? strlen(PL_TEXT_START) : 0);
}

static bool is_sure_to_be_automatic(const char *text)
{
	return !strchr(text, '#') && !strstr(text, "section");
}

/* Text without macros and comments is much as the preprocessor would leave it. Any other gives NULL. */
static struct pl_dependencies *read_plain_text(const char *source)
{
	if (!is_sure_to_be_automatic(source) || strstr(source, "/*") || strstr(source, "//") || strstr(source, "\\\n"))
		return NULL;

	char *marked = g_strconcat("# 1 \"script\"\n", source, NULL);
	g_autoptr(GBytes) text = g_bytes_new_take(marked, strlen(marked));

	return pl_dependencies_new(text);
}

static bool find_dependencies(struct passes *passes, GError **error)
{
	static const char *const step[] = { "-E", "-dI", "-include", PRELUDE, NULL };

	if (!pl_headers_put(passes->headers, VMLINUX, VMLINUX_START, error))
		return false;
	do {
		g_autoptr(GBytes) text = run_clang(passes, step, error);

		if (!text)
			return false;
		g_clear_pointer(&passes->dependencies, pl_dependencies_free);
		passes->dependencies = pl_dependencies_new(text);
	} while (adapt_to_dependencies(passes));
	return true;
}

static void depend_on_files(struct passes *passes)
{
	g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	const GPtrArray *flags = passes->build->clang->flags;
	GHashTableIter each;
	char *name;

	g_hash_table_add(paths, g_strdup(passes->build->path));
	for (g_hash_table_iter_init(&each, passes->dependencies->files);
	     g_hash_table_iter_next(&each, (void **)&name, NULL);)
		g_hash_table_add(paths, g_strdup(name));
	/* A file that appears later in one of the directories of -I would hide the one that was found. */
	for (guint i = 0; i < flags->len; i++) {
		const char *flag = flags->pdata[i];

		if (!g_str_has_prefix(flag, "-I") || (!flag[2] && i + 1 == flags->len))
			continue;
		g_hash_table_iter_init(&each, passes->dependencies->headers);
		while (g_hash_table_iter_next(&each, (void **)&name, NULL))
			g_hash_table_add(paths, g_build_filename(flag[2] ? flag + 2 : flags->pdata[i + 1], name, NULL));
	}
	for (g_hash_table_iter_init(&each, paths); g_hash_table_iter_next(&each, (void **)&name, NULL);)
		if (!g_hash_table_contains(passes->headers->files, name) &&
		    !g_str_has_prefix(name, PL_HEADER_DIRECTORY "/"))
			depend_on(passes, PL_INPUT_FILE, name);
}

static bool declare_tracepoints(struct passes *passes, GError **error)
{
	g_autoptr(GList) tags = g_list_sort(g_hash_table_get_keys(passes->dependencies->tags), (GCompareFunc)strcmp);

	for (const GList *tag = tags; tag; tag = tag->next) {
		if (!g_str_has_prefix(tag->data, PL_TRACEPOINT_STRUCT_PREFIX) ||
		    !pl_dependencies_lack_tag(passes->dependencies, tag->data))
			continue;

		g_autofree char *text = pl_tracepoint_declare(passes->build->tracefs, tag->data, error);

		if (!text)
			return false;
		g_string_append(passes->declarations, text);
		g_variant_builder_add(&passes->inputs, "(u^ay^ay)", PL_INPUT_TRACEPOINT, tag->data, text);
	}
	return true;
}

/* For a glob, a list, and a tracepoint that may be missing. */
static bool declare_own_struct(struct passes *passes, const struct pl_written_probe *probe, const char *tag,
			       GError **error)
{
	g_autofree char *fields =
		pl_tracepoints_common_fields(passes->build->tracefs, probe->target, probe->is_optional ? NULL : error);

	if (!fields && !probe->is_optional)
		return false;
	g_variant_builder_add(&passes->inputs, "(u^ay^ay)", PL_INPUT_TRACEPOINTS, probe->target, fields ?: "absent");
	g_string_append_printf(passes->declarations, "struct %s %s", tag, fields ?: "{");
	/* The body of a missing probe still has to compile. Where the run finds it after all, it checks the types. */
	for (guint i = 0; !fields && i < probe->members->len; i++)
		g_string_append_printf(passes->declarations, " long %s;", (char *)probe->members->pdata[i]);
	g_string_append_printf(passes->declarations, "%s __attribute__((preserve_access_index));\n",
			       fields ? "" : " }");
	return true;
}

/* The macro has named the struct after the probe's function. A single tracepoint's has a name that scripts may use. */
static bool name_tracepoint_struct(struct passes *passes, const struct pl_written_probe *probe, GError **error)
{
	g_autofree char *tag = g_strconcat(PL_TRACEPOINT_STRUCT_PREFIX, probe->function, NULL);

	g_hash_table_remove(passes->dependencies->tags, tag);
	if (probe->is_optional || !g_regex_match_simple("^\\w+:\\w+$", probe->target, G_REGEX_RAW, 0))
		return declare_own_struct(passes, probe, tag, error);

	g_auto(GStrv) names = g_strsplit(probe->target, ":", 2);
	char *shared_tag = g_strconcat(PL_TRACEPOINT_STRUCT_PREFIX, names[0], "__", names[1], NULL);

	g_string_append_printf(passes->declarations, "#define %s %s\n", tag, shared_tag);
	g_hash_table_add(passes->dependencies->tags, shared_tag);
	return true;
}

static void add_kernel_types(struct passes *passes)
{
	passes->uses_vmlinux = true;
	passes->early_vmlinux = g_strdup(VMLINUX);
	passes->dependencies->vmlinux = g_strdup(VMLINUX);
}

static void finish_program_types(struct passes *passes, struct pl_program_reader *programs)
{
	g_autoptr(GList) files = pl_program_reader_files(programs);

	passes->uses_program_types = true;
	pl_program_reader_finish(programs);
	for (const GList *file = files; file; file = file->next)
		depend_on(passes, PL_INPUT_PROGRAM, file->data);
}

static bool declare_args(struct passes *passes, GError **error)
{
	g_autoptr(GPtrArray) probes = pl_written_probes(passes->dependencies);
	g_auto(pl_args_writer) writer = { .prelude = passes->declarations,
					  .dependencies = passes->dependencies,
					  .pid = passes->build->pid };

	for (guint i = 0; i < probes->len; i++) {
		struct pl_written_probe *probe = probes->pdata[i];

		if (!strcmp(probe->kind, "tracepoint")) {
			if (!name_tracepoint_struct(passes, probe, error))
				return false;
			continue;
		}
		if (!pl_optional_names_have_args(passes->names))
			g_ptr_array_set_size(probe->members, 0);
		if (!pl_args_define(&writer, probe, error))
			return false;
	}
	if (writer.kernel_btf && !passes->uses_vmlinux)
		add_kernel_types(passes);
	if (writer.programs)
		finish_program_types(passes, writer.programs);
	return true;
}

/* bpf_for() needs this type to compile, and kernels before 6.4 do not have it. */
static void declare_number_iterator(struct passes *passes)
{
	if (!pl_dependencies_lack_tag(passes->dependencies, "bpf_iter_num"))
		return;
	g_string_append(passes->declarations, "struct bpf_iter_num { unsigned long long opaque; };\n");
	/* The generated vmlinux.h then leaves the name alone. */
	g_hash_table_add(passes->dependencies->defined, g_strdup("bpf_iter_num"));
}

static bool generate_vmlinux(struct passes *passes, GError **error)
{
	g_autoptr(GString) types = g_string_new(VMLINUX_START);

	depend_on(passes, PL_INPUT_KERNEL_TYPES, "");
	if (!pl_kernel_types_declare(types, passes->dependencies, error))
		return false;
	return pl_headers_put(passes->headers, VMLINUX, types->str, error);
}

static bool generate_headers(struct passes *passes, GError **error)
{
	const struct pl_dependencies *dependencies = passes->dependencies;

	if (dependencies->declares_helpers)
		g_string_append(passes->declarations, "#define PL_SCRIPT_DECLARES_HELPERS\n");
	if (pl_dependencies_lack_tag(dependencies, "bpf_map_def"))
		g_string_append(passes->declarations, "struct bpf_map_def { unsigned int type, key_size, value_size, "
						      "max_entries, map_flags; };\n");
	declare_number_iterator(passes);
	if (!declare_args(passes, error) || !declare_tracepoints(passes, error))
		return false;
	return g_strcmp0(dependencies->vmlinux, VMLINUX) || generate_vmlinux(passes, error);
}

static void suggest_members(struct passes *passes, GError *failure)
{
	static const char *const step[] = { "-E", "-include", PRELUDE, NULL };

	if (!pl_member_hint_is_wanted(failure))
		return;

	/* Unlike the first pass, this one sees the generated types. */
	g_autoptr(GBytes) text = run_clang(passes, step, NULL);

	if (text)
		pl_member_hint_add(failure, text);
}

/* @output is "-c" for an object, or "-S" for LLVM IR. */
static GBytes *translate(struct passes *passes, const char *output, GError **error)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	g_strv_builder_add_many(builder, output, "-include", PRELUDE, NULL);
	if (!strcmp(output, "-S"))
		g_strv_builder_add(builder, "-emit-llvm");
	/* New kernels and programs' bitfields have anonymous members with a tag, which plain C drops. */
	if (passes->uses_vmlinux || passes->uses_program_types)
		g_strv_builder_add_many(builder, "-fms-extensions", "-Wno-microsoft-anon-tag", NULL);

	g_auto(GStrv) step = g_strv_builder_end(builder);

	return run_clang(passes, (const char *const *)step, error);
}

static GBytes *translate_with_signed_division(struct passes *passes, GError **error)
{
	/* The code is optimised already, and a second time might bring the division back. */
	static const char *const step[] = { "-c", "-Xclang", "-disable-llvm-passes", "-Wno-override-module", NULL };
	g_autoptr(GBytes) code = translate(passes, "-S", error);
	g_autofree char *replaced = code ? pl_signed_division_replace(code) : NULL;
	g_autofree char *warnings = NULL;

	if (!replaced || !pl_headers_put(passes->headers, INTERMEDIATE, replaced, error))
		return NULL;
	return pl_clang_run(passes->build->clang, passes->headers, step, INTERMEDIATE, &warnings, error);
}

/* The kernel's types take long to read, so a script that includes nothing gets them only when it fails without. */
static bool may_lack_kernel_types(const struct passes *passes, const GError *failure)
{
	return passes->automatic && !passes->uses_vmlinux &&
	       g_regex_match_simple("incomplete|undeclared identifier|unknown type name", failure->message, G_REGEX_RAW,
				    0);
}

static GBytes *make_object(struct passes *passes, GError **error)
{
	GError *failure = NULL;
	GBytes *object = translate(passes, "-c", &failure);

	if (!object && may_lack_kernel_types(passes, failure)) {
		add_kernel_types(passes);
		if (generate_vmlinux(passes, NULL)) {
			g_clear_error(&failure);
			object = translate(passes, "-c", &failure);
		}
	}
	if (!object && pl_signed_division_was_refused(failure->message)) {
		g_clear_error(&failure);
		object = translate_with_signed_division(passes, &failure);
	}
	if (!object) {
		if (error)
			suggest_members(passes, failure);
		g_propagate_error(error, failure);
	}
	return object;
}

static GBytes *compile(struct passes *passes, GError **error)
{
	const char *path = passes->build->path;

	passes->headers = pl_headers_new(error);
	if (!passes->headers)
		return NULL;
	if (g_str_has_prefix(path, PL_VIRTUAL_ROOT "/") &&
	    !pl_headers_put(passes->headers, path, passes->build->source, error))
		return NULL;
	if (!passes->dependencies && !find_dependencies(passes, error))
		return NULL;
	depend_on_files(passes);
	if (!generate_headers(passes, error)) {
		g_prefix_error(error, "%s: ", strcmp(path, PL_TEXT_PATH) != 0 ? path : PL_UNNAMED_SCRIPT);
		return NULL;
	}
	return make_object(passes, error);
}

/* @written may be NULL. Takes @known, which stands in for the preprocessor's pass unless it is NULL. */
static GVariant *run_passes(const struct pl_compilation *build, const struct pl_dependencies *written,
			    struct pl_dependencies *known, GError **error)
{
	__attribute__((cleanup(passes_clear))) struct passes passes = {
		.build = build,
		.dependencies = known,
		.automatic = is_sure_to_be_automatic(written_text(build)),
		.names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.declarations = g_string_new(NULL),
		.inputs = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(uayay)")),
	};

	/* Knowing the names in advance saves a pass. */
	if (written)
		pl_optional_names_find(passes.names, written);
	if (known && pl_lone_probe_reads_kernel(known))
		add_kernel_types(&passes);

	g_autoptr(GBytes) object = compile(&passes, error);

	if (!object)
		return NULL;
	return g_variant_ref_sink(g_variant_new("(^aya(uayay)^ay@ay)", build->clang->identity, &passes.inputs,
						passes.warnings,
						g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, object, true)));
}

GVariant *pl_compilation_run(const struct pl_compilation *build, GError **error)
{
	g_autoptr(pl_dependencies) written = read_plain_text(written_text(build));
	/* The user's options may define macros and bring headers. */
	struct pl_dependencies *known =
		written && !build->clang->has_user_flags ? pl_lone_probe_dependencies(written) : NULL;
	GVariant *built = known ? run_passes(build, written, known, NULL) : NULL;

	/* Only the full way decides that a script is wrong. */
	return built ?: run_passes(build, written, NULL, error);
}

bool pl_compilation_is_current(const struct pl_compilation *build, GVariant *built)
{
	g_autoptr(GVariantIter) inputs = NULL;
	const char *clang, *name, *state;
	u32 kind;

	g_variant_get(built, "(^&aya(uayay)@ay@ay)", &clang, &inputs, NULL, NULL);
	if (build->clang->identity && strcmp(clang, build->clang->identity))
		return false;
	while (g_variant_iter_next(inputs, "(u^&ay^&ay)", &kind, &name, &state)) {
		g_autofree char *now = state_of(build, kind, name);

		if (strcmp(now, state))
			return false;
	}
	return true;
}

GBytes *pl_compiled_object(GVariant *built, struct pl_notes *notes)
{
	g_autoptr(GVariant) object = NULL;
	const char *warnings;

	g_variant_get(built, "(@ay@a(uayay)^&ay@ay)", NULL, NULL, &warnings, &object);
	if (*warnings)
		pl_note(notes, "%s", warnings);
	/* A copy, because readers of ELF need it aligned. */
	return g_bytes_new(g_variant_get_data(object), g_variant_get_size(object));
}
