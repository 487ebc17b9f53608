#include "probe/lists.h"

#include "object/probe.h"

bool pl_list_takes_place(struct pl_probe_env *env, const struct pl_probe *probe, const char *format, ...)
{
	va_list arguments;

	if (!probe->is_listed)
		return true;
	va_start(arguments, format);

	g_autofree char *place = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	return g_hash_table_add(pl_probe_env_table(env, "places of lists"),
				g_strdup_printf("%p %s %s", (void *)probe->script, probe->function, place));
}

bool pl_probes_share_list(const struct pl_probe *left, const struct pl_probe *right)
{
	return left != right && left->is_listed && left->script == right->script &&
	       !strcmp(left->function, right->function);
}
