#include "probe/user/capture.h"

#include "probe/user/calls.h"
#include "probe/user/targets.h"
#include "symbols/traits.h"

#define PLACE(places, i) (&g_array_index(places, struct pl_place, i))

struct addition {
	const char *name;
	const struct pl_captured_place *captured;
};

struct pl_site *pl_user_capture_site(const struct pl_user_probe *user, const char *kind, const char *name)
{
	struct pl_site *site = pl_user_site_for(user, kind, name, NULL, 0);

	/* So that it can read a page that the program has not touched yet. */
	site->attr.flags = BPF_F_SLEEPABLE;
	return site;
}

/* Go switches stacks too, but each of its stacks has a tree of its own. */
static u32 place_flags(const struct pl_user_probe *user, bool in_go)
{
	const struct pl_program_files *files = pl_user_target_files(user->env);
	bool switches_stacks = !in_go && !files->missing && files->traits & PL_TRAIT_SWITCHES_STACKS;

	return user->tail_flags | (switches_stacks ? PL_PLACE_SWITCHES_STACKS : 0);
}

static struct pl_site *site_for(const struct pl_user_probe *user, const struct pl_place *place, void *data,
				GError **error)
{
	const struct addition *addition = data;
	struct pl_site *site = pl_user_capture_site(user, user->probe->kind, addition->name);
	bool in_go = site->call.in_go && place->symbol && strchr(place->symbol->name, '.');
	struct pl_plan_source source = {
		.variables = addition->captured->variables,
		.entry_sp = pl_user_entry_sp(user, place),
		.in_go = in_go,
		.place_flags = user->probe->capture->role == PL_ROLE_CALL ? place_flags(user, in_go) : 0,
	};

	pl_site_add_plan(site, addition->captured, &source);
	return site;
}

static char *key_of(const struct pl_user_probe *user, const struct pl_place *place)
{
	return g_strdup_printf("%p %" PRIx64, (void *)user->binary, place->address);
}

static void keep_claimed(const struct pl_user_probe *user, GArray *places)
{
	const struct pl_capture_request *request = user->probe->capture;

	for (guint i = places->len; i-- > 0;) {
		g_autofree char *key = key_of(user, PLACE(places, i));

		if ((request->returns && !PLACE(places, i)->is_entry) || !pl_capture_claim(user->env, request, key))
			g_array_remove_index(places, i);
	}
}

static void note_missing_types(const struct pl_user_probe *user, const struct pl_place *place)
{
	if (pl_place_has_types(place))
		return;
	pl_note(user->env->notes,
		"%s has no debug information%s, so the fields are registers: arg0 and on, and result\n"
		"for names and types, build it with -g, or install its debug package",
		pl_binary_path(user->binary), pl_binary_dwarf(user->binary) ? " for some of the functions" : "");
}

static struct pl_captured_place describe(const struct pl_user_probe *user, struct pl_place *place)
{
	struct pl_source_types *types = pl_user_types(user);
	g_autofree char *function = pl_place_name(place);

	if (user->probe->capture->only_counts)
		return (struct pl_captured_place){ .function = g_steal_pointer(&function),
						   .variables = pl_variables_new() };
	note_missing_types(user, place);
	return (struct pl_captured_place){
		.function = place->line ? g_strdup_printf("%s_L%u", function, place->line) : g_steal_pointer(&function),
		.variables = user->is_return ? pl_result_at(types, user->binary, place)
					     : pl_variables_at(types, user->binary, place),
	};
}

bool pl_user_capture(struct pl_user_probe *user, GArray *places, const char *name, GError **error)
{
	struct pl_capture_request *request = user->probe->capture;
	g_autoptr(GArray) captured = pl_captured_places_new();

	if (request->role == PL_ROLE_RETURN && user->env->roots_only && pl_binary_is_go(user->binary))
		return pl_fail(error, PL_ERROR_USAGE,
			       "--calls must see all threads of a Go program, because a call can return on any\n"
			       "trace the process with -p, and without --no-inherit");
	keep_claimed(user, places);
	for (guint i = 0; i < places->len; i++) {
		const struct pl_captured_place place = describe(user, PLACE(places, i));

		g_array_append_val(captured, place);
		g_hash_table_add(request->places, key_of(user, PLACE(places, i)));
	}
	pl_capture_places(user->env, request, captured);
	for (guint i = 0; i < places->len; i++) {
		struct addition addition = { name, &g_array_index(captured, struct pl_captured_place, i) };

		user->plan_number = addition.captured->number;
		if (!pl_user_add_place(user, PLACE(places, i), site_for, &addition, error))
			return false;
	}
	return true;
}
