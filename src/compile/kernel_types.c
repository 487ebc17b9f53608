#include "compile/kernel_types.h"

#include <bpf/libbpf_common.h>
#include <bpf/btf.h>
#include <errno.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/kernel_files.h"
#include "bpf/features.h"
#include "include/probelet/abi.h"
#include "kernel/tracefs.h"
#include "model/catalog.h"
#include "spec/probe_target.h"

char *pl_kernel_types_identity(void)
{
	struct stat types = { 0 };
	struct utsname system;
	size_t size = 0;

	uname(&system);
	pl_kernel_file_stat(PL_KERNEL_BTF, &types);

	/* The notes hold the kernel's build id. */
	g_autofree char *notes = pl_kernel_file_read("/sys/kernel/notes", &size);
	g_autofree char *build = g_compute_checksum_for_data(G_CHECKSUM_SHA256, (u8 *)notes, size);

	return g_strdup_printf("%s %s %jd %s", system.release, system.version, (intmax_t)types.st_size, build);
}

struct reach {
	const struct btf *btf;
	const struct pl_dependencies *dependencies;
	bool *wanted; /* by type id */
};

static bool has(const struct reach *reach, GHashTable *set, u32 name_offset)
{
	return name_offset && g_hash_table_contains(set, btf__name_by_offset(reach->btf, name_offset));
}

/* A struct that is only pointed to stays a forward declaration unless the script names the member that points to it. */
static void want(struct reach *reach, u32 id)
{
	const struct btf_type *type = btf__type_by_id(reach->btf, id);

	if (!id || reach->wanted[id])
		return;
	reach->wanted[id] = true;
	if (btf_is_ptr(type) || btf_is_mod(type) || btf_is_typedef(type))
		want(reach, type->type);
	else if (btf_is_array(type))
		want(reach, btf_array(type)->type);
	for (int i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = &btf_members(type)[i];

		if (!member->name_off || has(reach, reach->dependencies->members, member->name_off))
			want(reach, member->type);
	}
}

#define TAG (-1)

/* The name of an enum's member at @index, or with TAG the type's own. */
static u32 *name_of(const struct btf_type *type, int index)
{
	if (index == TAG)
		return (u32 *)&type->name_off;
	return btf_is_enum(type) ? &btf_enum(type)[index].name_off : &btf_enum64(type)[index].name_off;
}

static bool is_named_by_script(const struct reach *reach, const struct btf_type *type)
{
	const struct pl_dependencies *dependencies = reach->dependencies;

	if (btf_is_typedef(type))
		return has(reach, dependencies->words, type->name_off);

	bool named =
		(btf_is_composite(type) || btf_is_any_enum(type)) && has(reach, dependencies->tags, type->name_off);

	for (int i = 0; btf_is_any_enum(type) && i < btf_vlen(type); i++)
		named |= has(reach, dependencies->words, *name_of(type, i));
	return named;
}

/* A name that the script defines is the script's. The kernel's gets a suffix that relocation ignores. */
static void make_way(struct btf *btf, const struct reach *reach, u32 id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);
	int count = btf_is_any_enum(type) ? btf_vlen(type) : 0;

	if (!btf_is_composite(type) && !btf_is_any_enum(type) && !btf_is_fwd(type))
		return;
	for (int i = TAG; i < count; i++) {
		u32 old = *name_of(btf__type_by_id(btf, id), i);

		if (!has(reach, reach->dependencies->defined, old))
			continue;

		g_autofree char *name = g_strconcat(btf__name_by_offset(btf, old), "___kernel", NULL);
		/* This moves the types. */
		int added = btf__add_str(btf, name);

		if (added > 0)
			*name_of(btf__type_by_id(btf, id), i) = added;
	}
}

static void G_GNUC_PRINTF(2, 0) append(void *header, const char *format, va_list arguments)
{
	g_string_append_vprintf(header, format, arguments);
}

struct btf_dump *pl_btf_dump_new(const struct btf *btf, GString *text)
{
	return btf_dump__new(btf, append, text, NULL);
}

static int parse_types(const char *path, void *btf)
{
	*(struct btf **)btf = btf__parse_raw(path);
	return 0;
}

struct btf *pl_kernel_types_read(GError **error)
{
	struct btf *btf = NULL;

