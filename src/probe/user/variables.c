#include "probe/user/variables.h"

#include "object/program_members.h"
#include "probe/args/fetch.h"
#include "values/signature.h"

#define PART(parts, i) (&g_array_index(parts, struct pl_variable_part, i))

static const char *const obstacles[] = {
	[PL_OPTIMISED_OUT] = "is optimised out",
	[PL_IN_FLOAT_REGISTER] = "is in a floating-point register, which BPF cannot read",
	[PL_BEYOND_REACH] = "is kept in a form that a probe cannot read",
};

/* Padding may be missing, and so may what a view has beside its data and its length. */
static enum pl_whereabouts whereabouts_of(const struct pl_variable *variable, const struct pl_source_type *type,
					  u64 offset)
{
	const struct pl_view *view = &type->view;
	enum pl_whereabouts found = PL_KNOWN_PLACE;

	if (view->kind != PL_VIEW_NONE) {
		found = pl_variable_whereabouts(variable, offset + view->data_offset, sizeof(u64));
		if (found == PL_KNOWN_PLACE && view->kind != PL_VIEW_POINTER)
			found = pl_variable_whereabouts(variable, offset + view->count_offset, sizeof(u64));
		return found;
	}
	if (type->kind != PL_SOURCE_STRUCT)
		return pl_variable_whereabouts(variable, offset, type->size);
	for (u64 i = 0; found == PL_KNOWN_PLACE && i < type->count; i++) {
		const struct pl_source_member *member = &type->members[i];
		u64 start = offset + member->bit_offset / 8;

		found = member->bit_size ? pl_variable_whereabouts(variable, start, 1)
					 : whereabouts_of(variable, member->type, start);
	}
	return found;
}

/* The stack takes only aligned stores, so a piece is cut into such parts. */
static bool add_piece(GArray *parts, const struct pl_piece *piece, u32 start, u32 room)
{
	u32 end = MIN(piece->offset + piece->size, room);

	for (u32 at = piece->offset, size; at < end; at += size) {
		for (size = sizeof(u64); at % size || at + size > end;)
			size /= 2;

		struct pl_variable_part part = { piece->storage.location, start + at, size };
		u32 skipped = at - piece->offset;

		if (piece->storage.in_memory) {
			if (!pl_location_add_read(&part.location, skipped))
				return false;
			pl_location_set_size(&part.location, size, false);
		} else if (skipped) {
			if (part.location.bit_size != 64)
				return false;
			part.location.bit_offset = 8 * skipped;
			part.location.bit_size = 8 * size;
		}
		g_array_append_val(parts, part);
	}
	return true;
}

/* Of those @members, or of the whole variable if there are none. */
static enum pl_whereabouts whereabouts_of_members(const struct pl_variable *variable, char **members)
{
	enum pl_whereabouts found = *members ? PL_KNOWN_PLACE : whereabouts_of(variable, variable->type, 0);

	for (struct pl_source_member member; *members && found == PL_KNOWN_PLACE; members++) {
		if (!pl_source_find_member(variable->type, *members, &member) || member.bit_size)
			return whereabouts_of(variable, variable->type, 0);
		found = whereabouts_of(variable, member.type, member.bit_offset / 8);
	}
	return found;
}

static enum pl_whereabouts add_variable(GArray *parts, const struct pl_variable *variable, char **members, u32 word)
{
	enum pl_whereabouts whereabouts = whereabouts_of_members(variable, members);
	const struct pl_piece *pieces = (const void *)variable->pieces->data;
	u32 start = word * sizeof(u64);

	if (whereabouts != PL_KNOWN_PLACE)
		return whereabouts;
	if (pl_variable_is_given_by_address(variable->type)) {
		if (!pl_variable_is_in_memory(variable))
			return PL_BEYOND_REACH;
		g_array_append_vals(parts, &(struct pl_variable_part){ pieces->storage.location, start, sizeof(u64) },
				    1);
		return PL_KNOWN_PLACE;
	}
	for (guint i = 0; i < variable->pieces->len; i++)
		if (pieces[i].whereabouts == PL_KNOWN_PLACE &&
		    !add_piece(parts, &pieces[i], start, pl_variable_words(variable->type) * sizeof(u64)))
			return PL_BEYOND_REACH;
	return PL_KNOWN_PLACE;
}

