#include "live/bpf/hint_terms.h"

#include <bpf/btf.h>

#include "base/embedded.h"
#include "base/escape.h"
#include "base/nearest.h"
#include "instance/fields.h"
#include "model/type_edit.h"
#include "object/object.h"
#include "spec/event.h"

#define IPV6_SIZE 16
#define MAX_POWERS 64

struct edit {
	struct pl_types *types;
	const struct hint *hint;
	bool has_found_part;
};

struct hint {
	const char *name;
	enum pl_hint hint;
	const struct pl_type *(*apply)(const struct edit *edit, const struct pl_type *part);
	const char *needs; /* for the message when it does not fit */
	u32 size;	   /* of the integer; 0 for any */
};

static struct pl_type *hinted(const struct edit *edit, const struct pl_type *part, enum pl_hint hint)
{
	struct pl_type *copy = pl_type_copy(edit->types, part);

	copy->hint = hint;
	return copy;
}

static const struct pl_type *on_elements(const struct edit *edit, const struct pl_type *array)
{
	struct pl_type *copy = hinted(edit, array, PL_HINT_NONE);

	copy->kind = PL_TYPE_ARRAY;
	copy->element = edit->hint->apply(edit, array->element);
	return copy->element ? copy : NULL;
}

static bool is_array(const struct pl_type *type)
{
	return type->kind == PL_TYPE_ARRAY || type->kind == PL_TYPE_CHARS;
}

static bool is_number(const struct pl_type *type)
{
	return pl_type_is_integer(type) && type->size <= sizeof(u64);
}

static const struct pl_type *on_numbers(const struct edit *edit, const struct pl_type *part)
{
	if (is_array(part))
		return on_elements(edit, part);
	if (!is_number(part) || (edit->hint->size && edit->hint->size != part->size))
		return NULL;

	struct pl_type *copy = hinted(edit, part, edit->hint->hint);

	copy->kind = PL_TYPE_INT;
	copy->count = 0;
	return copy;
}

static const struct pl_type *on_long_address(const struct edit *edit, const struct pl_type *part)
{
	return part->size == IPV6_SIZE
		       ? hinted(edit, pl_array_of(edit->types, &pl_type_u8, IPV6_SIZE), edit->hint->hint)
		       : NULL;
}

/* Where there is room for either kind of address, this one comes first, and the rest may be anything. */
static const struct pl_type *on_short_address(const struct edit *edit, const struct pl_type *part)
{
	return part->size == sizeof(u32) || part->size == IPV6_SIZE ? hinted(edit, &pl_type_u32, PL_HINT_IPV4) : NULL;
}

static const struct pl_type *on_counts(const struct edit *edit, const struct pl_type *part)
{
	if (part->kind != PL_TYPE_ARRAY)
		return NULL;
	if (!is_number(part->element))
		return on_elements(edit, part);
	if (part->count < 2 || (edit->hint->hint == PL_HINT_POWERS && part->count > MAX_POWERS))
		return NULL;
	return hinted(edit, part, edit->hint->hint);
}

static const struct pl_type *on_bytes(const struct edit *edit, const struct pl_type *part)
{
	if (!is_array(part))
		return NULL;
	if (part->element->size != 1)
		return on_elements(edit, part);

	struct pl_type *copy = hinted(edit, part, edit->hint->hint);

	copy->kind = PL_TYPE_CHARS;
	return copy;
}

/* The header's enum is the type of the variable that has the hint's name in hints.o. */
static const struct pl_type *on_named_numbers(const struct edit *edit, const struct pl_type *part)
{
	if (is_array(part))
		return on_elements(edit, part);
	if (!is_number(part))
		return NULL;

	const struct pl_embedded *embedded = pl_embedded_find("hints.o");
	g_autoptr(GBytes) elf = g_bytes_new_static(embedded->data, embedded->size);
	struct pl_object *object = pl_object_new("hints.o", elf, NULL);
	const Elf64_Shdr *section = pl_object_section(object, ".BTF");
	struct btf *btf = btf__new(pl_object_data(object, section), section->sh_size);
	int id = btf__find_by_name_kind(btf, edit->hint->name, BTF_KIND_VAR);
	struct pl_type *names = pl_type_copy(edit->types, pl_type_from_btf(edit->types, btf, id, NULL));

	names->size = part->size;
	names->is_signed = part->is_signed;
	btf__free(btf);
	pl_object_free(object);
	return names;
}

#define NUMBER "an integer"

