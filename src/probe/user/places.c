/* Decides which places in a file a user probe gets, and says where its answers are less than exact. */
#include "probe/user/calls.h"
#include "symbols/names.h"

#define PLACE(places, i) (&g_array_index(places, struct pl_place, i))

static GArray *place_at(const struct pl_user_probe *user, u64 address, GError **error)
{
	struct pl_place place;

	if (!pl_place_at(user->binary, address, &place, error))
		return NULL;
	if (!user->env->allow_unsafe && !pl_place_starts_instruction(user->binary, &place)) {
		pl_fail(error, PL_ERROR_SCRIPT,
			"found no instruction that starts at 0x%" PRIx64
			" in %s, and a probe inside one would break every process that runs it\n"
			"take the address from objdump -d; if it is right, add --unsafe",
			address, pl_binary_path(user->binary));
		return NULL;
	}
	return g_array_append_val(g_array_new(false, false, sizeof(place)), place);
}

static GArray *place_in_function(const struct pl_user_probe *user, const struct pl_section *wanted, GError **error)
{
	g_autoptr(GArray) starts = pl_places_of_function(user->binary, wanted->function, wanted->source, error);
	const struct pl_symbol *function = NULL;
	u32 count = 0;

	if (!starts)
		return NULL;
	for (u32 i = 0; i < starts->len; i++) {
		if (PLACE(starts, i)->is_entry) {
			function = PLACE(starts, i)->symbol;
			count++;
		}
	}
	if (count != 1)
		pl_fail(error, PL_ERROR_SCRIPT,
			"an offset needs one function, and %s has %u copies of '%s' that stand alone",
			pl_binary_path(user->binary), count, wanted->function);
	else if (wanted->offset >= function->size)
		pl_fail(error, PL_ERROR_SCRIPT,
			"the offset %" PRIu64 " is past the end of %s, which has %" PRIu64 " bytes", wanted->offset,
			function->name, function->size);
	else
		return place_at(user, function->address + wanted->offset, error);
	return NULL;
}

static GArray *find_places(const struct pl_user_probe *user, const struct pl_section *wanted, GError **error)
{
	if (wanted->has_line)
		return pl_places_of_line(user->binary, wanted->function, wanted->source, wanted->line, error);
	if (!wanted->function)
		return place_at(user, wanted->offset, error);
	if (wanted->offset)
		return place_in_function(user, wanted, error);
	return pl_places_of_function(user->binary, wanted->function, wanted->source, error);
}

static const char *obstacle_by_kind(const struct pl_user_probe *user, const struct pl_section *wanted,
				    const struct pl_place *place)
{
	if (place->is_entry && place->symbol->is_indirect)
		return "it is an IFUNC, which only chooses among versions when the file is loaded; probe those, which the file's debug package names";
	if (place->is_entry && !place->symbol->size && !pl_binary_has_code_at(user->binary, place->address))
		return "it only marks the end of the code";
	if (user->is_return && !place->is_entry)
		return place->is_inlined ? "an inlined copy has no return instruction"
					 : "a return probe needs a function's start";
	if (user->is_return && strcmp(place->symbol->name, "_start") == 0)
		return "it is not called, and never returns";
	if (place->is_inlined && !wanted->has_line && !wanted->offset && user->probe->reads_context)
		return "the program reads the registers itself, and an inlined copy has its arguments elsewhere";
	return NULL;
}

/* NULL when the place can be probed. */
static char *obstacle(const struct pl_user_probe *user, const struct pl_section *wanted, const struct pl_place *place)
{
	return g_strdup(obstacle_by_kind(user, wanted, place)) ?: pl_user_call_obstacle(user, place);
}

static bool drop_unusable(const struct pl_user_probe *user, const struct pl_section *wanted, GArray *places,
			  GError **error)
{
	for (u32 i = places->len; i-- > 0;) {
		const struct pl_place *place = PLACE(places, i);
		bool is_unwanted = !wanted->inlines && place->has_scope && place->scope.addr != place->host.addr;
		g_autofree char *why = is_unwanted ? g_strdup("it is inlined, and the section says inlines=no")
						   : obstacle(user, wanted, place);

		if (!why)
			continue;
		/* An old version of an IFUNC's name may be a plain function, which nothing calls any more. */
		if (places->len == 1 || (place->is_entry && !user->is_glob))
			return pl_fail(error, PL_ERROR_SCRIPT, "cannot probe %s in %s: %s", pl_place_function(place),
				       pl_binary_path(user->binary), why);
		if (place->is_entry)
			pl_note(user->env->notes, "cannot probe %s in %s: %.*s", pl_user_holder(user, place),
				pl_binary_path(user->binary), (int)strcspn(why, "\n"), why);
		else if (!is_unwanted)
			pl_note(user->env->notes, "some calls of %s in %s are not seen: %s",
				user->is_glob ? wanted->function : pl_place_function(place),
				pl_binary_path(user->binary), why);
		g_array_remove_index(places, i);
	}
	return true;
}

static void note_doubts(const struct pl_user_probe *user, const struct pl_place *place)
{
	const char *path = pl_binary_path(user->binary);

	if (place->is_scattered)
		pl_note(user->env->notes,
			"the debug information of %s does not say where some inlined copies are entered, so their counts may be off",
			path);
	if (!place->is_entry)
		return;
	/* Named variables come from DWARF, which knows where a clone has them. */
	if (place->is_clone && !((user->probe->capture || user->probe->variables) && place->has_scope))
		pl_note(user->env->notes, "probing %s in %s, a clone whose arguments may have moved",
			pl_user_holder(user, place), path);
	/* What a library exports can be replaced by another, so it is not inlined. */
	if (!place->has_scope && (place->symbol->binding == STB_LOCAL || !strstr(path, ".so")))
		pl_note(user->env->notes, "%s has no debug information%s, so calls that were inlined are not seen",
			path, pl_binary_dwarf(user->binary) ? " for some of the functions" : "");
}

GArray *pl_user_places(struct pl_user_probe *user, const struct pl_section *wanted, GError **error)
{
	g_autoptr(GArray) places = find_places(user, wanted, error);

	user->is_glob = wanted->function && pl_name_is_glob(wanted->function);
	if (!places || !drop_unusable(user, wanted, places, error))
		return NULL;
	if (places->len > PL_USER_MAX_PLACES) {
		pl_fail(error, PL_ERROR_SCRIPT, "that is %u places in %s, and a probe has at most %d; narrow it",
			places->len, pl_binary_path(user->binary), PL_USER_MAX_PLACES);
		return NULL;
	}
	for (u32 i = 0; i < places->len; i++)
		note_doubts(user, PLACE(places, i));
	return g_steal_pointer(&places);
}