/* @entry is NAME:WORD:SIGNATURE, and perhaps members. */
static bool add_named(struct pl_variable_fetch *fetch, const struct pl_probe *probe, const GArray *variables,
		      const char *entry, GError **error)
{
	g_auto(GStrv) fields = g_strsplit(entry, ":", 0);
	guint64 word;

	if (g_strv_length(fields) < 3 ||
	    !g_ascii_string_to_unsigned(fields[1], 10, 0, PL_USER_MAX_ARGUMENTS, &word, NULL))
		return pl_fail(error, PL_ERROR_SCRIPT, "the object is damaged");

	const struct pl_variable *variable = pl_variables_find_in_c(variables, fields[0]);

	if (!variable)
		return pl_fail(error, PL_ERROR_SCRIPT, "there is no '%s'", fields[0]);
	if (!pl_signature_matches(variable->type, fields[2]) ||
	    word + pl_variable_words(variable->type) > probe->argument_count)
		return pl_fail(error, PL_ERROR_SCRIPT, "'%s' has another type or layout", fields[0]);

	enum pl_whereabouts whereabouts = add_variable(fetch->parts, variable, fields + 3, word);

	fetch->first_word = MIN(fetch->first_word, word);
	if (whereabouts != PL_KNOWN_PLACE && !fetch->obstacle)
		fetch->obstacle = g_strdup_printf("'%s' %s", fields[0], obstacles[whereabouts]);
	return true;
}

static bool add_all(struct pl_variable_fetch *fetch, const struct pl_user_probe *user, struct pl_place *place,
		    GError **error)
{
	struct pl_source_types *types = pl_user_types(user);
	const struct pl_probe *probe = user->probe;
	g_auto(GStrv) entries = g_strsplit(probe->variables, ";", 0);
	g_autoptr(GArray) variables = user->is_return ? pl_result_at(types, user->binary, place)
						      : pl_variables_at(types, user->binary, place);

	if (!pl_place_has_types(place))
		return pl_fail(error, PL_ERROR_SCRIPT, "there is no debug information");
	for (char **entry = entries; *entry && **entry; entry++)
		if (!add_named(fetch, probe, variables, *entry, error))
			return false;
	return pl_program_members_settle(probe->script, probe->function, types, variables, error);
}

bool pl_variable_fetch_init(struct pl_variable_fetch *fetch, const struct pl_user_probe *user, struct pl_place *place,
			    GError **error)
{
	g_autoptr(GError) why = NULL;

	*fetch = (struct pl_variable_fetch){ .first_word = user->probe->argument_count };
	if (!user->probe->variables)
		return true;
	fetch->parts = g_array_new(false, false, sizeof(struct pl_variable_part));
	if (!add_all(fetch, user, place, &why))
		return pl_fail(
			error, PL_ERROR_SCRIPT, "%s does not fit %s in %s: %s\nbuild the script again for this program",
			user->probe->script_path, pl_place_function(place), pl_binary_path(user->binary), why->message);
	if (place->late_address && fetch->first_word)
		return pl_fail(
			error, PL_ERROR_SCRIPT,
			"%s has its variables only after its prologue, where its registers are gone; use only args->NAME",
			pl_place_function(place));
	if (fetch->obstacle) {
		g_array_set_size(fetch->parts, 0);
		g_array_append_vals(fetch->parts, &(struct pl_variable_part){ pl_location_unreadable(), 0, 1 }, 1);
	}
	return true;
}

void pl_variable_fetch_clear(struct pl_variable_fetch *fetch)
{
	g_clear_pointer(&fetch->parts, g_array_unref);
	g_free(fetch->obstacle);
}

bool pl_variable_parts_equal(const GArray *left, const GArray *right)
{
	if (!left || !right || left->len != right->len)
		return left == right;
	for (guint i = 0; i < left->len; i++)
		if (PART(left, i)->offset != PART(right, i)->offset || PART(left, i)->size != PART(right, i)->size ||
		    !pl_location_equal(&PART(left, i)->location, &PART(right, i)->location))
			return false;
	return true;
}

void pl_fetch_variable_parts(const struct pl_site *site, struct pl_asm *code, const struct pl_fetch_context *context,
			     const GArray *parts, s16 slot)
{
	s16 spare = pl_asm_alloc(code, sizeof(u64));

	/* Parts leave out padding. */
	for (u32 i = 0; i < site->probe->argument_count; i++)
		pl_asm_store_imm(code, sizeof(u64), PL_FP, (s16)(slot + sizeof(u64) * i), 0);
	for (guint i = 0; i < parts->len; i++) {
		const struct pl_variable_part *part = PART(parts, i);

		if (part->location.read_count && !*context->unreadable)
			*context->unreadable = pl_asm_label(code);
		pl_fetch_location(code, BPF_REG_6, &part->location, spare, *context->unreadable);
		pl_asm_load(code, sizeof(u64), BPF_REG_1, PL_FP, spare);
		pl_asm_store(code, part->size, PL_FP, (s16)(slot + part->offset), BPF_REG_1);
	}
}
