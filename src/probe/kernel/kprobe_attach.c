#include "probe/kernel/kprobe_attach.h"

#include <bpf/bpf.h>

#include "base/fd.h"
#include "bpf/features.h"
#include "bpf/link_pool.h"
#include "kernel/rights.h"
#include "probe/kernel/kprobe_missed.h"
#include "probe/kernel/kprobe_site.h"

/* The state of an attachment by kprobes. */
struct kprobes {
	struct pl_kprobe_misses missed;
	struct pl_link_pool *pool; /* holds the single kprobes of all sites; NULL with one link for many */
};

static void free_kprobes(void *data)
{
	struct kprobes *kprobes = data;

	pl_kprobe_misses_clear(&kprobes->missed);
	g_clear_pointer(&kprobes->pool, pl_link_pool_unref);
	g_free(kprobes);
}

/* Gives @attachment its state, which counts the hits that the kernel drops. */
static struct kprobes *begin_kprobes(struct pl_probe_env *env, struct pl_attachment *attachment, bool is_multi,
				     GError **error)
{
	const struct pl_kprobe_site *kprobe = attachment->site->data;
	u64 trampoline = kprobe->is_return ? pl_kprobe_return_trampoline(kprobe->functions) : 0;
	struct kprobes *kprobes = g_new0(struct kprobes, 1);

	attachment->state = kprobes;
	attachment->free_state = free_kprobes;
	if (!pl_kprobe_misses_init(&kprobes->missed, env->kernel_btf, is_multi, trampoline, error))
		return NULL;
	if (kprobe->is_return && !kprobes->missed.info_offset && kprobes->missed.watcher < 0)
		pl_note(env->notes, "returns that this kernel misses cannot be counted while /proc/kallsyms hides "
				    "addresses; run as root, with kernel.kptr_restrict below 2");
	return kprobes;
}

static struct pl_misses count_misses(const struct pl_attachment *attachment)
{
	const struct pl_kprobe_site *kprobe = attachment->site->data;
	const struct kprobes *kprobes = attachment->state;
	u64 count = kprobes ? pl_kprobe_misses_count(&kprobes->missed) : 0;

	if (kprobe->is_return)
		return (struct pl_misses){ .crowded = count };
	return (struct pl_misses){ .skipped = count };
}

/* What the kernel's answer says about the instruction; NULL when it is about something else. */
static const char *refusal(int errnum, const struct pl_kprobe_point *point)
{
	if (errnum == EILSEQ)
		return "no instruction starts there";
	if (errnum == EADDRNOTAVAIL && !point->symbol->address)
		return "several functions have that name, and /proc/kallsyms hides their addresses; run as root, with kernel.kptr_restrict below 2";
	if (errnum == EINVAL || errnum == ENOENT || errnum == EBUSY || errnum == ERANGE)
		return "the kernel forbids probes there, as in its entry code and in what tracing itself uses; try a caller";
	return NULL;
}

/* Sets errno on failure. */
static bool link_point(struct pl_attachment *attachment, const struct pl_kprobe_point *point)
{
	const struct pl_kprobe_site *kprobe = attachment->site->data;
	struct kprobes *kprobes = attachment->state;
	pl_autofd int watcher = -1;

	/* The kernel runs the newest probe of an instruction first, and the watcher must run after the return probe. */
	if (kprobe->is_return && kprobes->missed.watcher >= 0) {
		watcher = pl_kprobe_link(point, false, kprobes->missed.watcher);
		if (watcher < 0)
			return false;
	}

	int link = pl_kprobe_link(point, kprobe->is_return, attachment->program_fd);

	if (link < 0)
		return false;
	g_array_append_val(kprobes->pool->links, link);
	g_array_append_val(kprobes->missed.links, link);
	if (watcher >= 0)
		g_array_append_vals(kprobes->pool->links, &(int){ g_steal_fd(&watcher) }, 1);
	return true;
}

static bool attach_each(struct pl_probe_env *env, struct pl_attachment *attachment, GError **error)
{
	const struct pl_site *site = attachment->site;
	const struct pl_kprobe_site *kprobe = site->data;
	struct kprobes *kprobes = begin_kprobes(env, attachment, false, error);
	guint skipped = 0;

	if (!kprobes)
		return false;
	kprobes->pool = pl_link_pool_share(&env->shared, "kprobe links", false);
	for (guint i = 0; i < kprobe->points->len && !pl_probe_env_interrupted(env); i++) {
		const struct pl_kprobe_point *point = &g_array_index(kprobe->points, struct pl_kprobe_point, i);

		if (link_point(attachment, point))
			continue;

		const char *reason = refusal(errno, point);

		if (!reason)
			return pl_kprobe_fail(error, errno, site->name);
		if (!kprobe->may_skip)
			return pl_fail(error, PL_ERROR_SCRIPT, "cannot attach %s: %s", site->name, reason);
		skipped++;
	}
	if (skipped)
		pl_note(env->notes, "%s: the kernel refuses %u of %u places, and calls there are not seen", site->name,
			skipped, kprobe->points->len);
	return true;
}

static bool attach_at_once(struct pl_probe_env *env, struct pl_attachment *attachment, GError **error)
{
	const struct pl_kprobe_site *kprobe = attachment->site->data;
	struct kprobes *kprobes = begin_kprobes(env, attachment, true, error);
	u32 copies = 1;

	if (!kprobes)
		return false;
	if (kprobe->is_return && kprobe->points->len == 1)
		copies = pl_kprobe_copies_for_returns(env->kernel_btf);

	int link = pl_kprobe_link_multi(kprobe->points, copies, kprobe->is_return, attachment->program_fd,
					attachment->site->attr.attach_type);

	if (!pl_attachment_keep(attachment, link))
		return pl_fail_kernel(error, errno, "cannot attach %s", attachment->site->name);
	g_array_append_val(kprobes->missed.links, link);
	return true;
}

static bool attach_trampoline(struct pl_probe_env *env, struct pl_attachment *attachment, GError **error)
{
	const struct pl_site *site = attachment->site;

	if (site->is_fallback)
		pl_note(env->notes,
			"%s needs a trampoline, where this kernel can preempt it; the calls that it then skips count as lost\n"
			"it can be a kprobe if it gives no argument to a helper, and follows pointers only in its body or with BPF_CORE_READ()",
			site->name);
	if (pl_attachment_keep(attachment, bpf_raw_tracepoint_open(NULL, attachment->program_fd)))
		return true;
	if (errno == PL_ENOTSUPP)
		return pl_fail(
			error, PL_ERROR_UNSUPPORTED,
			"cannot attach %s: this kernel cannot attach fentry or fexit, which on arm64 need Linux 6.4\n"
			"use KPROBE() or KRETPROBE()",
			site->name);
	if (errno == EBUSY)
		return pl_fail(
			error, PL_ERROR_UNSUPPORTED,
			"cannot attach %s: the kernel has no room for a trampoline there, as in a function that was "
			"declared inline\ntry a caller, or a tracepoint",
			site->name);
	return pl_fail_kernel(error, errno, "cannot attach %s", site->name);
}

const struct pl_attach_method pl_attach_trampoline = { .attach = attach_trampoline };
const struct pl_attach_method pl_attach_kprobes = { .attach = attach_each, .missed = count_misses };
const struct pl_attach_method pl_attach_kprobe_multi = { .attach = attach_at_once, .missed = count_misses };
