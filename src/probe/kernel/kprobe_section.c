#include "probe/kernel/kprobe_section.h"

#include "probe/hit_names.h"
#include "probe/kernel/kprobe_site.h"
#include "symbols/names.h"

struct resolver {
	const struct pl_section *section;
	struct pl_probe_env *env;
	struct pl_kernel_functions *functions;
	const GArray *places;
};

static char *function_at(const struct pl_kernel_place *place)
{
	const char *name = place->debug.symbol ? pl_place_function(&place->debug) : place->point.symbol->name;
	size_t stem;

	pl_name_classify(name, &stem);
	return g_strndup(name, stem);
}

static bool make_prologue(const struct resolver *resolver, const struct pl_kernel_place *place,
			  struct pl_prologue *prologue, GError **error)
{
	const struct pl_section *section = resolver->section;
	struct pl_prototype prototype;

	*prologue = (struct pl_prologue){ 0 };
	if (!section->argument_count)
		return true;
	if (!place->is_entry && place->debug.symbol)
		return pl_prologue_add_from_dwarf(prologue, resolver->env, section,
						  pl_kernel_functions_vmlinux(resolver->functions, NULL), &place->debug,
						  true, error);
	pl_prototype_of_function(
		&prototype,
		place->is_entry ? pl_kernel_functions_describe(resolver->functions, place->point.symbol) : NULL,
		PL_SAVED_REGISTERS);
	return pl_prototype_fill_prologue(&prototype, resolver->env, section, prologue, error);
}

/* An inlined copy that lacks an argument is still probed, with err set, if another place has it. */
static bool make_prologue_of_copy(const struct resolver *resolver, const struct pl_kernel_place *place,
				  struct pl_prologue *prologue, GError **error)
{
	const struct pl_kernel_place *places = (struct pl_kernel_place *)resolver->places->data;
	g_autoptr(GError) failure = NULL;

	if (make_prologue(resolver, place, prologue, &failure))
		return true;
	for (guint i = 0; place->debug.is_inlined && i < resolver->places->len; i++) {
		if (!make_prologue(resolver, &places[i], prologue, NULL))
			continue;
		pl_note(resolver->env->notes, "err is set for the copy in %s: %s", place->point.symbol->name,
			failure->message);
		prologue->is_unreadable = true;
		return true;
	}
	g_propagate_error(error, g_steal_pointer(&failure));
	return false;
}

/* A kprobe's saved ip is past the probed instruction on x86-64. */
static struct pl_location ip_of(const struct pl_section *section, const struct pl_kprobe_point *point)
{
	return section->is_return || !point->symbol->address
		       ? pl_location_of_register(pl_machine.ip)
		       : pl_location_of_constant(point->symbol->address + point->offset);
}

bool pl_kprobe_resolve_section(const struct pl_kprobe_request *request, struct pl_probe_env *env,
			       struct pl_kernel_functions *functions, const GArray *places, GError **error)
{
	const struct resolver resolver = { request->section, env, functions, places };
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	g_autofree guint *ordinals = g_new(guint, places->len);
	u32 first;

	for (guint i = 0; i < places->len; i++) {
		g_autofree char *name = function_at(&g_array_index(places, struct pl_kernel_place, i));

		if (g_ptr_array_find_with_equal_func(names, name, g_str_equal, &ordinals[i]))
			continue;
		ordinals[i] = names->len;
		g_ptr_array_add(names, g_steal_pointer(&name));
	}
	if (!pl_hit_names_take(env, request->section, names->len, &first, error))
		return false;
	for (guint i = 0; i < places->len; i++) {
		const struct pl_kernel_place *place = &g_array_index(places, struct pl_kernel_place, i);
		struct pl_site *site = pl_kprobe_site_add_at(request, functions, place, NULL);
		struct pl_prologue *prologue = &((struct pl_kprobe_site *)site->data)->prologue;

		if (!make_prologue_of_copy(&resolver, place, prologue, error))
			return false;
		prologue->ip = ip_of(request->section, &place->point);
		pl_prologue_describe(prologue, env, request->section, first + ordinals[i], site);
	}
	return true;
}
