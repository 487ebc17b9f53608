/* Type trees from BTF. */
#include <bpf/btf.h>

#include "model/type_check.h"
#include "include/probelet/abi.h"

#define HINT_PREFIX "pl_as_"
/* Typedefs and qualifiers add steps that a tree does not have. */
#define MAX_STEPS (PL_MAX_TYPE_DEPTH * 8)

struct converter {
	struct pl_types *types;
	const struct btf *btf;
	GHashTable *done; /* by BTF id */
	GHashTable *checker;
	unsigned int steps;
	GError **error;
};

static const char *const hint_names[] = {
	[PL_HINT_HEX] = "hex",	       [PL_HINT_POINTER] = "pointer",
	[PL_HINT_ERRNO] = "errno",     [PL_HINT_IPV4] = "ipv4",
	[PL_HINT_IPV6] = "ipv6",       [PL_HINT_PORT] = "port",
	[PL_HINT_SYMBOL] = "symbol",   [PL_HINT_DURATION] = "duration",
	[PL_HINT_SIZE] = "size",       [PL_HINT_STACK] = "stack",
	[PL_HINT_STRING] = "string",   [PL_HINT_BYTES] = "bytes",
	[PL_HINT_SYSCALL] = "syscall", [PL_HINT_IP] = "ip",
};

static const struct pl_type *convert(struct converter *converter, u32 id);

/* The name may go on after "__". */
static enum pl_hint hint_named(const char *name)
{
	if (!g_str_has_prefix(name, HINT_PREFIX))
		return PL_HINT_NONE;

	g_auto(GStrv) parts = g_strsplit(name + strlen(HINT_PREFIX), "__", 2);

	for (size_t hint = PL_HINT_NONE + 1; hint < G_N_ELEMENTS(hint_names); hint++)
		if (!g_strcmp0(parts[0], hint_names[hint]))
			return hint;
	return PL_HINT_NONE;
}

static const char *name_at(struct converter *converter, u32 offset)
{
	return pl_types_strdup(converter->types, btf__name_by_offset(converter->btf, offset) ?: "");
}

static const char *prefixed(struct converter *converter, const char *prefix, const char *name)
{
	g_autofree char *joined = name[0] ? g_strconcat(prefix, name, NULL) : g_strdup("");

	return pl_types_strdup(converter->types, joined);
}

static const struct btf_type *resolved(struct converter *converter, u32 id)
{
	int target = btf__resolve_type(converter->btf, id);

	return target > 0 ? btf__type_by_id(converter->btf, target) : NULL;
}

static void convert_enum(struct converter *converter, const struct btf_type *source, struct pl_type *type)
{
	struct pl_enumerator *values = pl_types_alloc(converter->types, btf_vlen(source) * sizeof(*values));

	type->kind = PL_TYPE_ENUM;
	type->name = prefixed(converter, "enum ", type->name);
	type->is_signed = btf_kflag(source);
	type->count = btf_vlen(source);
	type->enumerators = values;
	for (u32 i = 0; i < type->count; i++) {
		if (btf_is_enum64(source)) {
			values[i].name = name_at(converter, btf_enum64(source)[i].name_off);
			values[i].value = (s64)btf_enum64_value(&btf_enum64(source)[i]);
			continue;
		}
		values[i].name = name_at(converter, btf_enum(source)[i].name_off);
		if (g_str_has_prefix(values[i].name, PL_ENUMERATOR_PREFIX))
			values[i].name += strlen(PL_ENUMERATOR_PREFIX);
		values[i].value = btf_enum(source)[i].val;
		/* Clang before 15 records no sign, and a negative value is far likelier than one above INT_MAX. */
		type->is_signed |= values[i].value < 0;
	}
}

static bool convert_array(struct converter *converter, const struct btf_array *source, struct pl_type *type)
{
	const struct pl_type *element = convert(converter, source->type);

	if (!element)
		return false;

	const struct btf_type *base = resolved(converter, source->type);
	bool is_text = element->size == 1 && base && btf_is_int(base) &&
		       !strcmp(name_at(converter, base->name_off), "char") &&
		       (!element->hint || element->hint == PL_HINT_STRING);
	g_autofree char *name = g_strdup_printf("%.*s[%u]%s", (int)strcspn(element->name, "["), element->name,
						source->nelems, strchrnul(element->name, '['));

	type->kind = is_text ? PL_TYPE_CHARS : PL_TYPE_ARRAY;
	type->name = pl_types_strdup(converter->types, name);
	type->element = element;
	type->count = source->nelems;
	type->size = MIN((u64)source->nelems * element->size, UINT32_MAX);
	if (element->kind == PL_TYPE_INT)
		type->hint = element->hint;
	return true;
}

