#include "object/inferred.h"

#include <bpf/btf.h>

#include "object/expression.h"
#include "spec/user_target.h"

#define BODY_SUFFIX "_body"

/* A function's variable, which BTF calls "FUNCTION.NAME". */
struct local {
	u32 type_id; /* what it points to; 0 when there is none */
	const char *full_name;
};

static struct local find_local(const struct btf *btf, const char *prefix, u32 number)
{
	g_autofree char *ending = g_strdup_printf(".%s%u", prefix, number);

	for (u32 id = 1; btf && id < btf__type_cnt(btf); id++) {
		const struct btf_type *variable = btf__type_by_id(btf, id);
		const char *name = btf__name_by_offset(btf, variable->name_off);

		if (!btf_is_var(variable) || !name || !g_str_has_suffix(name, ending))
			continue;

		const struct btf_type *pointer = btf__type_by_id(btf, btf__resolve_type(btf, variable->type));

		if (pointer && btf_is_ptr(pointer))
			return (struct local){ pointer->type, name };
	}
	return (struct local){ 0, "" };
}

/* Adds "_2" and so on until @taken lacks the name, and then takes it. The set owns the result. */
static const char *take_name(GHashTable *taken, const char *wanted)
{
	char *name = g_strdup(wanted);

	for (u32 number = 2; g_hash_table_contains(taken, name); number++) {
		g_free(name);
		name = g_strdup_printf("%s_%u", wanted, number);
	}
	g_hash_table_add(taken, name);
	return name;
}

static void name_members(struct pl_script *script, struct pl_declaration *declaration, char **expressions)
{
	g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GString) names = g_string_new(NULL);

	for (u32 i = 0; i < 32 && expressions[i]; i++) {
		g_autofree char *name = pl_expression_name(expressions[i]);

		g_string_append_printf(names, "%s%s", i ? "," : "", take_name(taken, name));
		declaration->computed_members |= (u32)pl_expression_is_computed(expressions[i]) << i;
	}
	declaration->member_names = g_string_chunk_insert(script->texts, names->str);
}

/* NULL if it has none. */
static char *first_word(const char *text)
{
	g_auto(GStrv) words = g_regex_split_simple("([A-Za-z]\\w*[A-Za-z0-9]|[A-Za-z])", text, G_REGEX_RAW, 0);

	return g_strv_length(words) > 1 ? g_strdup(words[1]) : NULL;
}

/* A function without its namespace or Go's package, or "L6" for a line. */
static char *user_place_of(const struct pl_probe *probe)
{
	g_auto(pl_user_target) target = { 0 };

	pl_user_target_parse(&target, probe->target);
	if (target.place.has_line)
		return g_strdup_printf("L%u", target.place.line);

	const char *name = strrchr(probe->target, ':') ?: probe->target, *last_dot = strrchr(name, '.');

	return (last_dot ? first_word(last_dot) : NULL) ?: first_word(name) ?: g_strdup(probe->kind);
}

/* "openat" or "sched_process" for a probe's body, and for any other function its own name. */
static char *place_of(const struct pl_script *script, const struct local *local)
{
	g_autofree char *function = g_strndup(local->full_name, strcspn(local->full_name, "."));

	if (g_str_has_suffix(function, BODY_SUFFIX))
		function[strlen(function) - strlen(BODY_SUFFIX)] = '\0';

	const struct pl_probe *probe = pl_script_probe(script, function);

	if (!probe || !probe->kind)
		return g_steal_pointer(&function);

	if (pl_probe_is(probe, "uprobe") || pl_probe_is(probe, "uretprobe"))
		return user_place_of(probe);

	bool is_timer = pl_probe_is(probe, "interval") || pl_probe_is(probe, "profile");
	char *word = is_timer ? NULL : first_word(strrchr(probe->target, ':') ?: probe->target);

	return word ?: g_strdup(probe->kind);
}

static enum pl_hint unit_of(const struct pl_script *script, const struct pl_declaration *declaration,
			    const char *expression)
{
	struct local value = find_local(script->btf, PL_UNIT_VARIABLE_PREFIX, declaration->head.number);

	if (!value.type_id || pl_expression_is_computed(expression))
		return PL_HINT_NONE;

	struct pl_types *types = pl_types_new();
	const struct pl_type *type = pl_type_from_btf(types, script->btf, value.type_id, NULL);
	enum pl_hint hint = type ? type->hint : PL_HINT_NONE;

	pl_types_free(types);
	return hint == PL_HINT_DURATION || hint == PL_HINT_SIZE ? hint : PL_HINT_NONE;
}

/* Returns a name such as "count_by_comm" or "hist_took", or NULL for a damaged declaration. */
static char *settle_aggregate(struct pl_script *script, struct pl_declaration *declaration, char **expressions)
{
	long long kind = declaration->head.values[0];
	bool has_value = declaration->head.values[1];
	bool is_histogram = kind == PL_DECLARATION_HIST || kind == PL_DECLARATION_FINE_HIST;

	if ((!is_histogram && kind != PL_DECLARATION_COUNTS && kind != PL_DECLARATION_STATS) ||
	    (has_value && !expressions[0]))
		return NULL;

	GString *name = g_string_new(has_value ? NULL : "count");
	char **keys = expressions + has_value;

	if (has_value) {
		g_autofree char *value = pl_expression_name(expressions[0]);

		g_string_printf(name, "%s_%s",
				is_histogram		       ? "hist"
				: kind == PL_DECLARATION_STATS ? "stats"
							       : "sum",
				value);
		declaration->unit = unit_of(script, declaration, expressions[0]);
	}
	name_members(script, declaration, keys);
	if (keys[0])
		g_string_append_printf(name, "_by_%s", declaration->member_names);
	declaration->head =
		(struct pl_declaration_head){ kind, declaration->head.number, { keys[0] ? PL_DEFAULT_KEYS(kind) : 0 } };
	return g_strdelimit(g_string_free(name, false), ",", '_');
}

