#include "probe/user/moves.h"

#include "bpf/uprobe_link.h"
#include "probe/capture.h"
#include "probe/user/variables.h"
#include "symbols/head.h"

#include "runtime/shared.h"

#define ALL_REGISTERS UINT64_MAX
#define USE(uses, i) (&g_array_index(uses, struct pl_user_site_use, i))
#define PROBE(data, i) (&g_array_index((data)->probes, struct pl_uprobe, i))

static u64 registers_of_location(const struct pl_location *location)
{
	return (location->base == PL_NO_REGISTER ? 0 : pl_register_bit(location->base)) |
	       (location->index == PL_NO_REGISTER ? 0 : pl_register_bit(location->index));
}

static u64 registers_of_fetch(const struct pl_site *site)
{
	const struct pl_user_site *data = site->data;
	u64 registers = 0;

	for (u32 i = 0; i < data->count; i++)
		if (site->probe->used_arguments >> i & 1)
			registers |= registers_of_location(&data->locations[i]);
	for (guint i = 0; data->parts && i < data->parts->len; i++)
		registers |= registers_of_location(&g_array_index(data->parts, struct pl_variable_part, i).location);
	return registers;
}

static bool is_at_entry(const struct pl_site *site, u64 cookie)
{
	if (site->call.role != PL_CALL_ROLE_ENTRY && site->call.role != PL_CALL_ROLE_FOLLOWER)
		return false;
	if (cookie & (PL_COOKIE_EDGE | PL_COOKIE_NOT_TAKEN))
		return false;
	return PL_COOKIE_DISTANCE(cookie) == 0 || cookie & PL_COOKIE_SHARED_ENTRY;
}

/* The registers that must be as they are at the place of @cookie. With all of them, it is bound to that place. */
static u64 registers_needed(const struct pl_user_site_use *use, u64 cookie)
{
	const struct pl_site *site = use->site;
	u64 sp = pl_register_bit(pl_machine.registers[pl_machine.sp].offset);

	if (!is_at_entry(site, cookie) || site->call.in_go)
		return ALL_REGISTERS;
	if (site->call.role == PL_CALL_ROLE_FOLLOWER)
		return sp;
	if (use->sees_place || site->probe->reads_context || !site->probe->kind)
		return ALL_REGISTERS;
	return registers_of_fetch(site) | pl_site_plan_registers(site, PL_COOKIE_FUNCTION(cookie)) |
	       (use->knows_calls || cookie & PL_COOKIE_LOOPS ? sp : 0);
}

/* For each probed offset in @binary, a pointer to the registers that its probes need together. */
static GHashTable *gather_needs(const GArray *uses, const struct pl_binary *binary)
{
	GHashTable *needs = g_hash_table_new_full(NULL, NULL, NULL, g_free);

	for (guint i = 0; i < uses->len; i++) {
		const struct pl_user_site *data = USE(uses, i)->site->data;

		for (guint j = 0; data->binary == binary && j < data->probes->len; j++) {
			void *offset = GSIZE_TO_POINTER(PROBE(data, j)->offset);

			if (!g_hash_table_contains(needs, offset))
				g_hash_table_insert(needs, offset, g_new0(u64, 1));
			*(u64 *)g_hash_table_lookup(needs, offset) |=
				registers_needed(USE(uses, i), PROBE(data, j)->cookie);
		}
	}
	return needs;
}

/* The entry's probes would then no longer run before that one. */
static bool passes_other_probe(GHashTable *needs, u64 offset, const struct pl_head *head)
{
	for (u64 step = 1; step <= head->end - head->entry; step++)
		if (g_hash_table_contains(needs, GSIZE_TO_POINTER(offset + step)))
			return true;
	return false;
}

/* How many bytes the probes move, by their offset. */
static GHashTable *choose_moves(struct pl_binary *binary, GHashTable *needs)
{
	g_autoptr(GArray) heads = g_array_new(false, false, sizeof(struct pl_head));
	GHashTable *moves = g_hash_table_new(NULL, NULL);
	GHashTableIter each;
	void *key, *value;

	for (g_hash_table_iter_init(&each, needs); g_hash_table_iter_next(&each, &key, &value);) {
		u64 offset = GPOINTER_TO_SIZE(key), needed = *(u64 *)value, entry;
		struct pl_head head;

		if (needed == ALL_REGISTERS || !pl_binary_address_of(binary, offset, &entry) ||
		    !pl_head_read(binary, entry, &head))
			continue;
		if (!(head.changed & needed) && !passes_other_probe(needs, offset, &head))
			g_array_append_val(heads, head);
	}
	pl_heads_drop_entered(binary, heads);
	for (guint i = 0; i < heads->len; i++) {
		const struct pl_head *head = &g_array_index(heads, struct pl_head, i);
		u64 offset;

		if (pl_binary_offset_of(binary, head->entry, &offset))
			g_hash_table_insert(moves, GSIZE_TO_POINTER(offset), GSIZE_TO_POINTER(head->end - head->entry));
	}
	return moves;
}

static void move(struct pl_site *site, struct pl_uprobe *probe, u32 bytes)
{
	struct pl_trap *trap = g_hash_table_lookup(site->traps, &probe->cookie);

	g_hash_table_steal(site->traps, &probe->cookie);
	probe->offset += bytes;
	probe->cookie = (probe->cookie & ~(u64)UINT32_MAX) | (u32)(PL_COOKIE_DISTANCE(probe->cookie) - bytes);
	/* Places that have one cookie share a trap. */
	if (!trap)
		return;
	*trap = (struct pl_trap){ probe->cookie, probe->offset, .is_emulated = true, .function = trap->function };
	g_hash_table_replace(site->traps, &trap->cookie, trap);
}

static void move_in_file(const GArray *uses, struct pl_binary *binary)
{
	g_autoptr(GHashTable) needs = gather_needs(uses, binary);
	g_autoptr(GHashTable) moves = choose_moves(binary, needs);

	for (guint i = 0; i < uses->len; i++) {
		const struct pl_user_site *data = USE(uses, i)->site->data;

		for (guint j = 0; data->binary == binary && j < data->probes->len; j++) {
			void *bytes = g_hash_table_lookup(moves, GSIZE_TO_POINTER(PROBE(data, j)->offset));

			if (bytes)
				move(USE(uses, i)->site, PROBE(data, j), GPOINTER_TO_UINT(bytes));
		}
	}
}

void pl_user_move_entries(const GArray *uses)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < uses->len; i++) {
		const struct pl_user_site *data = USE(uses, i)->site->data;

		if (g_hash_table_add(seen, data->binary))
			move_in_file(uses, data->binary);
	}
}
