#include "probe/kernel/member_path.h"

#include <bpf/btf.h>

#include "base/nearest.h"

/* The value is at @location, or with @in_memory, @bit_offset bits past the address that is there. */
struct walk {
	const struct btf *btf;
	bool is_user;
	u32 type;
	u32 pointers;
	struct pl_location location;
	bool in_memory;
	s64 bit_offset;
	u32 bit_size;
	char *failure;
};

static const struct btf_type *resolve(const struct btf *btf, u32 id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	while (btf_is_mod(type) || btf_is_typedef(type))
		type = btf__type_by_id(btf, type->type);
	return type;
}

void pl_kernel_value_narrow(const struct btf *btf, u32 id, struct pl_location *location)
{
	const struct btf_type *type = resolve(btf, id);
	bool is_signed = btf_is_int(type) ? btf_int_encoding(type) & BTF_INT_SIGNED : btf_kflag(type);

	if (btf_is_int(type) || btf_is_any_enum(type))
		pl_location_set_size(location, MIN(type->size, 8), is_signed);
	else
		pl_location_set_size(location, 8, false);
	location->is_pointer = btf_is_ptr(type);
}

static void read_memory(struct walk *walk)
{
	walk->location.kernel_reads |= (u32)!walk->is_user << walk->location.read_count;
	pl_location_add_read(&walk->location, walk->bit_offset >> 3);
}

static bool fail(struct walk *walk, const char *reason)
{
	walk->failure = g_strdup(reason);
	return false;
}

static bool follow_pointer(struct walk *walk)
{
	const struct btf_type *type = resolve(walk->btf, walk->type);

	if (!walk->pointers && !btf_is_ptr(type))
		return fail(walk, btf_is_composite(type) ? "what stands before this is no pointer; use '.'"
							 : "what stands before this is no pointer");
	if (walk->pointers)
		walk->pointers--;
	else
		walk->type = type->type;
	if (walk->in_memory)
		read_memory(walk);
	walk->in_memory = true;
	walk->bit_offset = 0;
	return true;
}

static bool find_member(struct walk *walk, const struct btf_type *type, struct pl_nearest *nearest)
{
	for (int i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = &btf_members(type)[i];
		const char *name = btf__name_by_offset(walk->btf, member->name_off);

		if (!strcmp(name, nearest->wanted)) {
			walk->type = member->type;
			walk->bit_size = btf_member_bitfield_size(type, i);
		} else if (*name) {
			pl_nearest_offer(nearest, name);
			continue;
		} else if (!find_member(walk, resolve(walk->btf, member->type), nearest)) {
			continue;
		}
		walk->bit_offset += btf_member_bit_offset(type, i);
		return true;
	}
	return false;
}

static bool enter_member(struct walk *walk, const char *name)
{
	const struct btf_type *type = resolve(walk->btf, walk->type);
	g_auto(pl_nearest) nearest = { .wanted = name };

	if (walk->pointers || btf_is_ptr(type))
		return fail(walk, "what stands before this is a pointer, and no struct; use '->' or '[0]'");
	if (!btf_is_composite(type))
		return fail(walk, "what stands before this is not a struct whose members the kernel describes");
	if (!walk->in_memory)
		return fail(walk, "the members of a struct that is passed in registers cannot be read");
	if (find_member(walk, type, &nearest))
		return true;
	walk->failure = g_strdup_printf("'%s' has no member '%s'%s", btf__name_by_offset(walk->btf, type->name_off),
					name, pl_nearest_hint(&nearest));
	return false;
}

static bool enter_element(struct walk *walk, s32 index)
{
	const struct btf_type *type = resolve(walk->btf, walk->type);

	if (!walk->pointers && btf_is_array(type)) {
		u32 length = btf_array(type)->nelems;

		if (length && (u32)index >= length) {
			walk->failure = g_strdup_printf("the array has %u elements", length);
			return false;
		}
		walk->type = btf_array(type)->type;
	} else if (!follow_pointer(walk)) {
		return false;
	}

	s64 size = walk->pointers ? 8 : btf__resolve_size(walk->btf, walk->type);

	if (size < 0)
		return fail(walk, "the size of an element is unknown");
	walk->bit_offset += 8 * size * index;
	return true;
}

static bool take_step(struct walk *walk, const struct pl_step *step)
{
	if (!walk->type)
		return fail(walk, "the kernel does not describe what this leads to");
	if (step->kind == PL_STEP_INDEX)
		return enter_element(walk, step->index);
	return (step->kind == PL_STEP_DOT || follow_pointer(walk)) && enter_member(walk, step->member);
}

static bool read_value(struct walk *walk)
{
	const struct btf_type *type = resolve(walk->btf, walk->type);
	struct pl_location *location = &walk->location;
	bool is_array = !walk->pointers && btf_is_array(type);

	if (!walk->pointers && btf_is_composite(type))
		return fail(walk, "an argument is a number or a pointer; name a member of this struct");
	if (is_array)
		location->final_addend = walk->bit_offset / 8;
	else
		read_memory(walk);
	pl_kernel_value_narrow(walk->btf, walk->pointers ? 0 : walk->type, location);
	location->is_pointer |= walk->pointers || is_array;
	if (!walk->bit_size)
		return true;
	location->bit_offset = walk->bit_offset & 7;
	location->bit_size = walk->bit_size;
	for (location->size = 1; 8 * location->size < location->bit_offset + location->bit_size;)
		location->size *= 2;
	if (location->size > 8)
		return fail(walk, "this bitfield spans more than eight bytes");
	return true;
}

bool pl_kernel_value_locate(const struct pl_prototype *prototype, const struct pl_parameter *parameter,
			    const struct pl_section_argument *argument, struct pl_location *location, GError **error)
{
	struct walk walk = { .btf = prototype->btf,
			     .is_user = prototype->is_system_call,
			     .type = parameter->type,
			     .pointers = parameter->pointers,
			     .location = parameter->location };
	struct pl_span span = argument->span;

	for (u32 i = 0; i < argument->step_count && !walk.failure; i++)
		if (!take_step(&walk, &argument->steps[i]))
			span = argument->steps[i].span;
	if (!walk.failure && (!argument->step_count || read_value(&walk))) {
		*location = walk.location;
		return true;
	}
	pl_fail_span(error, span, "%s", walk.failure);
	g_free(walk.failure);
	return false;
}
