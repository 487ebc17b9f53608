#include "probe/args/tracepoint_fields.h"

#include <bpf/btf.h>

#include "base/nearest.h"
#include "model/catalog.h"
#include "object/script.h"

#define RECORD BPF_REG_6
#define FILLED BPF_REG_8
#define MAX_LOADED_ARRAY 64

struct move {
	struct pl_member from, to;
	bool is_used;
};

static bool is_located(const struct pl_type *type)
{
	return type->kind == PL_TYPE_STRING || type->kind == PL_TYPE_SEQUENCE;
}

static bool is_array(const struct pl_type *type)
{
	return type->kind == PL_TYPE_CHARS || type->kind == PL_TYPE_ARRAY;
}

/* Kernels turn arrays into located strings and back, and widen integers. */
static bool can_move(const struct pl_type *from, const struct pl_type *to)
{
	if (to->hint == PL_HINT_POINTER && !is_array(to) && (is_located(from) || is_array(from)))
		return true;
	if (to->kind == PL_TYPE_CHARS && from->kind == PL_TYPE_STRING)
		return true;
	if (is_array(to))
		return is_array(from) && from->size == to->size;
	return pl_type_is_integer(from) && pl_type_is_integer(to) && from->size <= to->size && to->size <= 8;
}

static void load_address(struct pl_asm *code, u8 reg, const struct pl_member *field)
{
	s32 offset = (s32)field->bit_offset / 8;

	pl_asm_mov(code, reg, RECORD);
	if (is_located(field->type)) {
		pl_asm_load(code, 2, BPF_REG_0, RECORD, (s16)offset);
		pl_asm_alu(code, BPF_ADD, reg, BPF_REG_0);
		offset = field->type->is_relative ? offset + 4 : 0;
	}
	pl_asm_address(code, reg, reg, offset);
}

/* Loads from the context have to be aligned. */
static void load_bytes(struct pl_asm *code, u32 from, u32 to, u32 size)
{
	for (u32 done = 0, step; done < size; done += step) {
		for (step = 8; (from + done) % step || step > size - done;)
			step /= 2;
		pl_asm_load(code, step, BPF_REG_0, RECORD, (s16)(from + done));
		pl_asm_store(code, step, FILLED, (s16)(to + done), BPF_REG_0);
	}
}

static void add_move(struct pl_asm *code, const struct move *move)
{
	const struct pl_type *from = move->from.type, *to = move->to.type;
	u32 source = move->from.bit_offset / 8, place = move->to.bit_offset / 8;

	if (pl_type_is_integer(from)) {
		load_bytes(code, source, place, from->size);
		if (from->size == to->size)
			return;
		pl_asm_load(code, from->size, BPF_REG_0, FILLED, (s16)place);
		pl_asm_extend(code, BPF_REG_0, from->size * 8, from->is_signed);
		pl_asm_store(code, to->size, FILLED, (s16)place, BPF_REG_0);
	} else if (!is_array(to)) {
		load_address(code, BPF_REG_1, &move->from);
		pl_asm_store(code, 8, FILLED, (s16)place, BPF_REG_1);
	} else if (is_array(from) && to->size <= MAX_LOADED_ARRAY) {
		load_bytes(code, source, place, to->size);
	} else {
		/* No earlier hit's text may stay behind a shorter string. */
		for (u32 i = 0; !is_array(from) && i < to->size; i++)
			pl_asm_store_imm(code, 1, FILLED, (s16)(place + i), 0);
		load_address(code, BPF_REG_3, &move->from);
		pl_asm_address(code, BPF_REG_1, FILLED, (s32)place);
		pl_asm_set(code, BPF_REG_2, to->size);
		pl_asm_helper(code, is_array(from) ? BPF_FUNC_probe_read_kernel : BPF_FUNC_probe_read_kernel_str);
	}
}

static void fetch(const struct pl_site *site, struct pl_asm *code, const struct pl_fetch_context *context)
{
	const GArray *moves = site->data;

	for (guint i = 0; i < moves->len; i++)
		add_move(code, &g_array_index(moves, struct move, i));
	pl_asm_mov(code, BPF_REG_1, RECORD);
	pl_asm_mov(code, BPF_REG_2, site->scratch_size ? FILLED : RECORD);
}

static bool fail_field(const struct pl_site *site, const struct pl_type *running, const struct pl_member *wanted,
		       GError **error)
{
	g_auto(pl_nearest) nearest = { .wanted = wanted->name };
	struct pl_member found;

	if (pl_type_find(running, wanted->name, &found))
		return pl_fail(
			error, PL_ERROR_SCRIPT,
			"%s: the field '%s' of %s is a %s in this kernel, and was a %s; build the script again here",
			site->probe->script_path, wanted->name, site->name, found.type->name, wanted->type->name);
	for (u32 i = 0; i < running->count; i++)
		pl_nearest_offer(&nearest, running->members[i].name);
	return pl_fail(error, PL_ERROR_SCRIPT, "%s: %s has no field '%s' in this kernel%s", site->probe->script_path,
		       site->name, wanted->name, pl_nearest_hint(&nearest));
}

static char *tag_of(const struct pl_probe *probe, const char *system, const char *name)
{
	g_autofree char *own = g_strconcat(PL_TRACEPOINT_STRUCT_PREFIX, probe->function, NULL);

	if (probe->btf && btf__find_by_name_kind(probe->btf, own, BTF_KIND_STRUCT) > 0)
		return g_steal_pointer(&own);
	return g_strconcat(PL_TRACEPOINT_STRUCT_PREFIX, system, "__", name, NULL);
}

bool pl_tracepoint_fields_bind(struct pl_site *site, struct pl_types *types, const char *system, const char *name,
			       const char *format, GError **error)
{
	const struct pl_script *script = site->probe->script;
	g_autofree char *tag = tag_of(site->probe, system, name);
	int id = script->btf ? btf__find_by_name_kind(script->btf, tag, BTF_KIND_STRUCT) : -1;
	GArray *moves = site->data = g_array_new(false, false, sizeof(struct move));

	site->free_data = (GDestroyNotify)g_array_unref;
	site->fetch = fetch;
	/* Clang leaves out the type of a struct that nothing reads. */
	if (id < 0)
		return true;

	const struct pl_type *compiled = pl_type_from_btf(types, script->btf, id, error);
	const struct pl_type *running = compiled ? pl_type_from_format(types, format, NULL, error) : NULL;

	if (!running)
		return false;
	site->scratch_size = compiled->size;
	for (u32 i = 0; i < compiled->count; i++) {
		struct move move = { .to = compiled->members[i] };
		g_autofree char *field = g_strconcat(tag, ".", move.to.name, NULL);

		move.is_used = g_hash_table_contains(script->used_fields, field);
		if (pl_type_find(running, move.to.name, &move.from) && can_move(move.from.type, move.to.type))
			g_array_append_val(moves, move);
		else if (move.is_used)
			return fail_field(site, running, &move.to, error);
	}
	return true;
}

bool pl_tracepoint_fields_use(const struct pl_site *site, bool (*matches)(const char *field))
{
	const GArray *moves = site->data;

	for (guint i = 0; i < moves->len; i++) {
		const struct move *move = &g_array_index(moves, struct move, i);

		if (move->is_used && matches(move->from.name))
			return true;
	}
	return false;
}
