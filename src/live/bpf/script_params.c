#include "live/bpf/script_params.h"

#include "object/params.h"
#include "spec/event.h"

static bool set_from_option(struct pl_script *script, const char *param, GError **error)
{
	g_auto(GStrv) parts = g_strsplit(param, "=", 2);

	if (!parts[0] || !parts[1])
		return pl_fail(error, PL_ERROR_USAGE, "--param takes NAME=VALUE, not '%s'", param);
	if (!pl_param_exists(script, parts[0]))
		return true;
	return pl_script_set_param(script, parts[0], parts[1], error);
}

static bool set_from_term(struct pl_script *script, const struct pl_term *term, GError **error)
{
	g_autoptr(GError) why = NULL;

	if (pl_script_set_param(script, term->key, term->value ?: "1", &why))
		return true;

	bool blames_value = term->value && pl_param_exists(script, term->key);

	return pl_fail_span(error, blames_value ? term->value_span : term->key_span, "%s", why->message);
}

bool pl_script_params_set(const struct pl_instance *instance, const GPtrArray *params, GError **error)
{
	const GPtrArray *terms = instance->spec->terms;

	for (guint i = 0; params && i < params->len; i++)
		if (!set_from_option(instance->script, params->pdata[i], error))
			return false;
	for (guint i = 0; terms && i < terms->len; i++)
		if (!set_from_term(instance->script, terms->pdata[i], error))
			return false;
	return true;
}

static bool check(const GPtrArray *instances, const char *param, GError **error)
{
	g_autofree char *name = g_strndup(param, strcspn(param, "="));
	struct pl_script *last = NULL;

	for (guint i = 0; i < instances->len; i++) {
		const struct pl_instance *instance = instances->pdata[i];

		if (!instance->spec || !instance->script)
			continue;
		if (pl_param_exists(instance->script, name))
			return true;
		last = instance->script;
	}
	if (!last)
		return pl_fail(error, PL_ERROR_USAGE, "--param %s is for a script, and there is none", param);
	return pl_param_fail_unknown(last, name, error);
}

bool pl_script_params_check(const GPtrArray *instances, const GPtrArray *params, GError **error)
{
	for (guint i = 0; params && i < params->len; i++)
		if (!check(instances, params->pdata[i], error))
			return false;
	return true;
}
