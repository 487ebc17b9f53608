/* UPROBE, URETPROBE, and libbpf's sections "uprobe/FILE:FUNCTION[+OFFSET]" and "uretprobe/FILE:FUNCTION". */
#include "probe/user/calls.h"
#include "object/object.h"
#include "object/script.h"
#include "probe/lists.h"
#include "probe/user/variables.h"
#include "spec/user_target.h"
#include "symbols/variables.h"
#include "probe/user/capture.h"

#include "runtime/shared.h"
#include "probe/user/session.h"

static const struct form {
	const char *section;
	bool is_return;
	u32 load_flags;
	bool is_session;
} forms[] = {
	{ "uprobe", false, 0, false },
	{ "uretprobe", true, 0, false },
	{ "uprobe.s", false, BPF_F_SLEEPABLE, false },
	{ "uretprobe.s", true, BPF_F_SLEEPABLE, false },
	{ "uprobe.multi", false, 0, false },
	{ "uretprobe.multi", true, 0, false },
	{ "uprobe.multi.s", false, BPF_F_SLEEPABLE, false },
	{ "uretprobe.multi.s", true, BPF_F_SLEEPABLE, false },
	{ "uprobe.session", false, 0, true },
	{ "uprobe.session.s", false, BPF_F_SLEEPABLE, true },
};

struct request {
	const struct form *form;
	const char *name;
	struct pl_section place;
	const struct pl_variable_fetch *variables; /* of the place that is being added */
};

static const struct form *form_of(const struct pl_probe *probe)
{
	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
		if (pl_probe_is(probe, forms[i].section) || pl_probe_section_target(probe, forms[i].section))
			return &forms[i];
	return NULL;
}

static bool claims(const struct pl_probe *probe)
{
	return form_of(probe);
}

static bool locate_go_argument(u32 index, struct pl_location *location, GError **error)
{
	if (index >= pl_machine.go_argument_count)
		return pl_fail(error, PL_ERROR_SCRIPT, "Go passes only %u arguments in registers",
			       pl_machine.go_argument_count);
	*location = pl_location_of_register(pl_machine.go_arguments[index]);
	return true;
}

/* Where no calling convention holds. */
static bool locate_parameter(const struct pl_user_probe *user, const struct pl_place *place, u32 index,
			     struct pl_location *location, GError **error)
{
	g_autoptr(GPtrArray) names = pl_variable_names(user->binary, place, false, error);

	if (!names)
		return false;
	if (index >= names->len)
		return pl_fail(error, PL_ERROR_SCRIPT, "%s has %u integer or pointer parameters",
			       pl_place_function(place), names->len);
	return pl_variable_locate(user->binary, place, names->pdata[index], NULL, 0, location, error);
}

static bool locate_argument(const struct pl_user_probe *user, const struct pl_place *place, u32 index,
			    struct pl_location *location, GError **error)
{
	g_autoptr(GError) failure = NULL;

	if (user->is_return) {
		*location = pl_location_of_register(pl_machine.result);
	} else if (place->is_entry && pl_binary_is_go(user->binary) && strchr(place->symbol->name, '.')) {
		return locate_go_argument(index, location, error);
	} else if (place->is_entry && !(place->is_clone && place->has_scope)) {
		*location = pl_location_of_argument(index);
	} else if (!place->has_scope) {
		return locate_parameter(user, place, index, location, error);
	} else if (!locate_parameter(user, place, index, location, &failure)) {
		if (user->probe->used_arguments >> index & 1)
			pl_note(user->env->notes,
				"argument %u cannot be read in the copy in %s, whose hits count as lost: %s", index + 1,
				pl_user_holder(user, place), failure->message);
		*location = pl_location_unreadable();
	}
	return true;
}

/* A cookie has only a part of the address. Returns false if that part stands for another function in this site. */
static bool add_function_name(struct pl_site *site, const struct pl_place *place, const char *name)
{
	void *key = GUINT_TO_POINTER(place->address & PL_COOKIE_FUNCTION_MASK);

	if (!site->function_names)
		site->function_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	if (!g_hash_table_contains(site->function_names, key))
		g_hash_table_insert(site->function_names, key, g_strdup(name));
	return !strcmp(g_hash_table_lookup(site->function_names, key), name);
}

/* Sleeping lets it read a page that the program has not touched yet, such as one with a string constant. */
static bool should_sleep(const struct pl_probe *probe)
{
	static const u32 barred[] = { BPF_FUNC_tail_call,     BPF_FUNC_get_stackid,  BPF_FUNC_perf_event_output,
				      BPF_FUNC_map_push_elem, BPF_FUNC_map_pop_elem, BPF_FUNC_map_peek_elem };

	/* The kernel keeps those helpers' maps from a program that sleeps. */
	for (size_t i = 0; probe->variables && i < G_N_ELEMENTS(barred); i++)
		if (pl_object_calls_helper(probe->script->object, barred[i]))
			return false;
	return probe->variables;
}