	pl_kernel_file_lend(PL_KERNEL_BTF, parse_types, &btf);
	if (btf)
		return btf;
	pl_fail(error, PL_ERROR_UNSUPPORTED,
		"cannot read the kernel's types from " PL_KERNEL_BTF ": %s\n"
		"use a kernel built with CONFIG_DEBUG_INFO_BTF, with /sys mounted (" PL_MOUNT_SYS ")",
		g_strerror(errno));
	pl_features_blame(error);
	return NULL;
}

static bool is_declarable(const struct btf_type *type)
{
	return btf_is_typedef(type) || btf_is_any_enum(type) || (btf_is_composite(type) && type->name_off);
}

/* The id of the kfunc that @type marks as one, if the script calls it without declaring it; else 0. */
static u32 undeclared_kfunc(const struct reach *reach, const struct btf_type *type)
{
	if (!btf_is_decl_tag(type) || strcmp(btf__name_by_offset(reach->btf, type->name_off), "bpf_kfunc") != 0)
		return 0;

	u32 name = btf__type_by_id(reach->btf, type->type)->name_off;

	return has(reach, reach->dependencies->words, name) && !has(reach, reach->dependencies->outer, name)
		       ? type->type
		       : 0;
}

static void want_prototype(struct reach *reach, u32 function)
{
	const struct btf_type *prototype = btf__type_by_id(reach->btf, btf__type_by_id(reach->btf, function)->type);

	reach->wanted[function] = true;
	want(reach, prototype->type);
	for (int i = 0; i < btf_vlen(prototype); i++)
		want(reach, btf_params(prototype)[i].type);
}

/* Weak, as in the vmlinux.h that bpftool writes, so that the object also loads on a kernel that lacks it. */
static int declare_kfunc(struct btf_dump *dump, GString *header, const struct btf *btf, u32 id)
{
	const struct btf_type *function = btf__type_by_id(btf, id);
	LIBBPF_OPTS(btf_dump_emit_type_decl_opts, options, .field_name = btf__name_by_offset(btf, function->name_off));

	g_string_append(header, "extern __attribute__((weak, section(\".ksyms\"))) ");

	int failure = -btf_dump__emit_type_decl(dump, function->type, &options);

	g_string_append(header, ";\n");
	return failure;
}

bool pl_kernel_types_declare(GString *header, const struct pl_dependencies *dependencies, GError **error)
{
	struct btf *btf = pl_kernel_types_read(error);

	if (!btf)
		return false;

	u32 count = btf__type_cnt(btf);
	g_autofree bool *wanted = g_new0(bool, count);
	struct reach reach = { btf, dependencies, wanted };

	for (u32 id = 1; id < count; id++)
		make_way(btf, &reach, id);
	for (u32 id = 1; id < count; id++) {
		u32 kfunc = undeclared_kfunc(&reach, btf__type_by_id(btf, id));

		if (kfunc)
			want_prototype(&reach, kfunc);
		if (is_named_by_script(&reach, btf__type_by_id(btf, id)))
			want(&reach, id);
	}

	struct btf_dump *dump = pl_btf_dump_new(btf, header);
	int failure = dump ? 0 : errno;

	g_string_append(header,
			"#ifndef BPF_NO_PRESERVE_ACCESS_INDEX\n"
			"#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)\n"
			"#endif\n");
	for (u32 id = 1; id < count && !failure; id++)
		if (wanted[id] && is_declarable(btf__type_by_id(btf, id)))
			failure = -btf_dump__dump_type(dump, id);
	g_string_append(header, "#ifndef BPF_NO_PRESERVE_ACCESS_INDEX\n#pragma clang attribute pop\n#endif\n");
	for (u32 id = 1; id < count && !failure; id++)
		if (wanted[id] && btf_is_func(btf__type_by_id(btf, id)))
			failure = declare_kfunc(dump, header, btf, id);
	btf_dump__free(dump);
	btf__free(btf);
	if (failure)
		return pl_fail_errno(error, failure, "cannot turn the kernel's types into C");
	return true;
}

static const char *scalar_name(const struct pl_type *type)
{
	static const char *const integers[][2] = {
		[1] = { "unsigned char", "signed char" },
		[2] = { "unsigned short", "short" },
		[4] = { "unsigned int", "int" },
		[8] = { "unsigned long long", "long long" },
	};

	if (type->kind == PL_TYPE_STRING)
		return "const char *";
	if (type->kind == PL_TYPE_SEQUENCE)
		return "const void *";
	if (type->kind == PL_TYPE_BOOL && type->size == 1)
		return "_Bool";
	if (type->kind == PL_TYPE_CHARS || type->kind == PL_TYPE_ARRAY || type->size >= G_N_ELEMENTS(integers))
		return NULL;
	if (type->hint == PL_HINT_POINTER && type->size == sizeof(void *))
		return "void *";
	return integers[type->size][type->is_signed];
}

