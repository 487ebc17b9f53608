#include "probe/libbpf/choice.h"

#include "base/escape.h"
#include "object/written.h"
#include "probe/kinds.h"
#include "probe/libbpf/sections.h"

#define MAX_REASONS 3

enum fate {
	FATE_ATTACHED,
	FATE_PLACELESS,
	FATE_LACKING,
	FATE_ALTERNATIVE, /* another program runs in its stead */
};

struct program {
	struct pl_probe *probe;
	const struct pl_section_kind *kind; /* may be NULL */
	char *kernel_place;		    /* NULL for any other program */
	enum fate fate;
	GError *why; /* it is lacking */
};

struct choice {
	struct pl_probe_env *env;
	struct pl_script *script;
	struct program *programs;
	u32 count;
	/* These two are read when they are first needed. */
	GPtrArray *functions;
	GHashTable *written;
};

#define for_each_program(each, choice) \
	for (struct program *each = (choice)->programs; each < (choice)->programs + (choice)->count; each++)

static void leave_out(struct program *program, enum fate fate)
{
	program->fate = fate;
	program->probe->is_absent = true;
	g_ptr_array_set_size(program->probe->sites, 0);
}

/* Adds to the error of a program that cannot run where its section says. */
static void offer_terms(const struct choice *choice, const struct program *program, GError **error)
{
	const char *function = program->probe->function;

	if (!error)
		return;

	GString *message = g_string_new((*error)->message);

	if (strstr(program->probe->section, "/proc/self/"))
		g_string_append(message, "\nin a section, /proc/self stands for the program's own loader");
	if (program->kind)
		g_string_append_printf(message, "\nthe term prog:%s.at='%s' gives it another place", function,
				       program->kind->place_form);
	if (choice->count > 1)
		g_string_append_printf(message, "\nto run the other programs without it, add the term prog:%s.off",
				       function);
	g_free((*error)->message);
	(*error)->message = g_string_free(message, false);
}

static bool resolve(struct choice *choice, struct program *program, GError **error)
{
	struct pl_probe *probe = program->probe;
	const struct pl_section_kind *kind = program->kind;
	bool has_place = kind && pl_probe_has_place(probe);
	/* A sample filter gets its events later. */
	bool needs_place = kind && kind->family != PL_FAMILY_SAMPLED;
	bool may_be_called =
		!strchr(probe->section, '/') && pl_object_calls_helper(choice->script->object, BPF_FUNC_tail_call);

	if (needs_place && !has_place && probe->section != probe->object_section)
		return pl_fail(error, PL_ERROR_USAGE, "%s cannot go to '%s'; its place has the form %s",
			       probe->function, strchr(probe->section, '/') + 1, kind->place_form);
	if (needs_place && !has_place && !may_be_called && probe->is_required)
		return pl_fail(error, PL_ERROR_USAGE, "%s has no place; give it one with the term prog:%s.at='%s'",
			       probe->function, probe->function, kind->place_form);
	if (needs_place && !has_place && !may_be_called) {
		leave_out(program, FATE_PLACELESS);
		return true;
	}
	if (has_place && (kind->family == PL_FAMILY_TRACEPOINT || kind->family == PL_FAMILY_KERNEL_FUNCTION))
		program->kernel_place = pl_probe_kernel_place(probe);
	probe->may_be_lacking = program->kernel_place && !probe->is_required;
	if (pl_probe_resolve(choice->env, probe, probe->may_be_lacking ? &program->why : error))
		return true;
	if (probe->may_be_lacking) {
		leave_out(program, FATE_LACKING);
		return true;
	}
	if (!probe->is_required)
		offer_terms(choice, program, error);
	return false;
}

/* Two programs that keep their results apart cannot count an event twice. */
static bool share_results(struct choice *choice, const struct pl_probe *first, const struct pl_probe *second)
{
	const struct pl_object *object = choice->script->object;

	if (!choice->functions) {
		choice->functions = pl_functions_read(object);
		choice->written = pl_written_symbols(object, choice->functions);
	}

	g_autoptr(GHashTable) of_first = pl_function_reach(object, choice->functions, first->function);
	g_autoptr(GHashTable) of_second = pl_function_reach(object, choice->functions, second->function);

	pl_object_for_each_symbol(symbol, object)
		if (g_hash_table_contains(choice->written, symbol) && g_hash_table_contains(of_first, symbol) &&
		    g_hash_table_contains(of_second, symbol))
			return true;
	return false;
}

