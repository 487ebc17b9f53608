#include "probe/kernel/kprobe_request.h"

static const struct libbpf_section {
	const char *name;
	enum pl_kprobe_style style;
	bool is_return, is_session, may_sleep;
} libbpf_sections[] = {
	{ "kprobe", PL_KPROBE_REGISTERS, .is_return = false },
	{ "kretprobe", PL_KPROBE_REGISTERS, .is_return = true },
	{ "kprobe.multi", PL_KPROBE_REGISTERS, .is_return = false },
	{ "kretprobe.multi", PL_KPROBE_REGISTERS, .is_return = true },
	{ "kprobe.session", PL_KPROBE_REGISTERS, .is_session = true },
	{ "ksyscall", PL_KPROBE_WRAPPER, .is_return = false },
	{ "kretsyscall", PL_KPROBE_WRAPPER, .is_return = true },
	{ "fentry", PL_KPROBE_TRAMPOLINE, .is_return = false },
	{ "fexit", PL_KPROBE_TRAMPOLINE, .is_return = true },
	{ "fentry.s", PL_KPROBE_TRAMPOLINE, .may_sleep = true },
	{ "fexit.s", PL_KPROBE_TRAMPOLINE, .is_return = true, .may_sleep = true },
};

static const struct libbpf_section *libbpf_section_of(const struct pl_probe *probe)
{
	for (size_t i = 0; i < G_N_ELEMENTS(libbpf_sections); i++)
		if (pl_probe_section_target(probe, libbpf_sections[i].name))
			return &libbpf_sections[i];
	return NULL;
}

static bool is_perf_section(const struct pl_probe *probe)
{
	const char *place = strrchr(probe->section, ';') ?: probe->section;

	return !probe->kind && pl_section_is_perf_style(probe->section) && strchr(place, '=') &&
	       !g_regex_match_simple("(^|;)\\s*exec\\s*=.*;", probe->section, G_REGEX_RAW, 0);
}

bool pl_kprobe_claims(const struct pl_probe *probe)
{
	return pl_probe_is(probe, "kprobe") || pl_probe_is(probe, "kretprobe") || libbpf_section_of(probe) ||
	       is_perf_section(probe);
}

/* From "fs/nls-utf8.ko" as well as "nls_utf8". */
static char *module_name(const char *text)
{
	char *name = g_path_get_basename(text);

	name[strcspn(name, ".")] = 0;
	return g_strdelimit(name, "-", '_');
}

/* [MODULE:]FUNCTION[+OFFSET] */
static bool parse_target(struct pl_kprobe_request *request, const char *target, GError **error)
{
	g_autoptr(GRegex) form = g_regex_new(
		"^\\s*(?:([\\w-]+)\\s*:)?\\s*([^\\s:+]+)\\s*(?:\\+\\s*(0x[[:xdigit:]]{1,8}|\\d{1,9}))?\\s*$",
		G_REGEX_RAW, 0, NULL);
	g_autofree char *unquoted = g_strdelimit(g_strdup(target), "\"", ' ');
	g_auto(GStrv) parts = g_regex_split(form, unquoted, 0);

	if (g_strv_length(parts) < 4)
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "'%s' names no kernel function; write FUNCTION, MODULE:FUNCTION or FUNCTION+OFFSET",
			       target);
	request->module = *parts[1] ? module_name(parts[1]) : NULL;
	request->function = g_strdup(parts[2]);
	request->offset = g_ascii_strtoull(parts[3], NULL, g_str_has_prefix(parts[3], "0x") ? 16 : 10);
	if (request->offset && (request->is_return || request->is_session || request->style != PL_KPROBE_REGISTERS))
		return pl_fail(
			error, PL_ERROR_SCRIPT,
			"%s: only an entry probe that reads registers can have an offset, as in SEC(\"kprobe/%s+%" PRIu64
			"\")",
			target, request->function, request->offset);
	return true;
}

static bool parse_section(struct pl_kprobe_request *request, struct pl_notes *notes, GError **error)
{
	struct pl_section *section = pl_section_parse(request->probe->section, notes, error);

	if (!section)
		return false;
	request->style = PL_KPROBE_PERF;
	request->section = section;
	request->is_return = section->is_return;
	request->function = g_strdup(section->function);
	request->module = section->module ? module_name(section->module) : NULL;
	request->offset = section->offset;
	return true;
}

bool pl_kprobe_request_parse(struct pl_kprobe_request *request, struct pl_probe_env *env, struct pl_probe *probe,
			     GError **error)
{
	const struct libbpf_section *known = libbpf_section_of(probe);

	*request = (struct pl_kprobe_request){ .probe = probe };
	if (known) {
		request->style = known->style;
		request->is_return = known->is_return;
		request->is_session = known->is_session;
		request->may_sleep = known->may_sleep;
		return parse_target(request, pl_probe_section_target(probe, known->name), error);
	}
	if (!probe->kind)
		return parse_section(request, env->notes, error);
	request->is_return = pl_probe_is(probe, "kretprobe");
	if (request->is_return && probe->argument_count > 1)
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "KRETPROBE(%s) takes one parameter, the result; save arguments in a KPROBE(), by thread",
			       probe->target);
	return parse_target(request, probe->target, error);
}

void pl_kprobe_request_clear(struct pl_kprobe_request *request)
{
	g_free(request->function);
	g_free(request->module);
	pl_section_free(request->section);
}
