#include "probe/hit_names.h"

/* Perf's own limit. */
#define MAX_EVENTS_OF_SECTION 128

bool pl_hit_names_take(struct pl_probe_env *env, const struct pl_section *section, u32 count, u32 *first,
		       GError **error)
{
	g_autofree char *key = g_strconcat(PL_SECTION_GROUP ":", section->name, section->is_return ? "%" : "", NULL);

	*first = GPOINTER_TO_UINT(g_datalist_get_data(&env->shared, key));
	if (*first && !section->force)
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "another program already makes the event " PL_SECTION_GROUP ":%s\n"
			       "rename one, or start this section with force=yes; to have a number added",
			       section->name);
	if (count > MAX_EVENTS_OF_SECTION)
		return pl_fail(
			error, PL_ERROR_SCRIPT,
			"'%s' stands for %u functions, and a section may have %d; narrow it, or use KPROBE() or UPROBE()",
			section->text, count, MAX_EVENTS_OF_SECTION);
	g_datalist_set_data(&env->shared, key, GUINT_TO_POINTER(*first + count));
	return true;
}
