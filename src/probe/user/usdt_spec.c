#include "probe/user/usdt_spec.h"

#include "model/type.h"

enum argument_kind {
	ARGUMENT_CONSTANT,
	ARGUMENT_REGISTER,
	ARGUMENT_MEMORY,
};

struct spec {
	const struct pl_type *type;
	u8 *bytes; /* zeroed at first */
};

/* Bit by bit, because libbpf 1.7 made some members bitfields. */
static bool set_member(const struct spec *spec, const char *path, u64 value)
{
	struct pl_member member;

	if (!pl_type_find(spec->type, path, &member) || !pl_type_is_integer(member.type))
		return false;

	u32 width = member.bit_size ?: member.type->size * 8;

	for (u32 bit = 0; bit < MIN(width, 64); bit++) {
		u32 at = member.bit_offset + bit;

		spec->bytes[at / 8] |= (value >> bit & 1) << at % 8;
	}
	return true;
}

static enum argument_kind kind_of(const struct pl_location *location)
{
	if (location->base == PL_NO_REGISTER)
		return ARGUMENT_CONSTANT;
	return location->read_count ? ARGUMENT_MEMORY : ARGUMENT_REGISTER;
}

static bool set_argument(const struct spec *spec, u32 index, const struct pl_location *location)
{
	const struct {
		const char *name;
		u64 value;
	} members[] = {
		{ "val_off", location->addend },
		{ "arg_type", kind_of(location) },
		{ "reg_off", location->base },
		{ "arg_signed", location->is_signed },
		{ "arg_bitshift", 64 - location->bit_size },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(members); i++) {
		g_autofree char *path = g_strdup_printf("args[%u].%s", index, members[i].name);

		if (!set_member(spec, path, members[i].value))
			return false;
	}
	return true;
}

static void *fill(const struct pl_type *type, const struct pl_location *locations, u32 count)
{
	g_autofree u8 *bytes = g_malloc0(type->size);
	const struct spec spec = { type, bytes };

	if (!set_member(&spec, "arg_cnt", count))
		return NULL;
	for (u32 i = 0; i < count; i++)
		if (!set_argument(&spec, i, &locations[i]))
			return NULL;
	return g_steal_pointer(&bytes);
}

void *pl_usdt_spec_new(const struct btf *btf, const struct pl_map *map, const struct pl_location *locations, u32 count)
{
	struct pl_types *types = pl_types_new();
	const struct pl_type *type = btf ? pl_type_from_btf(types, btf, map->value_type_id, NULL) : NULL;
	void *bytes = type && type->size == map->value_size ? fill(type, locations, count) : NULL;

	pl_types_free(types);
	return bytes;
}
