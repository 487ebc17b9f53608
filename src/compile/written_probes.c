#include "compile/written_probes.h"

#include "include/probelet/abi.h"

#define MARK "\"pl_mark/\""
#define TIMED "timed_"

static void free_probe(void *data)
{
	struct pl_written_probe *probe = data;

	g_free(probe->function);
	g_free(probe->kind);
	g_free(probe->target);
	g_ptr_array_unref(probe->members);
	g_free(probe);
}

/* The string literals from the token @first on, as the one string that they make. */
static char *join_literals(const struct pl_dependencies *dependencies, guint first)
{
	GString *text = g_string_new(NULL);

	for (guint i = first; *pl_dependencies_token(dependencies, i) == '"'; i++) {
		const char *token = pl_dependencies_token(dependencies, i);
		g_autofree char *inner = g_strndup(token + 1, MAX(strlen(token), 2) - 2);
		g_autofree char *plain = g_strcompress(inner);

		g_string_append(text, plain);
	}
	return g_string_free(text, false);
}

/* The literals after the mark make "FUNCTION/KIND/COUNT/TARGET". */
static struct pl_written_probe *read_mark(const struct pl_dependencies *dependencies, guint mark, bool is_optional)
{
	g_autofree char *text = join_literals(dependencies, mark + 1);
	g_auto(GStrv) parts = g_strsplit(text, "/", 4);

	if (g_strv_length(parts) != 4)
		return NULL;

	struct pl_written_probe *probe = g_new(struct pl_written_probe, 1);
	bool is_timed = g_str_has_prefix(parts[1], TIMED);

	*probe = (struct pl_written_probe){
		.function = g_strdup(parts[0]),
		.kind = g_strdup(parts[1] + (is_timed ? strlen(TIMED) : 0)),
		.target = g_strdup(parts[3]),
		.declared = MIN(g_ascii_strtoull(parts[2], NULL, 10), 12),
		.is_timed = is_timed,
		.is_optional = is_optional,
		.members = g_ptr_array_new(),
	};
	return probe;
}

static bool selects_member(const struct pl_dependencies *dependencies, guint index)
{
	const char *token = pl_dependencies_token(dependencies, index);

	return !strcmp(token, "->") || !strcmp(token, ".");
}

/* "args.fd" counts too, so that clang can say what is wrong with it. */
static bool is_member_of_args(const struct pl_dependencies *dependencies, guint index)
{
	return selects_member(dependencies, index - 1) &&
	       !strcmp(pl_dependencies_token(dependencies, index - 2), "args") &&
	       !selects_member(dependencies, index - 3);
}

GPtrArray *pl_written_probes(const struct pl_dependencies *dependencies)
{
	GPtrArray *probes = g_ptr_array_new_with_free_func(free_probe);
	struct pl_written_probe *probe = NULL;
	bool next_is_optional = false;

	for (guint i = 0; i < dependencies->tokens->len; i++) {
		const char *token = dependencies->tokens->pdata[i];

		if (!strcmp(token, "\"" PL_OPTIONAL_TAG "\"")) {
			next_is_optional = true;
		} else if (!strcmp(token, MARK)) {
			probe = read_mark(dependencies, i, next_is_optional);
			next_is_optional = false;
			if (probe)
				g_ptr_array_add(probes, probe);
		} else if (probe && is_member_of_args(dependencies, i) && !pl_written_probe_uses(probe, token)) {
			g_ptr_array_add(probe->members, (char *)token);
		}
	}
	return probes;
}

bool pl_written_probe_uses(const struct pl_written_probe *probe, const char *member)
{
	return g_ptr_array_find_with_equal_func(probe->members, member, g_str_equal, NULL);
}
