/* perf's sections for user code: "exec=FILE;NAME=PLACE ARGUMENTS". */
#include "probe/hit_names.h"
#include "probe/user/calls.h"

struct request {
	const struct pl_section *section;
	const GArray *places; /* in the file at hand */
	GHashTable *ordinals; /* a function's name to its number: the copies of one function share an event */
};

static bool claims(const struct pl_probe *probe)
{
	g_autoptr(pl_section) section = !probe->kind && pl_section_is_perf_style(probe->section)
						? pl_section_parse(probe->section, NULL, NULL)
						: NULL;

	return section && section->kind == PL_SECTION_PROBE && section->exec;
}

static void fetch(const struct pl_site *site, struct pl_asm *code, const struct pl_fetch_context *context)
{
	const struct pl_user_site *data = site->data;

	pl_prologue_fetch(&data->prologue, code, context->hit_offset, BPF_REG_6);
}

static bool make_prologue(const struct pl_user_probe *user, const struct pl_section *section,
			  const struct pl_place *place, struct pl_prologue *prologue, GError **error)
{
	*prologue = (struct pl_prologue){ .ip = pl_location_of_register(pl_machine.ip) };
	if (user->role == PL_CALL_ROLE_RETURN && !user->probe->reads_context)
		prologue->ip = pl_location_of_return_address();
	return pl_prologue_add_from_dwarf(prologue, user->env, section, user->binary, place, false, error);
}

/* A copy that lacks an argument is still probed, with err set, if another copy of the function has it. */
static bool make_prologue_of_copy(const struct pl_user_probe *user, const struct pl_section *section,
				  const GArray *places, const struct pl_place *place, struct pl_prologue *prologue,
				  GError **error)
{
	g_autoptr(GError) failure = NULL;

	if (make_prologue(user, section, place, prologue, &failure))
		return true;
	for (u32 i = 0; i < places->len; i++) {
		const struct pl_place *other = &g_array_index(places, struct pl_place, i);

		if (strcmp(pl_place_function(other), pl_place_function(place)) == 0 &&
		    make_prologue(user, section, other, prologue, NULL)) {
			pl_note(user->env->notes, "err is set for the copy in %s: %s", pl_user_holder(user, place),
				failure->message);
			prologue->is_unreadable = true;
			return true;
		}
	}
	g_propagate_error(error, g_steal_pointer(&failure));
	return false;
}

static u32 ordinal_of(const struct request *request, const char *function)
{
	if (!g_hash_table_contains(request->ordinals, function))
		g_hash_table_insert(request->ordinals, (void *)function,
				    GUINT_TO_POINTER(g_hash_table_size(request->ordinals)));
	return GPOINTER_TO_UINT(g_hash_table_lookup(request->ordinals, function));
}

static struct pl_site *add_site(const struct pl_user_probe *user, const struct pl_place *place, void *request_data,
				GError **error)
{
	const struct request *request = request_data;
	const struct pl_section *section = request->section;
	g_autofree char *name = g_strndup(section->text + section->place_span.offset, section->place_span.length);
	struct pl_site *site = pl_user_site_add(user, "uprobe", name);
	struct pl_user_site *data = site->data;

	if (!make_prologue_of_copy(user, section, request->places, place, &data->prologue, error))
		return NULL;
	data->ordinal = ordinal_of(request, pl_place_function(place));
	data->fetch = fetch;
	return site;
}

static bool resolve_in_file(struct pl_user_probe *user, void *request_data, GError **error)
{
	struct request *request = request_data;
	g_autoptr(GArray) places = pl_user_places(user, request->section, error);

	if (!places)
		return false;
	request->places = places;
	for (u32 i = 0; i < places->len; i++)
		if (!pl_user_add_place(user, &g_array_index(places, struct pl_place, i), add_site, request, error))
			return false;
	return true;
}

static bool resolve(struct pl_probe_env *env, struct pl_probe *probe, GError **error)
{
	g_autoptr(pl_section) section = pl_section_parse(probe->section, env->notes, error);

	if (!section)
		return false;

	g_autoptr(GHashTable) ordinals = g_hash_table_new(g_str_hash, g_str_equal);
	struct pl_user_probe user = { .env = env, .probe = probe, .is_return = section->is_return };
	struct request request = { .section = section, .ordinals = ordinals };
	u32 first;

	if (!pl_user_resolve(&user, section->exec, resolve_in_file, &request, error) ||
	    !pl_hit_names_take(env, section, g_hash_table_size(ordinals), &first, error))
		return false;
	for (u32 i = 0; i < probe->sites->len; i++) {
		struct pl_site *site = probe->sites->pdata[i];
		const struct pl_user_site *data = site->data;

		if (site->call.role != PL_CALL_ROLE_FOLLOWER)
			pl_prologue_describe(&data->prologue, env, section, first + data->ordinal, site);
	}
	return true;
}

const struct pl_probe_ops pl_probe_exec = { .claims = claims, .resolve = resolve };
