/* INTERVAL. The session runs the program itself, so it needs no CPU to stay online, and interrupts none. */
#include "kernel/clock.h"
#include "probe/probe.h"
#include "object/params.h"

#define MAX_MILLISECONDS (UINT64_C(365) * 24 * 3600 * 1000)

static u64 factor_of(struct pl_probe_env *env, const struct pl_probe *probe, char *text)
{
	struct pl_value value;
	char *end;
	u64 number = g_ascii_strtoull(g_strstrip(g_strdelimit(text, "()", ' ')), &end, 0);

	if (pl_param_get(probe->script, env->types, text, &value, NULL))
		return pl_type_is_integer(value.type) ? pl_value_int(&value) : 0;
	return end[strspn(end, "uUlL")] ? 0 : number;
}

static bool claims(const struct pl_probe *probe)
{
	return pl_probe_is(probe, "interval");
}

static bool resolve(struct pl_probe_env *env, struct pl_probe *probe, GError **error)
{
	g_auto(GStrv) factors = g_strsplit(probe->target, "*", 0);
	u64 milliseconds = !!factors[0];

	for (char **factor = factors; *factor; factor++)
		if (__builtin_mul_overflow(milliseconds, factor_of(env, probe, *factor), &milliseconds))
			milliseconds = 0;
	if (!milliseconds || milliseconds > MAX_MILLISECONDS)
		return pl_fail(
			error, PL_ERROR_SCRIPT,
			"%s: INTERVAL(%s) needs from 1 millisecond to a year: a number, an integer PARAM, or a product of those",
			probe->script_path, probe->target);

	struct pl_site *site = pl_site_add(probe, "interval:%" PRIu64 "ms", milliseconds);

	site->type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	site->check = PL_CHECK_NONE;
	site->timer_ns = milliseconds * PL_MILLISECOND;
	return true;
}

const struct pl_probe_ops pl_probe_interval = { .claims = claims, .resolve = resolve };
