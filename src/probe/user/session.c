#include "probe/user/session.h"

#include "bpf/uprobe_link.h"
#include "probe/user/kernel_return.h"
#include "probe/user/targets.h"
#include "symbols/traits.h"

/* NULL when the place can have a session. */
static char *obstacle(const struct pl_user_probe *user, const struct pl_place *place)
{
	if (!place->is_entry)
		return g_strdup("a session needs a function's start, which an inlined copy or an offset is not");

	const struct pl_linked_function function = { .name = place->symbol->name };
	struct pl_kernel_return verdict = pl_kernel_return_judge(user, &function);
	g_autofree char *danger = verdict.obstacle;

	if (!danger && verdict.only_known_programs && pl_user_target_files(user->env)->traits & PL_TRAIT_EXECS)
		danger = g_strdup("may break a program that a target executes");
	if (!danger)
		return NULL;
	return g_strdup_printf("a session needs the kernel's return probe, and that %s\n"
			       "use an entry and a return probe, or accept the risk with --unsafe",
			       danger);
}

bool pl_session_keep_usable(struct pl_user_probe *user, GArray *places, GError **error)
{
	const char *path = pl_binary_path(user->binary);

	user->has_sessions = pl_uprobe_has(PL_ATTACH_UPROBE_SESSION);
	if (!user->has_sessions)
		return pl_fail(error, PL_ERROR_UNSUPPORTED,
			       "%s: this kernel has no sessions of user probes, which need Linux 6.13\n"
			       "use an entry and a return probe",
			       user->probe->function);
	for (guint i = places->len; i-- > 0;) {
		const struct pl_place *place = &g_array_index(places, struct pl_place, i);
		g_autofree char *why = obstacle(user, place);

		if (!why)
			continue;
		if (places->len == 1)
			return pl_fail(error, PL_ERROR_SCRIPT, "cannot probe %s in %s: %s", pl_place_function(place),
				       path, why);
		pl_note(user->env->notes, "some calls of %s in %s are not seen: %.*s", pl_place_function(place), path,
			(int)strcspn(why, "\n"), why);
		g_array_remove_index(places, i);
	}
	return true;
}

void pl_session_mark(struct pl_site *site)
{
	site->attr.attach_type = PL_ATTACH_UPROBE_SESSION;
	site->result = PL_SESSION_DECLINES;
	site->is_session = true;
}

bool pl_session_add_place(struct pl_user_probe *user, const struct pl_place *place, pl_user_site_fn site_for,
			  void *data, GError **error)
{
	user->role = PL_CALL_ROLE_NONE;

	struct pl_site *site = site_for(user, place, data, error);

	if (!site)
		return false;
	pl_session_mark(site);
	return pl_user_site_add_instruction(site, place->address, 0, 0, NULL, error);
}
