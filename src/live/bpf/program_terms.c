#include "live/bpf/program_terms.h"

#include "base/glob.h"
#include "base/nearest.h"
#include "probe/libbpf/sections.h"

/* Their programs have one type, so a loader can attach one that was written as any of them as any other. */
static const char *const on_registers[] = { "kprobe", "kretprobe", "uprobe", "uretprobe", NULL };

/* "uprobe/libc:malloc" for a SEC("uprobe") at "libc:malloc", and for a SEC("kprobe/f") at "uprobe:libc:malloc". */
static char *section_at(const struct pl_probe *probe, const char *place)
{
	g_autofree char *kind = g_strndup(probe->object_section, strcspn(probe->object_section, "/"));
	g_auto(GStrv) parts = g_strsplit(place, ":", 2);

	if (parts[1] && g_strv_contains(on_registers, kind) && g_strv_contains(on_registers, parts[0]))
		return g_strconcat(parts[0], "/", parts[1], NULL);
	return g_strconcat(kind, "/", place, NULL);
}

/* A second place for a program makes a second probe. */
static void place(struct pl_script *script, struct pl_probe *probe, const char *where)
{
	const struct pl_section_kind *kind = pl_section_kind_of(probe);
	g_autofree char *section = section_at(probe, where);

	if (probe->sampled_event || probe->section != probe->object_section) {
		probe = pl_probe_copy(probe);
		g_ptr_array_add(script->probes, probe);
	}
	if (kind && kind->family == PL_FAMILY_SAMPLED)
		probe->sampled_event = where;
	else
		probe->section = g_string_chunk_insert(script->texts, section);
	probe->is_absent = false;
	probe->is_required = true;
}

static void apply(struct pl_script *script, struct pl_probe *probe, const struct pl_program_term *term)
{
	switch (term->option) {
	case PL_PROGRAM_ON:
	case PL_PROGRAM_OFF:
		probe->is_required = term->option == PL_PROGRAM_ON;
		probe->is_absent = term->option == PL_PROGRAM_OFF;
		probe->is_optional = false;
		break;
	case PL_PROGRAM_ANY_TASK:
		probe->any_task = true;
		break;
	case PL_PROGRAM_AT:
		if (probe == pl_script_probe(script, probe->function))
			place(script, probe, term->place);
		break;
	}
}

static bool apply_to_matches(struct pl_script *script, const struct pl_program_term *term, GError **error)
{
	g_auto(pl_nearest) nearest = { .wanted = term->pattern };
	bool has_match = false;

	for (guint i = 0; i < script->probes->len; i++) {
		struct pl_probe *probe = script->probes->pdata[i];

		if (!pl_probe_is_for_libbpf(probe))
			continue;
		pl_nearest_offer(&nearest, probe->function);
		if (!pl_glob_match_string(term->pattern, probe->function))
			continue;
		if (probe->sites->len)
			return pl_fail_span(error, term->pattern_span,
					    "%s is already a sample filter; give this term in the --filter",
					    probe->function);
		apply(script, probe, term);
		has_match = true;
	}
	if (!has_match)
		return pl_fail_span(error, term->pattern_span,
				    "%s has no libbpf program '%s'%s\n'probelet run %s --help' lists them",
				    script->path, term->pattern, pl_nearest_hint(&nearest), script->path);
	return true;
}

bool pl_program_terms_apply(struct pl_script *script, const struct pl_event_spec *spec, GError **error)
{
	for (guint i = 0; i < spec->program_terms->len; i++)
		if (!apply_to_matches(script, spec->program_terms->pdata[i], error))
			return false;
	return true;
}
