/* TRACEPOINT, libbpf's "tp" sections, and perf's "system:event". */
#include "probe/tracepoint.h"

#include "bpf/tracepoint_link.h"
#include "object/object.h"
#include "object/script.h"
#include "probe/args/syscall_record.h"
#include "probe/args/tracepoint_fields.h"
#include "probe/lists.h"
#include "spec/section.h"
#include "base/glob.h"
#include "spec/probe_target.h"

#define SYSTEM_CALLS "syscalls"

static const char *libbpf_target(const struct pl_probe *probe)
{
	return pl_probe_section_target(probe, "tp") ?: pl_probe_section_target(probe, "tracepoint");
}

static bool claims(const struct pl_probe *probe)
{
	if (probe->kind || !pl_section_is_perf_style(probe->section))
		return pl_probe_is(probe, "tracepoint") || libbpf_target(probe);

	g_autoptr(pl_section) section = pl_section_parse(probe->section, NULL, NULL);

	return section && section->kind == PL_SECTION_TRACEPOINT;
}

bool pl_tracepoint_attach(struct pl_probe_env *env, struct pl_attachment *attachment, GError **error)
{
	const struct pl_site *site = attachment->site;
	g_auto(GStrv) names = g_strsplit(site->tracepoint, ":", 2);
	GError *failure = NULL;
	int link = pl_tracepoint_link(env->tracefs, names[0], names[1], attachment->program_fd, &failure);

	if (pl_attachment_keep(attachment, link))
		return true;
	if (failure->code == PL_ERROR_SCRIPT)
		g_prefix_error(&failure, "%s: %s ", site->probe->script_path, site->probe->function);
	g_propagate_error(error, failure);
	return false;
}

const struct pl_attach_method pl_attach_tracepoint = { .attach = pl_tracepoint_attach };

static struct pl_site *add_site(struct pl_probe *probe, const char *system, const char *name)
{
	struct pl_site *site = pl_site_add(probe, &pl_attach_tracepoint, "tracepoint:%s:%s", system, name);

	site->tracepoint = g_strconcat(system, ":", name, NULL);
	site->attr.type = BPF_PROG_TYPE_TRACEPOINT;
	site->result = PL_TRACEPOINT_PASS;
	return site;
}

/* The kernel accepts nothing but the real context for these helpers. */
static bool passes_context_on(const struct pl_probe *probe)
{
	static const s32 helpers[] = { BPF_FUNC_tail_call, BPF_FUNC_get_stack, BPF_FUNC_get_stackid,
				       BPF_FUNC_get_attach_cookie };

	for (size_t i = 0; probe->script && i < G_N_ELEMENTS(helpers); i++)
		if (pl_object_calls_helper(probe->script->object, helpers[i]))
			return true;
	return false;
}

bool pl_tracepoint_add_recorded(struct pl_probe_env *env, struct pl_probe *probe, const char *system, const char *name,
				bool is_tail_called, GError **error)
{
	g_autoptr(GPtrArray) matches = pl_tracefs_glob(env->tracefs, system, name, error);
	const struct pl_syscall_record_use use = { .needs_strings = true,
						   .needs_real_context = is_tail_called || passes_context_on(probe) };

	if (!matches)
		return false;
	for (guint i = 0; i < matches->len; i++) {
		g_auto(GStrv) names = g_strsplit(matches->pdata[i], ":", 2);
		struct pl_site *site = add_site(probe, names[0], names[1]);

		site->hit.name = g_strdup(matches->pdata[i]);
		site->hit.format = pl_tracefs_format(env->tracefs, names[0], names[1], error);
		if (!site->hit.format)
			return false;
		if (!strcmp(names[0], SYSTEM_CALLS) &&
		    !pl_syscall_record_adapt(env, site, names[1], site->hit.format, use, error))
			return false;
	}
	return true;
}

static bool resolve_perf_style(struct pl_probe_env *env, struct pl_probe *probe, GError **error)
{
	g_autoptr(pl_section) section = pl_section_parse(probe->section, env->notes, error);

	if (!section->unattached)
		return pl_tracepoint_add_recorded(env, probe, section->system, section->name, false, error);
	add_site(probe, section->system, section->name)->method = &pl_attach_nowhere;
	return true;
}

static bool add_with_fields(struct pl_probe_env *env, struct pl_probe *probe, const char *system, const char *name,
			    GError **error)
{
	g_autofree char *format = pl_tracefs_format(env->tracefs, system, name, error);

	if (!format)
		return false;
	if (!pl_list_takes_place(env, probe, "%s:%s", system, name))
		return true;

	struct pl_site *site = add_site(probe, system, name);

	if (probe->kind && !pl_tracepoint_fields_bind(site, env->types, system, name, format, error))
		return false;
	if (strcmp(system, SYSTEM_CALLS) != 0)
		return true;

	const struct pl_syscall_record_use use = {
		.needs_strings = probe->kind && pl_tracepoint_fields_use(site, pl_syscall_record_is_string),
		.needs_real_context = passes_context_on(probe),
	};

	return pl_syscall_record_adapt(env, site, name, format, use, error);
}

static bool resolve(struct pl_probe_env *env, struct pl_probe *probe, GError **error)
{
	const char *target = probe->kind ? probe->target : libbpf_target(probe);

	if (!target)
		return resolve_perf_style(env, probe, error);
	if (!*target) {
		add_site(probe, "(none)", probe->function)->method = &pl_attach_nowhere;
		return true;
	}

	g_autofree char *plain = pl_probe_target_plain(target);
	g_auto(GStrv) names = g_strsplit_set(plain, ":/", 2);

	if (!names[1])
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "%s: SEC(\"%s\") needs a system and a name, as in \"tp/sched/sched_switch\"",
			       probe->script_path, probe->section);

	if (!probe->kind || !pl_glob_has_wildcards(plain))
		return add_with_fields(env, probe, names[0], names[1], error);

	g_autoptr(GPtrArray) matches = pl_tracefs_glob(env->tracefs, names[0], names[1], error);

	for (guint i = 0; matches && i < matches->len; i++) {
		g_auto(GStrv) match = g_strsplit(matches->pdata[i], ":", 2);

		if (!add_with_fields(env, probe, match[0], match[1], error))
			return false;
	}
	return matches != NULL;
}

const struct pl_probe_ops pl_probe_tracepoint = { .claims = claims, .resolve = resolve };