static bool are_rivals(struct choice *choice, const struct program *first, const struct program *second)
{
	if (!first->kernel_place || g_strcmp0(first->kernel_place, second->kernel_place) != 0 ||
	    first->kind->family != second->kind->family || first->kind->way == second->kind->way)
		return false;
	if (first->kind->family == PL_FAMILY_KERNEL_FUNCTION && first->kind->is_return != second->kind->is_return)
		return false;
	return share_results(choice, first->probe, second->probe);
}

static bool go_together(const struct program *first, const struct program *second)
{
	return !g_strcmp0(first->kernel_place, second->kernel_place) && first->kind->family == second->kind->family &&
	       first->kind->way == second->kind->way;
}

/* Whether the programs that go with @program have both a function's entry and its return. */
static bool has_both_ends(const struct choice *choice, const struct program *program)
{
	for_each_program(other, choice)
		if (other->fate == FATE_ATTACHED && go_together(program, other) &&
		    other->kind->is_return != program->kind->is_return)
			return true;
	return false;
}

/* A kprobe and its kretprobe hand each other data, so they are kept or dropped as a pair. */
static bool is_better(const struct choice *choice, const struct program *program, const struct program *rival)
{
	if (program->probe->is_required || rival->probe->is_required)
		return !rival->probe->is_required;
	if (has_both_ends(choice, program) != has_both_ends(choice, rival))
		return has_both_ends(choice, program);
	return program->kind->way < rival->kind->way;
}

static void drop_alternatives_to(struct choice *choice, const struct program *program)
{
	for_each_program(rival, choice) {
		if (rival->fate == FATE_ALTERNATIVE || !are_rivals(choice, program, rival))
			continue;
		if (rival->fate == FATE_LACKING)
			rival->fate = FATE_ALTERNATIVE;
		if (rival->fate == FATE_ATTACHED && rival > program && program->probe->is_required &&
		    rival->probe->is_required)
			pl_note(choice->env->notes, "both %s and %s run, so an event may count twice",
				program->probe->function, rival->probe->function);
		if (rival->fate != FATE_ATTACHED || !is_better(choice, program, rival))
			continue;
		for_each_program(loser, choice)
			if (go_together(rival, loser) && !loser->probe->is_required)
				leave_out(loser, FATE_ALTERNATIVE);
	}
}

/* "a, b and c", or NULL for none. */
static char *join(const GPtrArray *names)
{
	g_autofree char *text = names->len ? pl_join_with_and(names) : NULL;

	return text ? pl_escaped(text) : NULL;
}

static void add_name(GPtrArray *names, const char *name)
{
	if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
		g_ptr_array_add(names, (void *)name);
}

static char *names_with(const struct choice *choice, enum fate fate)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	for_each_program(program, choice)
		if (program->fate == fate)
			add_name(names, program->probe->function);
	return join(names);
}

static const struct program *first_with(const struct choice *choice, enum fate fate)
{
	for_each_program(program, choice)
		if (program->fate == fate)
			return program;
	return NULL;
}

/* NULL when all have a place. */
static char *ask_for_places(const struct choice *choice)
{
	const struct program *first = first_with(choice, FATE_PLACELESS);
	g_autofree char *names = names_with(choice, FATE_PLACELESS);

	if (!first)
		return NULL;
	return g_strdup_printf("%s leaves the place of %s to its loader; give one with a term, as in "
			       "\"%s/prog:%s.at='%s'/\"",
			       choice->script->path, names, choice->script->path, first->probe->function,
			       first->kind->place_form);
}

void pl_libbpf_note_lacking(struct pl_notes *notes, const struct pl_probe *probe, const GError *why)
{
	pl_note(notes, "going on without %s: %.*s", probe->function, (int)strcspn(why->message, "\n"), why->message);
}

