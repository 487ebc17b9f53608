/* Reads what a compiled script declares. Loading it is in load.c. */
#include "object/script.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "base/fd.h"
#include "bpf/program.h"
#include "object/architecture.h"
#include "object/context_structs.h"
#include "object/context_use.h"
#include "object/object.h"
#include "object/inferred.h"

#define MAX_MACRO_ARGUMENTS 12

static void free_map(void *data)
{
	struct pl_map *map = data;

	pl_close(&map->fd);
	g_free(map->programs);
	g_free(map->name);
	g_free(map);
}

/* What follows @tag in the function's tag that starts so, or NULL. */
static const char *find_tag(const struct btf *btf, const char *function, const char *tag)
{
	for (u32 id = 1; btf && id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		const struct btf_type *tagged = btf_is_decl_tag(type) ? btf__type_by_id(btf, type->type) : NULL;
		const char *text = btf__name_by_offset(btf, type->name_off) ?: "";

		if (tagged && g_str_has_prefix(text, tag) &&
		    !g_strcmp0(btf__name_by_offset(btf, tagged->name_off), function))
			return text + strlen(tag);
	}
	return NULL;
}

static bool has_tag(const struct btf *btf, const char *function, const char *tag)
{
	return !g_strcmp0(find_tag(btf, function, tag), "");
}

static bool asks_name(const struct bpf_insn *insns, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (pl_insn_is_helper_call(&insns[i]) && insns[i].imm == PL_CALL_ID(PL_CALL_PROBE_NAME, 0))
			return true;
	return false;
}

static bool split_macro_section(struct pl_probe *probe, GError **error)
{
	g_auto(GStrv) parts = g_strsplit(probe->section + strlen(PL_SECTION_PREFIX), "/", 3);
	guint64 count;

	if (g_strv_length(parts) != 3 ||
	    !g_ascii_string_to_unsigned(parts[1], 10, 0, MAX_MACRO_ARGUMENTS, &count, NULL))
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "%s: sections under \"%s\" are for the probe macros; rename \"%s\"", probe->script_path,
			       PL_SECTION_PREFIX, probe->section);
	probe->kind = g_strdup(parts[0]);
	probe->argument_count = count;
	probe->target = g_string_chunk_insert(probe->script->texts, parts[2]);
	return true;
}

static bool add_probe(struct pl_script *script, const Elf64_Sym *symbol, const char *section, GError **error)
{
	const char *function = pl_object_symbol_name(script->object, symbol);
	struct pl_probe *probe = pl_probe_new(script->path, function);
	g_autofree struct bpf_insn *insns = g_memdup2(pl_object_value(script->object, symbol), symbol->st_size);

	probe->script = script;
	probe->btf = script->btf;
	/* A '?' tells libbpf to load the program only if its loader asks. */
	probe->section = probe->object_section = section + (*section == '?');
	probe->any_task = has_tag(script->btf, function, PL_ANY_TASK_TAG);
	probe->is_optional = has_tag(script->btf, function, PL_OPTIONAL_TAG);
	probe->is_absent = has_tag(script->btf, function, PL_ABSENT_TAG);
	probe->reads_strings = has_tag(script->btf, function, PL_READS_STRINGS_TAG);
	probe->moved_names = find_tag(script->btf, function, PL_MOVED_TAG);
	probe->variables = find_tag(script->btf, function, PL_VARIABLES_TAG);
	probe->asks_name = asks_name(insns, symbol->st_size / sizeof(*insns));
	probe->reads_context = pl_code_reads_context(insns, symbol->st_size / sizeof(*insns));
	probe->used_arguments = pl_code_used_arguments(insns, symbol->st_size / sizeof(*insns));
	g_ptr_array_add(script->probes, probe);
	if (!g_str_has_prefix(section, PL_SECTION_PREFIX))
		return true;
	return split_macro_section(probe, error);
}

static u32 declared_type(const struct btf *btf, const char *name)
{
	g_autofree char *variable = g_strconcat(PL_TYPE_VARIABLE_PREFIX, name, NULL);
	int id = btf ? btf__find_by_name_kind(btf, variable, BTF_KIND_VAR) : -1;
	const struct btf_type *pointer = id > 0 ? btf__type_by_id(btf, btf__type_by_id(btf, id)->type) : NULL;

	return pointer && btf_is_ptr(pointer) ? pointer->type : 0;
}

static bool add_declaration(struct pl_script *script, const Elf64_Sym *symbol, GError **error)
{
	const char *bytes = pl_object_value(script->object, symbol), *end = bytes + symbol->st_size;
	struct pl_declaration declaration = { .text = bytes + sizeof(declaration.head) };

	if (symbol->st_size <= sizeof(declaration.head) || end[-1])
		return pl_fail(error, PL_ERROR_SCRIPT, "%s is damaged; build it again", script->path);
	memcpy(&declaration.head, bytes, sizeof(declaration.head));
	if (!declaration.head.kind || declaration.head.kind > PL_DECLARATION_UNIT)
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "%s was built by a newer probelet; upgrade, or build it again with this one",
			       script->path);
	declaration.help = MIN(strchr(declaration.text, '\0') + 1, end - 1);
	if (declaration.head.kind != PL_DECLARATION_PRINT)
		declaration.type_id = declared_type(script->btf, declaration.text);
	g_array_append_val(script->declarations, declaration);
	return true;
}