static struct pl_site *site_for(const struct pl_user_probe *user, const struct pl_place *place, void *data,
				GError **error)
{
	const struct request *request = data;
	struct pl_location locations[PL_USER_MAX_ARGUMENTS];
	u32 count = request->variables->first_word;

	for (u32 i = 0; i < count; i++)
		if (!locate_argument(user, place, i, &locations[i], error))
			return NULL;

	const char *kind = user->is_return ? "uretprobe" : "uprobe";
	struct pl_user_fetch fetch = {
		.locations = locations,
		.count = count,
		.parts = request->variables->parts,
		.is_late = place->late_address,
		.entry_sp = pl_user_entry_sp(user, place),
	};
	struct pl_site *site = pl_user_site_with(user, kind, request->name, &fetch);

	if (user->is_glob && user->probe->asks_name) {
		const char *name = place->is_entry ? pl_user_holder(user, place) : pl_place_function(place);

		/* current_probe() then gives the name of the site. */
		if (!add_function_name(site, place, name))
			site = pl_user_site_with(user, kind, name, &fetch);
	}
	site->attr.flags = should_sleep(user->probe) ? BPF_F_SLEEPABLE : request->form->load_flags;
	return site;
}

/* A place where a variable cannot be read is still probed, so that its hits are counted. */
static bool add_places(struct pl_user_probe *user, struct request *request, GArray *places, GError **error)
{
	for (u32 i = 0, obstructed = 0; i < places->len; i++) {
		struct pl_place *place = &g_array_index(places, struct pl_place, i);
		g_auto(pl_variable_fetch) variables = { 0 };

		if (!pl_variable_fetch_init(&variables, user, place, error))
			return false;
		if (variables.obstacle && ++obstructed == places->len)
			return pl_fail(error, PL_ERROR_SCRIPT,
				       "at %s, %s\n'probelet run -e uprobe:FILE:PLACE' shows what can be read there",
				       request->name, variables.obstacle);
		if (variables.obstacle)
			pl_note(user->env->notes, "hits count as lost at one place in %s, where %s",
				pl_user_holder(user, place), variables.obstacle);
		request->variables = &variables;

		bool is_added = request->form->is_session ? pl_session_add_place(user, place, site_for, request, error)
							  : pl_user_add_place(user, place, site_for, request, error);

		request->variables = NULL;
		if (!is_added)
			return false;
	}
	return true;
}

static bool resolve_in_file(struct pl_user_probe *user, void *data, GError **error)
{
	struct request *request = data;
	g_autoptr(GArray) places = pl_user_places(user, &request->place, error);

	if (!places)
		return false;
	if (user->probe->capture)
		return pl_user_capture(user, places, request->name, error);
	for (guint i = places->len; i-- > 0;)
		if (!pl_list_takes_place(user->env, user->probe, "%p %" PRIx64, (void *)user->binary,
					 g_array_index(places, struct pl_place, i).address))
			g_array_remove_index(places, i);
	if (request->form->is_session && !pl_session_keep_usable(user, places, error))
		return false;
	return add_places(user, request, places, error);
}

static bool add_tail_call_target(struct pl_probe_env *env, struct pl_probe *probe, const struct form *form)
{
	struct pl_site *site = pl_site_add(probe, &pl_attach_nowhere, "%s:%s", form->section, probe->function);

	site->attr.type = BPF_PROG_TYPE_KPROBE;
	site->attr.flags = form->load_flags;
	site->preemptible = env->preemption.is_on;
	site->reentrant = true;
	if (form->is_session)
		pl_session_mark(site);
	pl_note(env->notes,
		"%s names no place, so only a tail call can run it; to attach it, add the term prog:%s.at=FILE:FUNCTION",
		probe->function, probe->function);
	return true;
}

static bool resolve(struct pl_probe_env *env, struct pl_probe *probe, GError **error)
{
	const struct form *form = form_of(probe);
	struct pl_user_probe user = { .env = env, .probe = probe, .is_return = form->is_return };
	g_auto(pl_user_target) target = { 0 };

	pl_user_target_parse(&target, probe->kind ? probe->target : pl_probe_section_target(probe, form->section));

	struct request request = { .form = form, .name = target.name, .place = target.place };

	if (!target.file[0])
		return add_tail_call_target(env, probe, form);
	if (!target.name)
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "the probe does not say where it goes; write SEC(\"%s/FILE:FUNCTION\")", form->section);
	if (probe->argument_count > (form->is_return && !probe->variables ? 1 : PL_USER_MAX_ARGUMENTS))
		return pl_fail(error, PL_ERROR_SCRIPT, "too many parameters: %s",
			       form->is_return ? "URETPROBE() takes only the result" : "UPROBE() takes twelve");
	user.function = request.place.function;
	return pl_user_resolve(&user, target.file, resolve_in_file, &request, error);
}

const struct pl_probe_ops pl_probe_uprobe = { .claims = claims, .resolve = resolve };
