#include "probe/kinds.h"

#include "base/escape.h"
#include "base/nearest.h"
#include "probe_kinds.h"
#include "spec/section.h"

#define DECLARE(name) extern const struct pl_probe_ops pl_probe_##name;
#define LIST(name) &pl_probe_##name,

PL_PROBE_KINDS(DECLARE)

static const struct pl_probe_ops *const kinds[] = { PL_PROBE_KINDS(LIST) };

static const char *const tracing_sections[] = { "tp",	     "tracepoint", "raw_tp",	  "tp_btf",    "kprobe",
						"kretprobe", "ksyscall",   "kretsyscall", "fentry",    "fexit",
						"uprobe",    "uretprobe",  "usdt",	  "perf_event" };

/* By their start. */
static const char *const changing_sections[] = { "xdp",	      "tc",	"classifier", "action",	  "lsm",
						 "cgroup",    "sock",	"sk_",	      "lwt_",	  "flow_dissector",
						 "netfilter", "netkit", "struct_ops", "fmod_ret", "freplace",
						 "lirc_mode2" };

static void fail_unclaimed(const struct pl_probe *probe, GError **error)
{
	g_autofree char *section = pl_escaped(probe->section), *start = g_strndup(section, strcspn(section, "/"));
	g_auto(pl_nearest) nearest = { .wanted = start };

	if (probe->kind) {
		pl_fail(error, PL_ERROR_SCRIPT, "%s has a probe that needs a newer probelet: %s", probe->script_path,
			section);
		return;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(changing_sections); i++) {
		if (g_str_has_prefix(start, changing_sections[i])) {
			pl_fail(error, PL_ERROR_SCRIPT,
				"%s: %s is a program of the type '%s', which can change what the system does\n"
				"probelet only observes: remove it, or load it with its own tool",
				probe->script_path, probe->function, start);
			return;
		}
	}
	for (size_t i = 0; i < G_N_ELEMENTS(tracing_sections); i++)
		pl_nearest_offer(&nearest, tracing_sections[i]);
	pl_fail(error, PL_ERROR_SCRIPT, "%s: SEC(\"%s\") is no kind of probe that probelet attaches%s",
		probe->script_path, section, pl_nearest_hint(&nearest));
}

static const struct pl_probe_ops *kind_of(const struct pl_probe *probe, GError **error)
{
	if (!probe->kind && pl_section_is_perf_style(probe->section)) {
		g_autoptr(pl_section) section = pl_section_parse(probe->section, NULL, error);

		if (!section)
			return NULL;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		if (kinds[i]->claims(probe))
			return kinds[i];
	fail_unclaimed(probe, error);
	return NULL;
}

bool pl_probe_resolve(struct pl_probe_env *env, struct pl_probe *probe, GError **error)
{
	const struct pl_probe_ops *kind = kind_of(probe, error);

	if (!kind || !kind->resolve(env, probe, error))
		return false;
	if (!probe->sites->len)
		return true;

	const struct pl_site *first = probe->sites->pdata[0];

	/* A tracing program cannot be loaded without its target, and a dispatcher's site has no program of its own. */
	if (first->attr.type != BPF_PROG_TYPE_TRACING && !first->method->dispatcher)
		probe->placeholder_type = first->attr.type;
	return true;
}
