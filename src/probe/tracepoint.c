/* TRACEPOINT, libbpf's "tp" sections, and perf's "system:event". */
#include "probe/tracepoint.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "kernel/perf.h"
#include "kernel/rights.h"
#include "kernel/tracefs.h"
#include "probe/tracepoint_fields.h"
#include "spec/section.h"

#define SITE_PREFIX "tracepoint:"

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

static struct pl_site *add_site(struct pl_probe *probe, const char *system, const char *name)
{
	struct pl_site *site = pl_site_add(probe, SITE_PREFIX "%s:%s", system, name);

	site->type = BPF_PROG_TYPE_TRACEPOINT;
	/* A 0 would hide the hit from every other tool that watches this tracepoint. */
	site->result = 1;
	return site;
}

bool pl_tracepoint_add_recorded(struct pl_probe_env *env, struct pl_probe *probe, const char *system, const char *name,
				GError **error)
{
	g_autoptr(GPtrArray) matches = pl_tracefs_glob(env->tracefs, system, name, error);

	for (guint i = 0; matches && i < matches->len; i++) {
		g_auto(GStrv) names = g_strsplit(matches->pdata[i], ":", 2);
		struct pl_site *site = add_site(probe, names[0], names[1]);

		site->hit_name = g_strdup(matches->pdata[i]);
		if (!(site->hit_format = pl_tracefs_format(env->tracefs, names[0], names[1], error)))
			return false;
	}
	return matches;
}

static bool resolve_perf_style(struct pl_probe_env *env, struct pl_probe *probe, GError **error)
{
	g_autoptr(pl_section) section = pl_section_parse(probe->section, env->notes, error);

	if (!section->unattached)
		return pl_tracepoint_add_recorded(env, probe, section->system, section->name, error);
	add_site(probe, section->system, section->name)->unattached = true;
	return true;
}

static bool resolve(struct pl_probe_env *env, struct pl_probe *probe, GError **error)
{
	const char *target = probe->kind ? probe->target : libbpf_target(probe);

	if (!target)
		return resolve_perf_style(env, probe, error);
	if (!*target) {
		add_site(probe, "(none)", probe->function)->unattached = true;
		return true;
	}

	g_auto(GStrv) names = g_strsplit_set(target, ":/", 2);

	if (!names[1])
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "%s: SEC(\"%s\") needs a system and a name, as in \"tp/sched/sched_switch\"",
			       probe->script_path, probe->section);

	g_autofree char *format = pl_tracefs_format(env->tracefs, names[0], names[1], error);
	struct pl_site *site = format ? add_site(probe, names[0], names[1]) : NULL;

	return site && (!probe->kind || pl_tracepoint_fields_bind(site, env->types, names[0], names[1], format, error));
}

/* The program runs for every task, whichever the event is for. This one is never enabled, and needs no CPU online. */
static bool attach(struct pl_probe_env *env, struct pl_site *site, GError **error)
{
	g_auto(GStrv) names = g_strsplit(site->name + strlen(SITE_PREFIX), ":", 2);
	u32 id;

	if (!pl_tracefs_id(env->tracefs, names[0], names[1], &id, error))
		return false;

	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT, .config = id, .disabled = true };
	int event = pl_perf_open(&attr, 0, -1, site->name, error);

	if (event < 0)
		return false;
	pl_site_keep(site, event);
	if (!ioctl(event, PERF_EVENT_IOC_SET_BPF, site->program_fd))
		return true;
	if (errno == EACCES)
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "%s: %s reads past the end of the record of %s; 'probelet list %s:%s' shows its fields",
			       site->probe->script_path, site->probe->function, site->name, names[0], names[1]);
	return pl_fail_kernel(error, errno, "cannot attach to %s", site->name);
}

const struct pl_probe_ops pl_probe_tracepoint = { .claims = claims, .resolve = resolve, .attach = attach };
