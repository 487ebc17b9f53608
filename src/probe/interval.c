/*
 * INTERVAL. The reader runs the program itself, from a timer descriptor, so it needs no CPU to stay online, and
 * interrupts none.
 */
#include "base/clock.h"
#include "kernel/rights.h"
#include "kernel/timer.h"
#include "probe/number.h"
#include "probe/probe.h"

#define MAX_MILLISECONDS (UINT64_C(365) * 24 * 3600 * 1000)

static bool create_timer(struct pl_probe_env *env, struct pl_attachment *attachment, GError **error)
{
	attachment->wake_fd = pl_timer_new();
	if (!pl_attachment_keep(attachment, attachment->wake_fd))
		return pl_fail_kernel(error, errno, "cannot set up the scripts' wake-ups");
	return true;
}

static void start_timer(struct pl_probe_env *env, struct pl_attachment *attachment)
{
	const u64 *period = attachment->site->data;

	pl_timer_start(attachment->wake_fd, *period);
}

/* The probe runs once for each period that has passed, so that a late reader does not change its count. */
static void run_if_due(struct pl_probe_env *env, struct pl_attachment *attachment)
{
	for (u64 periods = pl_timer_take_periods(attachment->wake_fd); periods; periods--)
		pl_attachment_run(attachment, env->notes);
}

static const struct pl_attach_method on_timer = { .attach = create_timer, .start = start_timer, .poll = run_if_due };

static bool claims(const struct pl_probe *probe)
{
	return pl_probe_is(probe, "interval");
}

static bool resolve(struct pl_probe_env *env, struct pl_probe *probe, GError **error)
{
	u64 milliseconds = pl_probe_number(env, probe);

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
