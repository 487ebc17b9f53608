#include "probe/capture.h"

#include "kernel/btf_member.h"
#include "runtime/shared.h"
#include "runtime/steps.h"
#include "values/steps.h"

#define PLACE(places, i) (&g_array_index(places, struct pl_captured_place, i))

static void free_event(void *data)
{
	struct pl_captured_event *event = data;

	pl_shape_free(event->shape);
	g_free(event->name);
	g_free(event);
}

struct pl_capture_request *pl_capture_request_new(struct pl_capture_request wanted)
{
	wanted.events = g_ptr_array_new_with_free_func(free_event);
	wanted.places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return g_memdup2(&wanted, sizeof(wanted));
}

void pl_capture_request_free(struct pl_capture_request *request)
{
	g_ptr_array_unref(request->events);
	g_hash_table_unref(request->places);
	g_free(request);
}

static void clear_place(void *element)
{
	struct pl_captured_place *place = element;

	g_free(place->function);
	g_array_unref(place->variables);
}

GArray *pl_captured_places_new(void)
{
	GArray *places = g_array_new(false, false, sizeof(struct pl_captured_place));

	g_array_set_clear_func(places, clear_place);
	return places;
}

static bool follows_calls(const struct pl_capture_request *request)
{
	return request->role == PL_ROLE_CALL || request->role == PL_ROLE_RETURN;
}

/* Each source file has its own copy of a type, so the copies of a function are compared by their types' names. */
static char *signature_of(const struct pl_captured_place *place)
{
	GString *signature = g_string_new(place->function);

	for (guint i = 0; i < place->variables->len; i++) {
		const struct pl_variable *variable = &g_array_index(place->variables, struct pl_variable, i);
		struct pl_source_type *type = variable->type;

		g_string_append_printf(signature, "\n%s", variable->name);
		for (u32 depth = 0; type && depth < PL_MAX_POINTER_DEPTH; depth++) {
			bool has_target = type->kind == PL_SOURCE_POINTER || type->kind == PL_SOURCE_ARRAY;

			g_string_append_printf(signature, " %d %s %" PRIu64, type->kind, type->name, type->size);
			type = has_target ? pl_source_target(type) : NULL;
		}
	}
	return g_string_free(signature, false);
}

static GHashTable *taken_names(const struct pl_capture_request *request)
{
	GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);

	for (guint i = 0; i < request->catalog->events->len; i++)
		g_hash_table_add(names, pl_catalog_event(request->catalog, i)->name);
	for (guint i = 0; i < request->events->len; i++)
		g_hash_table_add(names, ((struct pl_captured_event *)request->events->pdata[i])->name);
	return names;
}

/* As in perf, overloads are NAME, NAME_1 and so on. A tree of calls shows the functions' own names. */
static char *name_event(const struct pl_capture_request *request, const char *function, GHashTable *taken)
{
	g_autofree char *stem = g_strdup(request->name) ?: g_strconcat(request->system, ":", function, NULL);
	char *name = g_strdup(stem);

	for (u32 number = 1; !follows_calls(request) && g_hash_table_contains(taken, name); number++) {
		g_free(name);
		name = g_strdup_printf("%s_%u", stem, number);
	}
	g_hash_table_add(taken, name);
	return name;
}

bool pl_capture_claim(struct pl_probe_env *env, const struct pl_capture_request *request, const char *key)
{
	if (request->returns)
		return g_hash_table_contains(request->returns->places, key);
	return request->role != PL_ROLE_RETURN || g_hash_table_add(pl_probe_env_table(env, "followed"), g_strdup(key));
}

static u32 number_function(struct pl_probe_env *env, const char *function)
{
	GHashTable *numbers = pl_probe_env_table(env, "counted");

	if (!g_hash_table_contains(numbers, function))
		g_hash_table_insert(numbers, g_strdup(function), GUINT_TO_POINTER(g_hash_table_size(numbers)));
	return GPOINTER_TO_UINT(g_hash_table_lookup(numbers, function));
}

