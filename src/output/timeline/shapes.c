#include "output/timeline/shapes.h"

#define ENTER_PREFIX "syscalls:sys_enter_"
#define EXIT_PREFIX "syscalls:sys_exit_"

/* The fields that each shape needs. An event that lacks one is an instant. */
static const struct {
	const char *name;
	bool is_text;
} needed_fields[][3] = {
	[PL_SHAPE_PRINT] = { { "text", true } },
	[PL_SHAPE_SPAN_BEGIN] = { { "name", true } },
	[PL_SHAPE_SPAN_END] = { { "name", true } },
	[PL_SHAPE_COUNTER] = { { "name", true }, { "value", false } },
	[PL_SHAPE_CALL_ENTRY] = { { "id", false } },
	[PL_SHAPE_CALL_EXIT] = { { "id", false }, { "ret", false } },
	[PL_SHAPE_SWITCH] = { { "prev_comm", true }, { "prev_pid", false }, { "next_pid", false } },
};

/* An entry or an exit is half of a slice only when the other half was recorded too. */
static struct pl_shape_plan plan_call(const char *name, GHashTable *names)
{
	bool is_entry = g_str_has_prefix(name, ENTER_PREFIX);
	const char *call = name + strlen(is_entry ? ENTER_PREFIX : EXIT_PREFIX);
	g_autofree char *other = g_strconcat(is_entry ? EXIT_PREFIX : ENTER_PREFIX, call, NULL);

	if (!g_hash_table_contains(names, other))
		return (struct pl_shape_plan){};
	return (struct pl_shape_plan){ .shape = is_entry ? PL_SHAPE_CALL_ENTRY : PL_SHAPE_CALL_EXIT, .call = call };
}

static struct pl_shape_plan choose_shape(const struct pl_event *event, GHashTable *names)
{
	static const enum pl_shape by_role[] = {
		[PL_ROLE_PRINT] = PL_SHAPE_PRINT,
		[PL_ROLE_SPAN_BEGIN] = PL_SHAPE_SPAN_BEGIN,
		[PL_ROLE_SPAN_END] = PL_SHAPE_SPAN_END,
		[PL_ROLE_COUNTER] = PL_SHAPE_COUNTER,
	};
	struct pl_shape_plan plan = { .shape = event->role < G_N_ELEMENTS(by_role) ? by_role[event->role]
										   : PL_SHAPE_INSTANT };

	if (g_str_has_prefix(event->name, ENTER_PREFIX) || g_str_has_prefix(event->name, EXIT_PREFIX))
		return plan_call(event->name, names);
	if (!strcmp(event->name, "raw_syscalls:sys_enter") && g_hash_table_contains(names, "raw_syscalls:sys_exit"))
		plan.shape = PL_SHAPE_CALL_ENTRY;
	else if (!strcmp(event->name, "raw_syscalls:sys_exit"))
		plan.shape = PL_SHAPE_CALL_EXIT;
	else if (!strcmp(event->name, "sched:sched_switch"))
		plan.shape = PL_SHAPE_SWITCH;
	return plan;
}

static struct pl_shape_plan make_plan(const struct pl_event *event, GHashTable *names)
{
	struct pl_shape_plan plan = choose_shape(event, names);

	for (size_t i = plan.call ? 1 : 0; i < G_N_ELEMENTS(plan.fields) && needed_fields[plan.shape][i].name; i++) {
		struct pl_member *found = &plan.fields[i];

		if (!event->fields || !pl_type_find(event->fields, needed_fields[plan.shape][i].name, found))
			return (struct pl_shape_plan){};
		if (needed_fields[plan.shape][i].is_text
			    ? found->type->kind != PL_TYPE_CHARS && found->type->kind != PL_TYPE_STRING
			    : !pl_type_is_integer(found->type))
			return (struct pl_shape_plan){};
	}
	return plan;
}

struct pl_shape_plan *pl_plan_shapes(const struct pl_catalog *catalog)
{
	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
	struct pl_shape_plan *plans = g_new(struct pl_shape_plan, catalog->events->len);

	for (u32 i = 0; i < catalog->events->len; i++)
		g_hash_table_add(names, pl_catalog_event(catalog, i)->name);
	for (u32 i = 0; i < catalog->events->len; i++)
		plans[i] = make_plan(pl_catalog_event(catalog, i), names);
	return plans;
}
