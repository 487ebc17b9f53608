/* BEGIN and END. The reader runs them itself, while no other probe can run. */
#include "probe/probe.h"

static void run_once(struct pl_probe_env *env, struct pl_attachment *attachment)
{
	pl_attachment_run(attachment, env->notes);
}

static const struct pl_attach_method at_start = { .start = run_once }, at_end = { .stop = run_once };

static bool claims(const struct pl_probe *probe)
{
	return pl_probe_is(probe, "begin") || pl_probe_is(probe, "end");
}

static bool resolve(struct pl_probe_env *env, struct pl_probe *probe, GError **error)
{
	bool is_end = pl_probe_is(probe, "end");
	struct pl_site *site = pl_site_add(probe, is_end ? &at_end : &at_start, "%s", is_end ? "END" : "BEGIN");

	probe->runs_in_reader = true;
	site->attr.type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	site->check = PL_CHECK_NEVER;
	return true;
}

const struct pl_probe_ops pl_probe_ends = { .claims = claims, .resolve = resolve };
