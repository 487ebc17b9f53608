/*
 * INTERVAL. The reader runs the program itself, from a timer descriptor, so it needs no CPU to stay online, and
 * interrupts none.
 */
#include <bpf/bpf.h>

#include "base/clock.h"
#include "kernel/rights.h"
#include "kernel/timer.h"
#include "object/params.h"
#include "probe/probe.h"

#define MAX_MILLISECONDS (UINT64_C(365) * 24 * 3600 * 1000)

static bool create_timer(struct pl_probe_env *env, struct pl_attachment *attachment, GError **error)
{
	attachment->wake_fd = pl_timer_new();
	if (!pl_attachment_keep(attachment, attachment->wake_fd))
		return pl_fail_kernel(error, errno, "cannot set up the scripts' wake-ups");
	return true;
}

static void start_timer(struct pl_attachment *attachment)
{
	const u64 *period = attachment->site->data;

	pl_timer_start(attachment->wake_fd, *period);
}

/* The probe runs once for each period that has passed, so that a late reader does not change its count. */
static void run_if_due(struct pl_probe_env *env, struct pl_attachment *attachment)
{
	for (u64 periods = pl_timer_take_periods(attachment->wake_fd); periods; periods--) {
		LIBBPF_OPTS(bpf_test_run_opts, options);

		if (bpf_prog_test_run_opts(attachment->program_fd, &options))
			pl_note(env->notes, "cannot run %s: %s", attachment->site->name, g_strerror(errno));
	}
}

static const struct pl_attach_method on_timer = { .attach = create_timer, .start = start_timer, .poll = run_if_due };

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

static bool claims(const struct pl_probe *probe)
{
	return pl_probe_is(probe, "interval");
}

static bool resolve(struct pl_probe_env *env, struct pl_probe *probe, GError **error)
{
	g_auto(GStrv) factors = g_strsplit(probe->target, "*", 0);
	u64 milliseconds = factors[0] ? 1 : 0;

	for (char **factor = factors; *factor; factor++)
		if (__builtin_mul_overflow(milliseconds, factor_of(env, probe, *factor), &milliseconds))
			milliseconds = 0;
	if (!milliseconds || milliseconds > MAX_MILLISECONDS)
		return pl_fail(
			error, PL_ERROR_SCRIPT,
			"%s: INTERVAL(%s) needs from 1 millisecond to a year: a number, an integer PARAM, or a product of those",
			probe->script_path, probe->target);

	struct pl_site *site = pl_site_add(probe, &on_timer, "interval:%" PRIu64 "ms", milliseconds);
	u64 period = milliseconds * PL_MILLISECOND;

	probe->runs_in_reader = true;
	site->attr.type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	site->check = PL_CHECK_NONE;
	site->data = g_memdup2(&period, sizeof(period));
	site->free_data = g_free;
	return true;
}

const struct pl_probe_ops pl_probe_interval = { .claims = claims, .resolve = resolve };
