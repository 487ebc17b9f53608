#include "probe/resolve.h"

#include "probe/kinds.h"
#include "spec/probe_target.h"

/* Gives each name of a list a probe of its own. */
static void split_lists(struct pl_script *script)
{
	for (guint i = 0; i < script->probes->len; i++) {
		struct pl_probe *probe = script->probes->pdata[i];
		g_auto(GStrv) targets = probe->kind ? pl_probe_target_split(probe->target) : NULL;

		if (!targets || g_strv_length(targets) < 2)
			continue;
		for (char **target = targets; *target; target++) {
			if (target != targets)
				g_ptr_array_insert(script->probes, (int)++i, probe = pl_probe_copy(probe));
			probe->target = g_string_chunk_insert(script->texts, *target);
			/* The kind takes no quotes. */
			if (pl_probe_is(probe, "raw_tracepoint"))
				g_strstrip(g_strdelimit((char *)probe->target, "\"", ' '));
		}
	}
}

/* @noted has the targets that were missing so far: a timed probe is two, and gets one note. */
static void resolve_optional(struct pl_probe_env *env, struct pl_probe *probe, GHashTable *noted)
{
	g_autoptr(GError) why = NULL;

	if (probe->is_absent)
		pl_fail(&why, PL_ERROR_SCRIPT,
			"the kernel that the script was compiled on did not describe its arguments");
	else if (pl_probe_resolve(env, probe, &why))
		return;
	probe->is_absent = true;
	g_ptr_array_set_size(probe->sites, 0);
	if (g_hash_table_add(noted, (char *)(probe->target ?: probe->section)))
		pl_note(env->notes, "going on without the optional probe on %s: %.*s", probe->target ?: probe->section,
			(int)strcspn(why->message, "\n"), why->message);
}

bool pl_probes_resolve(struct pl_probe_env *env, struct pl_script *script, GError **error)
{
	g_autoptr(GHashTable) noted = g_hash_table_new(g_str_hash, g_str_equal);
	bool has_any = false;

	split_lists(script);
	for (guint i = 0; i < script->probes->len; i++) {
		struct pl_probe *probe = script->probes->pdata[i];

		if (probe->is_optional)
			resolve_optional(env, probe, noted);
		else if (!pl_probe_resolve(env, probe, error))
			return false;
		has_any |= !probe->is_absent;
	}
	if (!has_any)
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "%s: none of its probes is to be had here; 'probelet list' shows what is", script->path);
	return true;
}

void pl_probes_drop_absent(struct pl_script *script)
{
	for (guint i = script->probes->len; i--;)
		if (((struct pl_probe *)script->probes->pdata[i])->is_absent)
			g_ptr_array_remove_index(script->probes, i);
}