static void note_lacking(const struct choice *choice)
{
	g_autoptr(GPtrArray) others = g_ptr_array_new();
	u32 count = 0;

	for_each_program(program, choice) {
		if (program->fate != FATE_LACKING)
			continue;
		if (++count <= MAX_REASONS)
			pl_libbpf_note_lacking(choice->env->notes, program->probe, program->why);
		else
			add_name(others, program->probe->function);
	}

	g_autofree char *names = join(others);

	if (names)
		pl_note(choice->env->notes, "also going on without %s; the term prog:NAME.on shows why", names);
}

static void note_alternatives(struct choice *choice)
{
	g_autoptr(GPtrArray) winners = g_ptr_array_new();

	for_each_program(program, choice)
		for_each_program(rival, choice)
			if (program->fate == FATE_ATTACHED && rival->fate == FATE_ALTERNATIVE &&
			    are_rivals(choice, program, rival))
				add_name(winners, program->probe->function);

	g_autofree char *attached = join(winners), *dropped = names_with(choice, FATE_ALTERNATIVE);

	if (attached)
		pl_note(choice->env->notes,
			"running %s in place of %s, for the same events; the term prog:NAME.on chooses", attached,
			dropped);
}

static void note_target_check(const struct choice *choice)
{
	g_autoptr(GPtrArray) checked = g_ptr_array_new();

	for_each_program(program, choice)
		if (program->fate == FATE_ATTACHED && program->kernel_place && !program->probe->any_task &&
		    !pl_probe_fires_in_own_task(program->probe))
			add_name(checked, program->probe->function);

	g_autofree char *names = join(checked);

	if (names)
		pl_note(choice->env->notes,
			"%s will miss what interrupts and other tasks do for the target, such as a wake-up or the end "
			"of an I/O; the term prog:%s.any-task lets in every task",
			names, checked->len == 1 ? names : "*");
}

static bool has_any_probe(const struct pl_script *script)
{
	for (guint i = 0; i < script->probes->len; i++)
		if (!((struct pl_probe *)script->probes->pdata[i])->is_absent)
			return true;
	return false;
}

static bool fail_with_none_left(const struct choice *choice, GError **error)
{
	const struct program *lacking = first_with(choice, FATE_LACKING);
	g_autofree char *places = ask_for_places(choice);

	if (places)
		return pl_fail(error, PL_ERROR_SCRIPT, "%s", places);
	if (!lacking)
		return pl_fail(error, PL_ERROR_USAGE,
			       "the terms turn off every program of %s; turn one on with prog:NAME.on",
			       choice->script->path);
	if (lacking->why->code != PL_ERROR_SCRIPT)
		return pl_fail(error, lacking->why->code, "%s", lacking->why->message);
	return pl_fail(
		error, PL_ERROR_SCRIPT, "%s\nno program of %s can run; the term prog:%s.at=%s gives one another place",
		lacking->why->message, choice->script->path, lacking->probe->function, lacking->kind->place_form);
}

static bool choose(struct choice *choice, GError **error)
{
	for_each_program(program, choice)
		if (!resolve(choice, program, error))
			return false;
	for_each_program(program, choice)
		if (program->fate == FATE_ATTACHED)
			drop_alternatives_to(choice, program);
	if (!has_any_probe(choice->script))
		return fail_with_none_left(choice, error);

	g_autofree char *places = ask_for_places(choice);

	if (places)
		pl_note(choice->env->notes, "%s", places);
	note_lacking(choice);
	note_alternatives(choice);
	if (!choice->env->all_tasks)
		note_target_check(choice);
	return true;
}

bool pl_libbpf_probes_resolve(struct pl_probe_env *env, struct pl_script *script, GError **error)
{
	g_autofree struct program *programs = g_new0(struct program, script->probes->len);
	struct choice choice = { env, script, .programs = programs };

	for (guint i = 0; i < script->probes->len; i++) {
		struct pl_probe *probe = script->probes->pdata[i];

		if (pl_probe_is_for_libbpf(probe) && !probe->is_absent && !probe->is_optional)
			programs[choice.count++] = (struct program){ probe, .kind = pl_section_kind_of(probe) };
	}

	bool is_done = choose(&choice, error);

	for_each_program(program, &choice) {
		g_free(program->kernel_place);
		g_clear_error(&program->why);
	}
	g_clear_pointer(&choice.functions, g_ptr_array_unref);
	g_clear_pointer(&choice.written, g_hash_table_unref);
	return is_done;
}
