#include "probe/lists.h"

#include "object/probe.h"

#define PLACES "places of lists"

bool pl_list_takes_place(struct pl_probe_env *env, const struct pl_probe *probe, const char *format, ...)
{
	va_list arguments;

	if (!probe->is_listed)
		return true;
	va_start(arguments, format);

	g_autofree char *place = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	if (!g_datalist_get_data(&env->shared, PLACES))
		g_datalist_set_data_full(&env->shared, PLACES,
					 g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
					 (GDestroyNotify)g_hash_table_unref);
	return g_hash_table_add(g_datalist_get_data(&env->shared, PLACES),
				g_strdup_printf("%p %s %s", (void *)probe->script, probe->function, place));
}

bool pl_probes_share_list(const struct pl_probe *left, const struct pl_probe *right)
{
	return left != right && left->is_listed && left->script == right->script &&
	       !strcmp(left->function, right->function);
}
