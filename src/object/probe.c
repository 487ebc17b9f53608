#include "object/probe.h"

#include "bpf/program.h"
#include "object/script.h"
#include "spec/section.h"

struct pl_probe *pl_probe_new(const char *script_path, const char *function)
{
	struct pl_probe *probe = g_new(struct pl_probe, 1);

	*probe = (struct pl_probe){
		.script_path = script_path,
		.function = function,
		.section = "",
		.sites = g_ptr_array_new(),
		.placeholder_type = BPF_PROG_TYPE_RAW_TRACEPOINT,
	};
	return probe;
}

struct pl_probe *pl_probe_copy(const struct pl_probe *probe)
{
	struct pl_probe *copy = g_memdup2(probe, sizeof(*probe));

	copy->kind = g_strdup(probe->kind);
	copy->sites = g_ptr_array_new();
	return copy;
}

void pl_probe_free(struct pl_probe *probe)
{
	g_ptr_array_unref(probe->sites);
	g_free(probe->kind);
	g_free(probe);
}

const char *pl_probe_section_target(const struct pl_probe *probe, const char *kind)
{
	if (probe->kind || !g_str_has_prefix(probe->section, kind))
		return NULL;

	const char *rest = probe->section + strlen(kind);

	if (*rest == '/')
		return rest + 1;
	return *rest == '\0' ? rest : NULL;
}

bool pl_probe_is(const struct pl_probe *probe, const char *kind)
{
	return g_strcmp0(probe->kind, kind) == 0;
}

bool pl_probe_is_for_libbpf(const struct pl_probe *probe)
{
	return probe->script && !probe->kind && !pl_section_is_perf_style(probe->object_section);
}

const char *pl_probe_licence(const struct pl_probe *probe)
{
	return probe->script ? probe->script->licence : PL_OWN_LICENCE;
}
