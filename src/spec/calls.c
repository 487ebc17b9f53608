#include "spec/calls.h"

#include "spec/probe_event.h"

/* The colon that ends FILE, or NULL. A pair of colons belongs to a name. */
static const char *find_separator(const char *text)
{
	for (const char *at = strchr(text, ':'); at; at = strchr(at + 2, ':'))
		if (at[1] != ':')
			return at;
	return NULL;
}

bool pl_calls_lacks_file(const char *text)
{
	return !find_separator(text) && strchr(text, ':');
}

static bool check_form(const char *text, GError **error)
{
	const char *separator = find_separator(text);

	if (pl_is_probe_event(text))
		return pl_fail(error, PL_ERROR_USAGE, "--calls takes no kind of probe; write --calls '%s'",
			       strchr(text, ':') + 1);
	if (pl_calls_lacks_file(text))
		return pl_fail(error, PL_ERROR_USAGE, "--calls needs the file that has these functions: FILE:%s", text);
	if (!*text || separator == text || (separator && !separator[1]))
		return pl_fail(error, PL_ERROR_USAGE, "--calls takes FILE:GLOB, or GLOB for the kernel, and not '%s'",
			       text);
	return true;
}

GPtrArray *pl_calls_spec_parse(const char *text, GError **error)
{
	if (!check_form(text, error))
		return NULL;

	g_autofree char *probe = g_strconcat(find_separator(text) ? "uprobe:" : "kprobe:", text, NULL);
	g_autoptr(GPtrArray) specs = pl_event_specs_parse(probe, error);

	if (!specs)
		return NULL;

	struct pl_event_spec *spec = specs->pdata[0];

	if (specs->len > 1 || spec->kind != PL_EVENT_PROBE) {
		pl_fail(error, PL_ERROR_USAGE, "--calls takes one name or glob, and not '%s'; give it once for each",
			text);
		return NULL;
	}
	spec->follows_calls = true;
	g_free(spec->label);
	spec->label = g_strconcat("--calls ", text, NULL);
	return g_steal_pointer(&specs);
}

const char *pl_calls_spec_glob(const struct pl_event_spec *spec)
{
	const char *separator = find_separator(spec->name);

	return separator ? separator + 1 : spec->name;
}