static void add_event(struct pl_probe_env *env, struct pl_capture_request *request, const GPtrArray *copies,
		      GHashTable *taken)
{
	const struct pl_captured_place *first = copies->pdata[0];
	struct pl_captured_event *event = g_new(struct pl_captured_event, 1);
	u32 offset = PL_RAW_HEADER_SIZE + (follows_calls(request) ? sizeof(struct pl_call_place) : 0);
	g_autoptr(GPtrArray) variables = g_ptr_array_new();

	for (guint i = 0; i < copies->len; i++) {
		struct pl_captured_place *copy = copies->pdata[i];

		copy->event = event;
		g_ptr_array_add(variables, copy->variables);
	}
	event->name = name_event(request, first->function, taken);
	event->function = request->only_counts ? number_function(env, first->function) : 0;
	event->shape = pl_shape_new(env->types, variables, &request->limits, offset);
	g_ptr_array_add(request->events, event);
	if (event->shape->is_cut && !follows_calls(request))
		pl_note(env->notes,
			"an event has at most %u fields, so some large structs are left out, or stay addresses%s",
			request->limits.fields,
			request->limits.fields < PL_MAX_SHAPE_FIELDS
				? "; /fields=" G_STRINGIFY(PL_MAX_SHAPE_FIELDS) "/ allows more"
				: "");
}

void pl_capture_places(struct pl_probe_env *env, struct pl_capture_request *request, GArray *places)
{
	g_autoptr(GHashTable) by_signature = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GPtrArray) functions = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
	g_autoptr(GHashTable) taken = taken_names(request);

	if (follows_calls(request))
		pl_btf_member_offset(env->kernel_btf, pl_btf_struct(env->kernel_btf, "task_struct"), "pid",
				     &request->tid_offset);
	for (guint i = 0; i < places->len; i++) {
		g_autofree char *signature = signature_of(PLACE(places, i));
		GPtrArray *copies = g_hash_table_lookup(by_signature, signature);

		if (!copies) {
			copies = g_ptr_array_new();
			g_ptr_array_add(functions, copies);
			g_hash_table_insert(by_signature, g_steal_pointer(&signature), copies);
		}
		PLACE(places, i)->number = request->numbers++;
		g_ptr_array_add(copies, PLACE(places, i));
	}
	for (guint i = 0; i < functions->len; i++)
		add_event(env, request, functions->pdata[i], taken);
}

static void clear_plan(void *plan)
{
	g_array_unref(((struct pl_plan *)plan)->steps);
}

void pl_site_add_plan(struct pl_site *site, const struct pl_captured_place *place, const struct pl_plan_source *source)
{
	if (!site->plans) {
		site->plans = g_array_new(false, false, sizeof(struct pl_plan));
		g_array_set_clear_func(site->plans, clear_plan);
	}
	if (site->plans->len &&
	    g_array_index(site->plans, struct pl_plan, site->plans->len - 1).number == place->number)
		return;

	const struct pl_capture_request *request = site->probe->capture;
	const struct pl_plan plan = { place->number, place->event, g_array_new(false, false, sizeof(struct pl_step)) };

	if (follows_calls(request) && source->in_kernel)
		pl_steps_of_kernel_place(plan.steps, PL_RAW_HEADER_SIZE, request->tid_offset);
	else if (follows_calls(request))
		pl_steps_of_call_place(plan.steps, PL_RAW_HEADER_SIZE, &source->entry_sp, source->in_go,
				       source->place_flags, request->tid_offset);
	pl_steps_of_variables(plan.steps, place->event->shape, source->variables, source->in_kernel);
	g_array_append_val(site->plans, plan);
}

u64 pl_site_plan_registers(const struct pl_site *site, u32 number)
{
	u64 registers = 0;

	for (guint i = 0; site->plans && i < site->plans->len; i++) {
		const struct pl_plan *plan = &g_array_index(site->plans, struct pl_plan, i);

		for (guint j = 0; plan->number == number && j < plan->steps->len; j++) {
			const struct pl_step *step = &g_array_index(plan->steps, struct pl_step, j);

			if (step->kind == PL_STEP_ADD_REGISTER)
				registers |= pl_register_bit(step->from * (int)sizeof(u64));
		}
	}
	return registers;
}