static char *declare_field(const struct pl_member *field)
{
	const struct pl_type *type = field->type;
	const char *scalar = scalar_name(type);
	const char *element = type->kind == PL_TYPE_ARRAY ? scalar_name(type->element) : NULL;

	if (scalar)
		return g_strconcat(scalar, g_str_has_suffix(scalar, "*") ? "" : " ", field->name, NULL);
	if (element)
		return g_strdup_printf("%s %s[%u]", element, field->name, type->count);
	return g_strdup_printf("%s %s[%u]", type->kind == PL_TYPE_CHARS ? "char" : "unsigned char", field->name,
			       type->size);
}

/* Each field's declaration. */
static GPtrArray *list_fields(struct pl_tracefs *tracefs, const char *system, const char *name, GError **error)
{
	g_autofree char *format = pl_tracefs_format(tracefs, system, name, error);

	if (!format)
		return NULL;

	struct pl_types *types = pl_types_new();
	u32 id;
	const struct pl_type *fields = pl_type_from_format(types, format, &id, error);
	GPtrArray *list = fields ? g_ptr_array_new_with_free_func(g_free) : NULL;

	for (u32 i = 0; fields && i < fields->count; i++)
		g_ptr_array_add(list, declare_field(&fields->members[i]));
	pl_types_free(types);
	return list;
}

static char *in_braces(const GPtrArray *fields)
{
	GString *text = g_string_new("{");

	for (guint i = 0; i < fields->len; i++)
		g_string_append_printf(text, " %s;", (char *)fields->pdata[i]);
	return g_string_free(g_string_append(text, " }"), false);
}

char *pl_tracepoint_fields(struct pl_tracefs *tracefs, const char *system, const char *name, GError **error)
{
	g_autoptr(GPtrArray) fields = list_fields(tracefs, system, name, error);

	return fields ? in_braces(fields) : NULL;
}

/* Keeps in *@common, which starts as NULL, only what @tracepoint has too. */
static bool narrow_fields(struct pl_tracefs *tracefs, const char *tracepoint, GPtrArray **common, GError **error)
{
	g_auto(GStrv) names = g_strsplit(tracepoint, ":", 2);
	g_autoptr(GPtrArray) fields = list_fields(tracefs, names[0], names[1], error);

	if (!fields)
		return false;
	if (!*common)
		*common = g_ptr_array_ref(fields);
	for (guint i = (*common)->len; i--;)
		if (!g_ptr_array_find_with_equal_func(fields, (*common)->pdata[i], g_str_equal, NULL))
			g_ptr_array_remove_index(*common, i);
	return true;
}

char *pl_tracepoints_common_fields(struct pl_tracefs *tracefs, const char *target, GError **error)
{
	g_auto(GStrv) targets = pl_probe_target_split(target);
	g_autoptr(GPtrArray) common = NULL;
	g_autoptr(GError) absent = NULL;

	for (char **single = targets; *single; single++) {
		g_autofree char *plain = pl_probe_target_plain(*single);
		g_auto(GStrv) names = g_strsplit(plain, ":", 2);
		g_autoptr(GPtrArray) matches = pl_tracefs_glob(tracefs, names[0], names[1], absent ? NULL : &absent);

		for (guint i = 0; matches && i < matches->len; i++)
			if (!narrow_fields(tracefs, matches->pdata[i], &common, error))
				return NULL;
	}
	/* If only some are missing, the run says so. */
	if (common)
		return in_braces(common);
	g_propagate_error(error, g_steal_pointer(&absent));
	return NULL;
}

char *pl_tracepoint_declare(struct pl_tracefs *tracefs, const char *tag, GError **error)
{
	g_auto(GStrv) names = g_strsplit(tag + strlen(PL_TRACEPOINT_STRUCT_PREFIX), "__", 2);
	g_autofree char *fields =
		pl_tracepoint_fields(tracefs, names[0] ?: "", names[0] && names[1] ? names[1] : "", error);

	return fields ? g_strdup_printf("struct %s %s __attribute__((preserve_access_index));\n", tag, fields) : NULL;
}
