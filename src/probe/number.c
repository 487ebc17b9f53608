#include "probe/number.h"

#include "object/params.h"

/* The value of a C integer literal or of an integer PARAM, perhaps in parentheses; 0 for anything else. */
static u64 factor_of(struct pl_probe_env *env, const struct pl_probe *probe, char *text)
{
	struct pl_value value;
	char *end;
	u64 number = g_ascii_strtoull(g_strstrip(g_strdelimit(text, "()", ' ')), &end, 0);

	if (pl_param_get(probe->script, env->types, text, &value, NULL))
		return pl_type_is_integer(value.type) ? pl_value_int(&value) : 0;
	end += strspn(end, "uUlL");
	return *end ? 0 : number;
}

u64 pl_probe_number(struct pl_probe_env *env, const struct pl_probe *probe)
{
	g_auto(GStrv) factors = g_strsplit(probe->target, "*", 0);
	u64 product = factors[0] ? 1 : 0;

	for (char **factor = factors; *factor; factor++)
		if (__builtin_mul_overflow(product, factor_of(env, probe, *factor), &product))
			return 0;
	return product;
}
