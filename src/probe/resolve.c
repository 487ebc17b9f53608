#include "probe/resolve.h"

#include "probe/kinds.h"
#include "spec/probe_target.h"
#include "probe/libbpf/choice.h"

/* Gives each name of a list a probe of its own. */
static void split_lists(struct pl_script *script)
{
	for (guint i = 0; i < script->probes->len; i++) {
		struct pl_probe *probe = script->probes->pdata[i];
		g_auto(GStrv) targets = probe->kind ? pl_probe_target_split(probe->target) : NULL;

		if (!targets || g_strv_length(targets) < 2)
			continue;
		probe->is_listed = true;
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

/* Returns why it is absent, or NULL. */
static GError *resolve_optional(struct pl_probe_env *env, struct pl_probe *probe)
{
	GError *why = NULL;

	if (probe->is_absent)
		pl_fail(&why, PL_ERROR_SCRIPT,
			"the kernel that the script was compiled on did not describe its arguments");
	else if (pl_probe_resolve(env, probe, &why))
		return NULL;
	probe->is_absent = true;
	g_ptr_array_set_size(probe->sites, 0);
	return why;
}

static bool is_function_of(const struct pl_probe *function, const struct pl_probe *tracepoint)
{
	if (!pl_probe_is(function, "kprobe") && !pl_probe_is(function, "kretprobe"))
		return false;
	if (pl_probe_is(tracepoint, "raw_tracepoint"))
		return !strcmp(tracepoint->target, function->target);

	const char *colon = pl_probe_is(tracepoint, "tracepoint") ? strchr(tracepoint->target, ':') : NULL;

	return colon && !strcmp(colon + 1, function->target);
}

/* Optional probes on a tracepoint and on the function of the same name are two ways to see one thing. */
static bool has_stand_in(const struct pl_script *script, const struct pl_probe *absent)
{
	for (guint i = 0; i < script->probes->len; i++) {
		const struct pl_probe *other = script->probes->pdata[i];

		if (other->is_optional && !other->is_absent &&
		    (is_function_of(other, absent) || is_function_of(absent, other)))
			return true;
	}
	return false;
}

void pl_probe_note_absent(struct pl_notes *notes, const struct pl_probe *probe, const GError *why)
{
	if (probe->may_be_lacking)
		pl_libbpf_note_lacking(notes, probe, why);
	else
		pl_note(notes, "going on without the optional probe on %s: %.*s", pl_probe_place(probe),
			(int)strcspn(why->message, "\n"), why->message);
}

/* @reasons has a GError for each absent probe. A timed probe is two, and gets one note. */
static void note_absent(struct pl_notes *notes, const struct pl_script *script, GHashTable *reasons)
{
	g_autoptr(GHashTable) noted = g_hash_table_new(g_str_hash, g_str_equal);

	for (guint i = 0; i < script->probes->len; i++) {
		const struct pl_probe *probe = script->probes->pdata[i];

		if (g_hash_table_contains(reasons, probe) && !has_stand_in(script, probe) &&
		    g_hash_table_add(noted, (char *)pl_probe_place(probe)))
			pl_probe_note_absent(notes, probe, g_hash_table_lookup(reasons, probe));
	}
}

bool pl_probes_resolve(struct pl_probe_env *env, struct pl_script *script, GError **error)
{
	g_autoptr(GHashTable) reasons = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_error_free);
	bool has_any = false;

	split_lists(script);
	if (pl_script_is_for_libbpf(script) && !pl_libbpf_probes_resolve(env, script, error))
		return false;
	for (guint i = 0; i < script->probes->len; i++) {
		struct pl_probe *probe = script->probes->pdata[i];

		if (pl_probe_is_for_libbpf(probe) && !probe->is_optional) {
			has_any |= !probe->is_absent;
			continue;
		}

		GError *why = probe->is_optional ? resolve_optional(env, probe) : NULL;

		if (why)
			g_hash_table_insert(reasons, probe, why);
		else if (!probe->is_optional && !pl_probe_resolve(env, probe, error))
			return false;
		/* Earlier names of its list have taken all its places. */
		probe->is_absent |= probe->is_listed && !probe->sites->len;
		has_any |= !probe->is_absent;
	}
	note_absent(env->notes, script, reasons);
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