static int by_number(const void *left, const void *right)
{
	return (int)((const struct pl_declaration *)left)->head.number -
	       (int)((const struct pl_declaration *)right)->head.number;
}

/* Clang emits functions in the order of the source, and so their symbols. */
static bool read_symbols(struct pl_script *script, GError **error)
{
	pl_object_for_each_symbol(symbol, script->object) {
		const Elf64_Shdr *section = pl_object_section_of(script->object, symbol);
		const char *name = section ? pl_object_section_name(script->object, section) : "";
		u8 type = ELF64_ST_TYPE(symbol->st_info);

		if (type == STT_FUNC && section && strcmp(name, ".text") != 0 &&
		    !add_probe(script, symbol, name, error))
			return false;
		if (type == STT_OBJECT && !strcmp(name, PL_DECLARATION_SECTION) &&
		    !add_declaration(script, symbol, error))
			return false;
	}
	g_array_sort(script->declarations, by_number);
	if (!pl_inferred_declarations_settle(script, error))
		return false;
	if (!script->probes->len)
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "%s has no probe; add one, such as SYSCALL_ENTER(openat) { ... }", script->path);
	return true;
}

static bool read_types(struct pl_script *script, GError **error)
{
	const Elf64_Shdr *section = pl_object_section(script->object, ".BTF");

	if (!section)
		return true;
	script->btf = btf__new(pl_object_data(script->object, section), section->sh_size);
	if (!script->btf)
		return pl_fail(error, PL_ERROR_SCRIPT, "%s has types (BTF) that cannot be read; build it again",
			       script->path);
	return true;
}

static const char *licence_of(struct pl_script *script)
{
	const Elf64_Shdr *section = pl_object_section(script->object, "license");

	if (!section)
		return PL_OWN_LICENCE;
	return g_string_chunk_insert_len(script->texts, pl_object_data(script->object, section),
					 (gssize)section->sh_size);
}

static GByteArray *zeroed_bss(const struct pl_object *object)
{
	for (u32 i = 0; i < object->section_count; i++) {
		const Elf64_Shdr *section = &object->sections[i];

		if (!strcmp(pl_object_section_name(object, section), ".bss") && section->sh_size <= PL_MAX_TYPE_SIZE)
			return g_byte_array_new_take(g_malloc0(section->sh_size), section->sh_size);
	}
	return NULL;
}

struct pl_script *pl_script_open(const char *path, GBytes *elf, GError **error)
{
	struct pl_object *object = pl_object_new(path, elf, error);

	if (!object)
		return NULL;

	g_autoptr(pl_script) script = g_new(struct pl_script, 1);

	*script = (struct pl_script){
		.path = g_strdup(path),
		.object = object,
		.probes = g_ptr_array_new_with_free_func((GDestroyNotify)pl_probe_free),
		.declarations = g_array_new(false, false, sizeof(struct pl_declaration)),
		.program_accesses = g_array_new(false, false, sizeof(struct pl_program_access)),
		.used_fields = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.texts = g_string_chunk_new(1024),
		.maps = g_ptr_array_new_with_free_func(free_map),
		.functions = g_ptr_array_new_with_free_func((GDestroyNotify)pl_asm_free),
		.lines = g_ptr_array_new_with_free_func(g_free),
	};
	script->licence = licence_of(script);
	script->bss = zeroed_bss(object);
	if (!read_types(script, error) || !read_symbols(script, error))
		return NULL;
	if (!pl_script_check_architecture(script, error))
		return NULL;
	pl_context_structs_take_relocations(script);
	return g_steal_pointer(&script);
}

void pl_script_free(struct pl_script *script)
{
	g_ptr_array_unref(script->probes);
	g_ptr_array_unref(script->functions);
	g_ptr_array_unref(script->lines);
	g_ptr_array_unref(script->maps);
	bpf_object__close(script->loaded);
	g_array_unref(script->declarations);
	g_array_unref(script->program_accesses);
	g_hash_table_unref(script->used_fields);
	g_string_chunk_free(script->texts);
	g_clear_pointer(&script->bss, g_byte_array_unref);
	btf__free(script->btf);
	pl_object_free(script->object);
	g_free(script->path);
	g_free(script);
}

bool pl_script_is_for_libbpf(const struct pl_script *script)
{
	for (guint i = 0; i < script->probes->len; i++)
		if (pl_probe_is_for_libbpf(script->probes->pdata[i]))
			return true;
	return false;
}

struct pl_map *pl_script_map(const struct pl_script *script, const char *name)
{
	for (guint i = 0; i < script->maps->len; i++)
		if (!strcmp(((struct pl_map *)script->maps->pdata[i])->name, name))
			return script->maps->pdata[i];
	return NULL;
}

int pl_script_map_fd(const struct pl_script *script, const char *name)
{
	const struct pl_map *map = pl_script_map(script, name);

	return map ? map->fd : -1;
}

struct pl_probe *pl_script_probe(const struct pl_script *script, const char *function)
{
	for (guint i = 0; i < script->probes->len; i++)
		if (!strcmp(((struct pl_probe *)script->probes->pdata[i])->function, function))
			return script->probes->pdata[i];
	return NULL;
}
