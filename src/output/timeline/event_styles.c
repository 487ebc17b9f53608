#include "output/timeline/event_styles.h"

#define ENTER_PREFIX "syscalls:sys_enter_"
#define EXIT_PREFIX "syscalls:sys_exit_"

/* The fields that each role needs. An event that lacks one is an instant. */
static const struct {
	const char *name;
	bool is_text;
} needed_fields[][PL_STYLE_FIELDS] = {
	[PL_TIMELINE_AS_PRINT] = { { "text", true } },
	[PL_TIMELINE_AS_SPAN_BEGIN] = { { "name", true } },
	[PL_TIMELINE_AS_SPAN_END] = { { "name", true } },
	[PL_TIMELINE_AS_COUNTER] = { { "name", true }, { "value", false } },
	[PL_TIMELINE_AS_CALL_ENTRY] = { { "id", false } },
	[PL_TIMELINE_AS_CALL_EXIT] = { { "id", false }, { "ret", false } },
	[PL_TIMELINE_AS_SWITCH] = { { "prev_comm", true },
				    { "prev_pid", false },
				    { "next_pid", false },
				    { "prev_state", false } },
	[PL_TIMELINE_AS_WAKING] = { { "pid", false } },
	[PL_TIMELINE_AS_WAKEUP] = { { "pid", false } },
	[PL_TIMELINE_AS_EXEC] = { { "line", true } },
};

/* An entry or an exit is half of a slice only when the other half was recorded too. */
static struct pl_event_style style_of_call(const char *name, GHashTable *names)
{
	bool is_entry = g_str_has_prefix(name, ENTER_PREFIX);
	const char *call = name + strlen(is_entry ? ENTER_PREFIX : EXIT_PREFIX);
	g_autofree char *other = g_strconcat(is_entry ? EXIT_PREFIX : ENTER_PREFIX, call, NULL);

	if (!g_hash_table_contains(names, other))
		return (struct pl_event_style){};
	return (struct pl_event_style){ .role = is_entry ? PL_TIMELINE_AS_CALL_ENTRY : PL_TIMELINE_AS_CALL_EXIT,
					.call = call };
}

static struct pl_event_style choose_role(const struct pl_event *event, GHashTable *names)
{
	static const enum pl_timeline_role by_role[] = {
		[PL_ROLE_PRINT] = PL_TIMELINE_AS_PRINT,
		[PL_ROLE_SPAN_BEGIN] = PL_TIMELINE_AS_SPAN_BEGIN,
		[PL_ROLE_SPAN_END] = PL_TIMELINE_AS_SPAN_END,
		[PL_ROLE_COUNTER] = PL_TIMELINE_AS_COUNTER,
	};
	struct pl_event_style style = { .role = event->role < G_N_ELEMENTS(by_role) ? by_role[event->role]
										    : PL_TIMELINE_AS_INSTANT };

	if (g_str_has_prefix(event->name, ENTER_PREFIX) || g_str_has_prefix(event->name, EXIT_PREFIX))
		return style_of_call(event->name, names);
	if (!strcmp(event->name, "raw_syscalls:sys_enter") && g_hash_table_contains(names, "raw_syscalls:sys_exit"))
		style.role = PL_TIMELINE_AS_CALL_ENTRY;
	else if (!strcmp(event->name, "raw_syscalls:sys_exit"))
		style.role = PL_TIMELINE_AS_CALL_EXIT;
	else if (!strcmp(event->name, "sched:sched_switch"))
		style.role = PL_TIMELINE_AS_SWITCH;
	else if (!strcmp(event->name, "sched:sched_waking") || !strcmp(event->name, "sched:sched_wakeup_new"))
		style.role = PL_TIMELINE_AS_WAKING;
	else if (!strcmp(event->name, "sched:sched_wakeup"))
		style.role = PL_TIMELINE_AS_WAKEUP;
	else if (!strcmp(event->name, "execs:exec") || !strcmp(event->name, "wall:exec"))
		style.role = PL_TIMELINE_AS_EXEC;
	return style;
}

static bool has_kind(const struct pl_type *type, bool is_text)
{
	if (is_text)
		return type->kind == PL_TYPE_CHARS || type->kind == PL_TYPE_STRING;
	return pl_type_is_integer(type);
}

static struct pl_event_style style_of(const struct pl_event *event, GHashTable *names)
{
	struct pl_event_style style = choose_role(event, names);

	for (size_t i = style.call ? 1 : 0; i < G_N_ELEMENTS(style.fields) && needed_fields[style.role][i].name; i++) {
		struct pl_member *found = &style.fields[i];

		if (!event->fields || !pl_type_find(event->fields, needed_fields[style.role][i].name, found))
			return (struct pl_event_style){};
		if (!has_kind(found->type, needed_fields[style.role][i].is_text))
			return (struct pl_event_style){};
	}
	return style;
}

struct pl_event_style *pl_event_styles(const struct pl_catalog *catalog)
{
	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
	struct pl_event_style *styles = g_new(struct pl_event_style, catalog->events->len);

	for (u32 i = 0; i < catalog->events->len; i++)
		g_hash_table_add(names, pl_catalog_event(catalog, i)->name);
	for (u32 i = 0; i < catalog->events->len; i++)
		styles[i] = style_of(pl_catalog_event(catalog, i), names);
	return styles;
}
