#include "live/bpf/script_params.h"

#include "object/params.h"
#include "spec/event.h"
#include "base/escape.h"

static bool set_from_option(struct pl_script *script, const char *param, GError **error)
{
	g_auto(GStrv) parts = g_strsplit(param, "=", 2);

	if (!parts[0] || !parts[1])
		return pl_fail(error, PL_ERROR_USAGE, "--param takes NAME=VALUE, not '%s'", param);
	if (!pl_param_exists(script, parts[0]))
		return true;
	return pl_script_set_param(script, parts[0], parts[1], error);
}

/* --min-count is the parameter min_count. */
static char *param_name(const struct pl_loose_option *option)
{
	return g_strdelimit(g_strdup(option->name), "-", '_');
}

static bool is_bool(const struct pl_script *script, const char *name)
{
	struct pl_types *types = pl_types_new();
	struct pl_value value;
	bool result = pl_param_get(script, types, name, &value, NULL) && value.type->kind == PL_TYPE_BOOL;

	pl_types_free(types);
	return result;
}

static bool set_from_loose_option(struct pl_script *script, const struct pl_loose_option *option, GError **error)
{
	g_autofree char *name = param_name(option);

	if (option->abbreviates || !pl_param_exists(script, name))
		return true;
	if (!option->value && !is_bool(script, name))
		return pl_fail(error, PL_ERROR_USAGE, "--%s needs a value; write one that starts with - as --%s=VALUE",
			       option->name, option->name);
	return pl_script_set_param(script, name, option->value ?: "true", error);
}

static bool set_from_term(struct pl_script *script, const struct pl_term *term, GError **error)
{
	g_autoptr(GError) why = NULL;

	if (pl_script_set_param(script, term->key, term->value ?: "1", &why))
		return true;

	bool blames_value = term->value && pl_param_exists(script, term->key);

	return pl_fail_span(error, blames_value ? term->value_span : term->key_span, "%s", why->message);
}

bool pl_script_params_set(const struct pl_instance *instance, const struct pl_live_config *config, GError **error)
{
	const GPtrArray *terms = instance->spec->terms, *params = config->params;
	const GArray *loose = config->loose_options;

	for (guint i = 0; params && i < params->len; i++)
		if (!set_from_option(instance->script, params->pdata[i], error))
			return false;
	for (guint i = 0; loose && i < loose->len; i++)
		if (!set_from_loose_option(instance->script, &g_array_index(loose, struct pl_loose_option, i), error))
			return false;
	for (guint i = 0; terms && i < terms->len; i++)
		if (!set_from_term(instance->script, terms->pdata[i], error))
			return false;
	return true;
}

/* The first of the user's scripts that has the parameter, or else the last of them; NULL if there is no script. */
static struct pl_script *script_for(const GPtrArray *instances, const char *name)
{
	struct pl_script *last = NULL;

	for (guint i = 0; i < instances->len; i++) {
		const struct pl_instance *instance = instances->pdata[i];

		if (!instance->spec || !instance->script)
			continue;
		if (pl_param_exists(instance->script, name))
			return instance->script;
		last = instance->script;
	}
	return last;
}

static bool check_param(const GPtrArray *instances, const char *param, GError **error)
{
	g_autofree char *name = g_strndup(param, strcspn(param, "="));
	const struct pl_script *script = script_for(instances, name);

	if (!script)
		return pl_fail(error, PL_ERROR_USAGE, "--param %s is for a script, and there is none", param);
	return pl_param_exists(script, name) || pl_param_fail_unknown(script, name, error);
}

static bool check_loose_option(const GPtrArray *instances, const struct pl_loose_option *option, struct pl_notes *notes,
			       GError **error)
{
	g_autofree char *name = param_name(option);
	const struct pl_script *script = script_for(instances, name);
	bool is_param = script && pl_param_exists(script, name);

	if (is_param && option->abbreviates)
		pl_note(notes, "--%s is short for --%s; set the script's parameter with --param %s=VALUE", option->name,
			option->abbreviates, name);
	if (is_param || option->abbreviates)
		return true;

	g_autoptr(GPtrArray) names = script ? pl_params_list(script) : NULL;
	g_autofree char *known = names && names->len ? pl_join_with_and(names) : NULL;

	return pl_fail(error, PL_ERROR_USAGE, "%s%s%s", option->refusal,
		       known ? ", and the script's parameters are " : "", known ?: "");
}

bool pl_script_params_check(const GPtrArray *instances, const struct pl_live_config *config, struct pl_notes *notes,
			    GError **error)
{
	const GArray *loose = config->loose_options;

	for (guint i = 0; loose && i < loose->len; i++)
		if (!check_loose_option(instances, &g_array_index(loose, struct pl_loose_option, i), notes, error))
			return false;
	for (guint i = 0; config->params && i < config->params->len; i++)
		if (!check_param(instances, config->params->pdata[i], error))
			return false;
	return true;
}