static bool is_inferred(const struct pl_declaration *declaration)
{
	return declaration->head.kind == PL_DECLARATION_SHOW || declaration->head.kind == PL_DECLARATION_BY;
}

/* The name is not unique yet. Its place can tell namesakes apart. */
static bool settle(struct pl_script *script, struct pl_declaration *declaration, GError **error)
{
	struct local made = find_local(script->btf, PL_TYPE_VARIABLE_PREFIX, declaration->head.number);
	g_auto(GStrv) expressions = pl_expressions_split(declaration->text);
	g_autofree char *place = place_of(script, &made);
	g_autofree char *name = NULL;

	declaration->type_id = made.type_id;
	if (declaration->head.kind == PL_DECLARATION_BY) {
		name = settle_aggregate(script, declaration, expressions);
	} else {
		declaration->head.kind = PL_DECLARATION_EVENT;
		name_members(script, declaration, expressions);
		name = g_strdup(place);
	}
	if (!name)
		return pl_fail(error, PL_ERROR_SCRIPT, "%s is damaged; build it again", script->path);
	declaration->text = g_string_chunk_insert(script->texts, name);
	declaration->place = g_string_chunk_insert(script->texts, place);
	return true;
}

static bool has_namesake_elsewhere(const GArray *declarations, const struct pl_declaration *declaration)
{
	for (guint i = 0; i < declarations->len; i++) {
		const struct pl_declaration *other = &g_array_index(declarations, struct pl_declaration, i);

		if (other->member_names && !strcmp(other->text, declaration->text) &&
		    strcmp(other->place, declaration->place) != 0)
			return true;
	}
	return false;
}

static void make_names_unique(struct pl_script *script)
{
	g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GArray) before = g_array_copy(script->declarations);

	for (guint i = 0; i < before->len; i++)
		if (!pl_script_declaration(script, i)->member_names)
			g_hash_table_add(taken, g_strdup(pl_script_declaration(script, i)->text));
	for (guint i = 0; i < before->len; i++) {
		struct pl_declaration *declaration = &g_array_index(script->declarations, struct pl_declaration, i);

		if (!declaration->member_names)
			continue;

		g_autofree char *wanted = has_namesake_elsewhere(before, declaration)
						  ? g_strconcat(declaration->place, "_", declaration->text, NULL)
						  : g_strdup(declaration->text);

		declaration->text = g_string_chunk_insert(script->texts, take_name(taken, wanted));
	}
}

/* A declared aggregate has a unit if all that is added to it has the same one. */
static void find_unit(const struct pl_script *script, struct pl_declaration *aggregate)
{
	bool is_first = true;

	for (guint i = 0; i < script->declarations->len; i++) {
		const struct pl_declaration *added = pl_script_declaration(script, i);

		if (added->head.kind != PL_DECLARATION_UNIT || strcmp(added->text, aggregate->text) != 0)
			continue;

		g_auto(GStrv) arguments = pl_expressions_split(added->help);
		enum pl_hint unit =
			*arguments ? unit_of(script, added, arguments[g_strv_length(arguments) - 1]) : PL_HINT_NONE;

		aggregate->unit = is_first || unit == aggregate->unit ? unit : PL_HINT_NONE;
		is_first = false;
	}
}

bool pl_inferred_declarations_settle(struct pl_script *script, GError **error)
{
	GArray *declarations = script->declarations;

	for (guint i = 0; i < declarations->len; i++) {
		struct pl_declaration *declaration = &g_array_index(declarations, struct pl_declaration, i);

		if (is_inferred(declaration) && !settle(script, declaration, error))
			return false;
		if (!declaration->member_names && declaration->head.kind != PL_DECLARATION_UNIT)
			find_unit(script, declaration);
	}
	for (guint i = declarations->len; i--;)
		if (pl_script_declaration(script, i)->head.kind == PL_DECLARATION_UNIT)
			g_array_remove_index(declarations, i);
	make_names_unique(script);
	return true;
}

const struct pl_type *pl_inferred_name_members(struct pl_types *types, const struct pl_type *type,
					       const struct pl_declaration *declaration)
{
	g_auto(GStrv) names = g_strsplit(declaration->member_names, ",", 0);
	struct pl_type *named = memcpy(pl_types_alloc(types, sizeof(*type)), type, sizeof(*type));

	if (type->kind != PL_TYPE_STRUCT || !type->count)
		return type;

	struct pl_member *members = pl_types_alloc(types, type->count * sizeof(*members));

	named->members = memcpy(members, type->members, type->count * sizeof(*members));
	/* A macro that stands for several arguments leaves some without a text, and then no name is certain. */
	for (u32 i = 0; g_strv_length(names) == type->count && i < type->count; i++) {
		members[i].name = pl_types_strdup(types, names[i]);
		if (!(declaration->computed_members >> i & 1) || members[i].type->kind != PL_TYPE_INT ||
		    members[i].type->hint == PL_HINT_POINTER)
			continue;

		/* Newer versions of clang keep an operand's typedef, so took / 1000 would pass for a duration. */
		struct pl_type *plain = memcpy(pl_types_alloc(types, sizeof(*plain)), members[i].type, sizeof(*plain));

		plain->hint = PL_HINT_NONE;
		members[i].type = plain;
	}
	return named;
}