static const struct hint hints[] = {
	{ "hex", PL_HINT_HEX, on_numbers, .needs = NUMBER },
	{ "errno", PL_HINT_ERRNO, on_numbers, .needs = NUMBER },
	{ "duration", PL_HINT_DURATION, on_numbers, .needs = NUMBER },
	{ "size", PL_HINT_SIZE, on_numbers, .needs = NUMBER },
	{ "ipv4", PL_HINT_IPV4, on_short_address, .needs = "4 or 16 bytes" },
	{ "ipv6", PL_HINT_IPV6, on_long_address, .needs = "16 bytes" },
	{ "ip", PL_HINT_PADDED_IP, on_long_address, .needs = "16 bytes" },
	{ "port", PL_HINT_PORT, on_numbers, "an integer of 2 bytes", sizeof(u16) },
	{ "signal", PL_HINT_NONE, on_named_numbers, .needs = NUMBER },
	{ "capability", PL_HINT_NONE, on_named_numbers, .needs = NUMBER },
	{ "tcp_state", PL_HINT_NONE, on_named_numbers, .needs = NUMBER },
	{ "symbol", PL_HINT_SYMBOL, on_numbers, "an integer of 8 bytes", sizeof(u64) },
	{ "stack", PL_HINT_STACK_NUMBER, on_numbers, .needs = NUMBER },
	{ "syscall", PL_HINT_SYSCALL, on_numbers, .needs = NUMBER },
	{ "hist", PL_HINT_POWERS, on_counts, .needs = "an array of 2 to 64 integers" },
	{ "linear_hist", PL_HINT_STEPS, on_counts, .needs = "an array of integers" },
	{ "string", PL_HINT_NONE, on_bytes, .needs = "an array of bytes" },
	{ "strings", PL_HINT_STRINGS, on_bytes, .needs = "an array of bytes" },
	{ "number", PL_HINT_NONE, on_numbers, .needs = NUMBER },
};

char *pl_hint_terms_list(void)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	for (size_t i = 0; i < G_N_ELEMENTS(hints); i++)
		g_ptr_array_add(names, (void *)hints[i].name);
	return pl_join_with_and(names);
}

static const struct hint *find_hint(const struct pl_term *term, GError **error)
{
	g_auto(pl_nearest) nearest = { .wanted = term->value };
	g_autofree char *names = pl_hint_terms_list();

	for (size_t i = 0; i < G_N_ELEMENTS(hints); i++) {
		if (!strcmp(term->value, hints[i].name))
			return &hints[i];
		pl_nearest_offer(&nearest, hints[i].name);
	}
	pl_fail_span(error, term->value_span, "there is no such hint%s\nthe hints are %s", pl_nearest_hint(&nearest),
		     names);
	return NULL;
}

static const struct pl_type *edit_part(void *data, const struct pl_type *part)
{
	struct edit *edit = data;

	edit->has_found_part = true;
	return edit->hint->apply(edit, part);
}

/* What follows @root in @path, or NULL if it starts otherwise. */
static const char *below(const char *path, const char *root)
{
	if (!*root)
		return path;
	if (!g_str_has_prefix(path, root))
		return NULL;
	path += strlen(root);
	if (*path == '.')
		return path + 1;
	return *path ? NULL : path;
}

static guint term_count(const struct pl_instance *instance)
{
	return instance->spec && instance->spec->hint_terms ? instance->spec->hint_terms->len : 0;
}

const struct pl_type *pl_hint_terms_apply(struct pl_instance *instance, const char *root, const struct pl_type *type,
					  GError **error)
{
	for (guint i = 0; i < term_count(instance); i++) {
		struct pl_term *term = instance->spec->hint_terms->pdata[i];
		struct edit edit = { instance->codegen->catalog->types, find_hint(term, error), false };
		const char *path = below(term->key, root);

		if (!edit.hint)
			return NULL;

		const struct pl_type *edited = path ? pl_type_edit(edit.types, type, path, edit_part, &edit) : NULL;

		if (!edit.has_found_part)
			continue;
		if (!edited) {
			pl_fail_span(error, term->value_span, "'%s' needs %s, which %s is not", term->value,
				     edit.hint->needs, term->key);
			return NULL;
		}
		g_hash_table_add(instance->used_hints, term);
		type = edited;
	}
	return type;
}

bool pl_hint_terms_name(const struct pl_instance *instance, const char *name)
{
	for (guint i = 0; i < term_count(instance); i++)
		if (below(((struct pl_term *)instance->spec->hint_terms->pdata[i])->key, name))
			return true;
	return false;
}

bool pl_hint_terms_check(const struct pl_instance *instance, GError **error)
{
	for (guint i = 0; i < term_count(instance); i++) {
		const struct pl_term *term = instance->spec->hint_terms->pdata[i];

		if (!g_hash_table_contains(instance->used_hints, term))
			return pl_fail_span(error, term->key_span,
					    "%s has nothing called '%s'\n"
					    "write EVENTS.FIELD, MAP.key.FIELD, MAP.value.FIELD or VARIABLE.FIELD; "
					    "'probelet run %s --help' shows them",
					    instance->script->path, term->key, instance->script->path);
	}
	return true;
}