static bool convert_members(struct converter *converter, const struct btf_type *source, struct pl_type *type)
{
	struct pl_member *members = pl_types_alloc(converter->types, btf_vlen(source) * sizeof(*members));

	type->kind = btf_is_struct(source) ? PL_TYPE_STRUCT : PL_TYPE_UNION;
	type->name = prefixed(converter, btf_is_struct(source) ? "struct " : "union ", type->name);
	type->count = btf_vlen(source);
	type->members = members;
	for (u32 i = 0; i < type->count; i++) {
		const struct btf_member *member = &btf_members(source)[i];
		const struct btf_type *base = resolved(converter, member->type);

		members[i] =
			(struct pl_member){ name_at(converter, member->name_off), convert(converter, member->type),
					    btf_member_bit_offset(source, i), btf_member_bitfield_size(source, i) };
		if (!members[i].type)
			return false;
		/* The older encoding keeps a bitfield's width in its integer type. */
		if (!btf_kflag(source) && base && btf_is_int(base) && btf_int_bits(base) != base->size * 8) {
			members[i].bit_offset += btf_int_offset(base);
			members[i].bit_size = btf_int_bits(base);
		}
	}
	if (type->count == 2 && members[0].type->kind == PL_TYPE_INT && members[0].type->hint == PL_HINT_BYTES)
		type->hint = PL_HINT_BYTES;
	return true;
}

static bool convert_alias(struct converter *converter, const struct btf_type *source, struct pl_type *type)
{
	const struct pl_type *target = convert(converter, source->type);
	const char *name = type->name;

	if (!target)
		return false;
	/* as_ip is a struct around its bytes only so that C can assign it. */
	if (hint_named(name) == PL_HINT_IP && target->kind == PL_TYPE_STRUCT && target->count == 1)
		target = target->members[0].type;
	*type = *target;
	if (btf_is_typedef(source) && hint_named(name))
		type->hint = hint_named(name);
	else if (btf_is_typedef(source))
		type->name = name;
	return true;
}

static bool fill(struct converter *converter, const struct btf_type *source, struct pl_type *type)
{
	*type = (struct pl_type){ .name = name_at(converter, source->name_off), .size = source->size };
	switch (btf_kind(source)) {
	case BTF_KIND_INT:
		type->kind = btf_int_encoding(source) & BTF_INT_BOOL ? PL_TYPE_BOOL : PL_TYPE_INT;
		type->is_signed = btf_int_encoding(source) & BTF_INT_SIGNED;
		return true;
	case BTF_KIND_FLOAT:
		type->kind = PL_TYPE_FLOAT;
		return true;
	case BTF_KIND_PTR:
		*type = (struct pl_type){ .kind = PL_TYPE_INT, .hint = PL_HINT_POINTER, .name = "void *", .size = 8 };
		return true;
	case BTF_KIND_ENUM:
	case BTF_KIND_ENUM64:
		convert_enum(converter, source, type);
		return true;
	case BTF_KIND_ARRAY:
		return convert_array(converter, btf_array(source), type);
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
		return convert_members(converter, source, type);
	case BTF_KIND_TYPEDEF:
	case BTF_KIND_CONST:
	case BTF_KIND_VOLATILE:
	case BTF_KIND_RESTRICT:
	case BTF_KIND_TYPE_TAG:
	case BTF_KIND_VAR:
		return convert_alias(converter, source, type);
	default:
		return pl_fail(converter->error, PL_ERROR_DATA, "'%s' is not a complete type of data",
			       type->name[0] ? type->name : "void");
	}
}

static const struct pl_type *convert(struct converter *converter, u32 id)
{
	const struct btf_type *source = btf__type_by_id(converter->btf, id);
	struct pl_type *type = g_hash_table_lookup(converter->done, GUINT_TO_POINTER(id));

	if (type)
		return type;
	if (!source) {
		pl_fail(converter->error, PL_ERROR_DATA, "the BTF has no type %u", id);
		return NULL;
	}
	if (++converter->steps > MAX_STEPS) {
		pl_fail(converter->error, PL_ERROR_DATA, "a type is nested more than %d deep", PL_MAX_TYPE_DEPTH);
		return NULL;
	}
	type = pl_types_alloc(converter->types, sizeof(*type));
	if (!fill(converter, source, type) || !pl_type_check(converter->checker, type, converter->error))
		return NULL;
	converter->steps--;
	g_hash_table_insert(converter->done, GUINT_TO_POINTER(id), type);
	return type;
}

const struct pl_type *pl_type_from_btf(struct pl_types *types, const struct btf *btf, u32 id, GError **error)
{
	g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) checker = pl_type_checker_new();

	return convert(&(struct converter){ types, btf, done, checker, 0, error }, id);
}
