#include "probe/kernel/kprobe_capture.h"

#include "probe/capture.h"
#include "runtime/shared.h"
#include "symbols/names.h"

#define PLACE(places, i) (&g_array_index(places, struct pl_kernel_place, i))

bool pl_kprobe_keep_entries(const struct pl_kprobe_request *request, GArray *places, struct pl_notes *notes,
			    GError **error)
{
	guint all = places->len;

	for (guint i = places->len; i-- > 0;)
		if (!PLACE(places, i)->is_entry)
			g_array_remove_index(places, i);
	if (!places->len)
		return pl_fail(error, PL_ERROR_SCRIPT, "%s is only inlined; a script's KPROBE() probes such copies",
			       request->function);
	if (places->len < all)
		pl_note(notes, "the inlined copies of %s are not seen; a script's KPROBE() probes them",
			request->function);
	return true;
}

void pl_kprobe_keep_claimed(const struct pl_kprobe_request *request, struct pl_probe_env *env, GArray *places)
{
	for (guint i = places->len; i-- > 0;) {
		g_autofree char *key = g_strdup_printf("%p", (const void *)PLACE(places, i)->point.symbol);

		if (pl_capture_claim(env, request->probe->capture, key))
			g_hash_table_add(request->probe->capture->places, g_steal_pointer(&key));
		else
			g_array_remove_index(places, i);
	}
}

static struct pl_source_types *types_of(struct pl_probe_env *env, const struct btf *btf)
{
	g_autofree char *key = g_strdup_printf("types of %p", (const void *)btf);

	if (!g_datalist_get_data(&env->shared, key))
		g_datalist_set_data_full(&env->shared, key, pl_source_types_new(env->types, NULL, btf),
					 (GDestroyNotify)pl_source_types_free);
	return g_datalist_get_data(&env->shared, key);
}

static void add_parameter(GArray *variables, struct pl_source_types *types, const char *name,
			  const struct pl_parameter *parameter)
{
	struct pl_source_type *type = parameter->type ? pl_source_type_of_btf(types, parameter->type)
						      : pl_source_integer(types, sizeof(u64), false, PL_HINT_HEX);
	struct pl_variable *variable = pl_variables_add(variables, name, type);

	if (type->size > 2 * sizeof(u64)) {
		pl_variable_add_missing(variable, 0, type->size, PL_BEYOND_REACH);
		return;
	}
	pl_variable_add_piece(variable, 0, MIN(type->size, sizeof(u64)), parameter->location, false);
	if (type->size > sizeof(u64))
		pl_variable_add_piece(variable, sizeof(u64), type->size - sizeof(u64), parameter->second_word, false);
}

static GArray *variables_of(const struct pl_kprobe_request *request, struct pl_probe_env *env,
			    const struct pl_kernel_function *function, enum pl_saved saved)
{
	struct pl_source_types *types = types_of(env, function ? function->btf : env->kernel_btf);
	GArray *variables = pl_variables_new();
	struct pl_prototype prototype;

	if (request->probe->capture->only_counts)
		return variables;
	pl_prototype_of_function(&prototype, function, saved);
	if (request->is_return && prototype.has_result)
		add_parameter(variables, types, "result", &prototype.result);
	for (u32 i = 0; !request->is_return && i < (function ? prototype.count : pl_machine.argument_count); i++) {
		const struct pl_parameter *parameter = &prototype.parameters[i];
		g_autofree char *numbered = g_strdup_printf("arg%u", i);

		add_parameter(variables, types, parameter->name[0] ? parameter->name : numbered, parameter);
	}
	return variables;
}

/* The compiler may have moved a clone's arguments, so they are only registers. */
static const struct pl_kernel_function *describe(struct pl_probe_env *env, struct pl_kernel_functions *functions,
						 const struct pl_kernel_place *place,
						 const struct pl_kprobe_request *request)
{
	const struct pl_kernel_function *function = pl_kernel_functions_describe(functions, place->point.symbol);

	if (request->probe->capture->only_counts)
		return NULL;
	if (function && (request->is_return || !place->is_clone) && !place->is_ambiguous)
		return function;
	pl_note(env->notes,
		"the kernel's types do not describe every probed function, so some have registers as fields: "
		"arg0 and on, and result");
	return NULL;
}

static void plan_site(const struct pl_kprobe_request *request, struct pl_probe_env *env, struct pl_site *site,
		      const GArray *places, const GArray *captured)
{
	struct pl_kprobe_site *kprobe = site->data;
	enum pl_saved saved = site->attr.type == BPF_PROG_TYPE_TRACING ? PL_SAVED_WORDS : PL_SAVED_REGISTERS;
	guint next = 0;

	/* A site has its points in the order of the places. */
	for (guint i = 0; i < places->len && next < kprobe->points->len; i++) {
		struct pl_kprobe_point *point = &g_array_index(kprobe->points, struct pl_kprobe_point, next);
		const struct pl_captured_place *place = &g_array_index(captured, struct pl_captured_place, i);

		if (point->symbol != PLACE(places, i)->point.symbol)
			continue;

		g_autoptr(GArray) variables =
			variables_of(request, env, describe(env, kprobe->functions, PLACE(places, i), request), saved);

		pl_site_add_plan(site, place, &(struct pl_plan_source){ .variables = variables, .in_kernel = true });
		point->cookie = PL_COOKIE(place->number, 0);
		next++;
	}
}

void pl_kprobe_capture(const struct pl_kprobe_request *request, struct pl_probe_env *env,
		       struct pl_kernel_functions *functions, const GArray *places)
{
	g_autoptr(GArray) captured = pl_captured_places_new();

	for (guint i = 0; i < places->len; i++) {
		const struct pl_kernel_function *function = describe(env, functions, PLACE(places, i), request);
		const struct pl_captured_place place = {
			.function = g_strdup(PLACE(places, i)->point.symbol->name),
			.variables = variables_of(request, env, function, PL_SAVED_REGISTERS),
		};

		g_array_append_val(captured, place);
	}
	pl_capture_places(env, request->probe->capture, captured);
	for (guint i = 0; i < request->probe->sites->len; i++)
		plan_site(request, env, request->probe->sites->pdata[i], places, captured);
}
