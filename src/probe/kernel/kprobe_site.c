#include "probe/kernel/kprobe_site.h"

#include <bpf/bpf.h>

#include "base/fd.h"
#include "bpf/features.h"
#include "kernel/rights.h"
#include "symbols/names.h"

static void free_data(void *data)
{
	struct pl_kprobe_site *kprobe = data;

	pl_kprobe_misses_clear(&kprobe->missed);
	g_clear_pointer(&kprobe->pool, pl_link_pool_unref);
	g_array_unref(kprobe->points);
	g_free(kprobe);
}

static void fetch(struct pl_site *site, struct pl_asm *code)
{
	const struct pl_kprobe_site *kprobe = site->data;

	if (kprobe->style == PL_KPROBE_PERF)
		pl_prologue_fetch(&kprobe->prologue, site, code, BPF_REG_6);
	else
		pl_fetch_arguments(code, BPF_REG_6, kprobe->arguments.locations, kprobe->arguments.count);
}

struct pl_site *pl_kprobe_site_add(const struct pl_kprobe_request *request, struct pl_kernel_functions *functions,
				   const char *means, const char *place)
{
	struct pl_site *site = pl_site_add(request->probe, "%s:%s",
					   means
						   ?: request->is_return ? "kretprobe"
									 : "kprobe",
					   place);
	struct pl_kprobe_site *kprobe = g_new0(struct pl_kprobe_site, 1);

	kprobe->style = request->style;
	kprobe->is_return = request->is_return;
	kprobe->points = g_array_new(false, false, sizeof(struct pl_kprobe_point));
	kprobe->functions = functions;
	site->data = kprobe;
	site->free_data = free_data;
	site->type = BPF_PROG_TYPE_KPROBE;
	if (request->style == PL_KPROBE_PERF || request->style == PL_KPROBE_MACRO)
		site->fetch = fetch;
	return site;
}

struct pl_site *pl_kprobe_site_add_at(const struct pl_kprobe_request *request, struct pl_kernel_functions *functions,
				      const struct pl_kernel_place *place, const char *means)
{
	const struct pl_kprobe_point *point = &place->point;
	g_autofree char *name = point->offset ? g_strdup_printf("%s+%" PRIu64, point->symbol->name, point->offset)
					      : g_strdup(point->symbol->name);
	struct pl_site *site = pl_kprobe_site_add(request, functions, means, name);
	struct pl_kprobe_site *kprobe = site->data;

	g_array_append_val(kprobe->points, *point);
	kprobe->may_skip = place->debug.is_inlined || (request->function && pl_name_is_glob(request->function));
	return site;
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

static bool link_point(struct pl_site *site, const struct pl_kprobe_point *point)
{
	struct pl_kprobe_site *kprobe = site->data;
	bool is_watched = kprobe->is_return && kprobe->missed.watcher >= 0;
	/* The kernel runs the newest probe of an instruction first. */
	pl_autofd int watcher = is_watched ? pl_kprobe_link(point, false, kprobe->missed.watcher) : -1;
	int link = is_watched && watcher < 0 ? -1 : pl_kprobe_link(point, kprobe->is_return, site->program_fd);

	if (link < 0)
		return false;
	g_array_append_val(kprobe->pool->links, link);
	g_array_append_val(kprobe->missed.links, link);
	if (is_watched)
		g_array_append_vals(kprobe->pool->links, &(int){ g_steal_fd(&watcher) }, 1);
	return true;
}

static bool attach_each(struct pl_probe_env *env, struct pl_site *site, GError **error)
{
	struct pl_kprobe_site *kprobe = site->data;
	guint skipped = 0;

	kprobe->pool = pl_link_pool_share(&env->shared, "kprobe links", false);
	for (guint i = 0; i < kprobe->points->len && !(env->stop && *env->stop); i++) {
		const struct pl_kprobe_point *point = &g_array_index(kprobe->points, struct pl_kprobe_point, i);

		if (link_point(site, point))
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

static bool keep_link(struct pl_site *site, int link, GError **error)
{
	struct pl_kprobe_site *kprobe = site->data;

	if (link < 0)
		return pl_fail_kernel(error, errno, "cannot attach %s", site->name);
	pl_site_keep(site, link);
	if (kprobe->missed.links)
		g_array_append_val(kprobe->missed.links, link);
	return true;
}

static bool count_missed(struct pl_probe_env *env, struct pl_site *site, bool is_multi, GError **error)
{
	struct pl_kprobe_site *kprobe = site->data;
	u64 trampoline = kprobe->is_return ? pl_kprobe_return_trampoline(kprobe->functions) : 0;

	if (!pl_kprobe_misses_init(&kprobe->missed, env->kernel_btf, is_multi, trampoline, error))
		return false;
	if (kprobe->is_return && !kprobe->missed.info_offset && kprobe->missed.watcher < 0)
		pl_note(env->notes, "returns that this kernel misses cannot be counted while /proc/kallsyms hides "
				    "addresses; run as root, with kernel.kptr_restrict below 2");
	return true;
}

static bool attach_trampoline(struct pl_probe_env *env, struct pl_site *site, GError **error)
{
	if (site->is_substitute)
		pl_note(env->notes,
			"%s needs a trampoline, where this kernel can preempt it; the calls that it then skips count as lost\n"
			"if the probe reads through a pointer with ->, use BPF_CORE_READ() instead, which lets it be a kprobe",
			site->name);

	int link = bpf_raw_tracepoint_open(NULL, site->program_fd);

	if (link < 0 && errno == PL_ENOTSUPP)
		return pl_fail(
			error, PL_ERROR_UNSUPPORTED,
			"cannot attach %s: this kernel cannot attach fentry or fexit, which on arm64 need Linux 6.4\n"
			"use KPROBE() or KRETPROBE(), and read through pointers with BPF_CORE_READ()",
			site->name);
	return keep_link(site, link, error);
}

static bool attach_at_once(struct pl_probe_env *env, struct pl_site *site, GError **error)
{
	const struct pl_kprobe_site *kprobe = site->data;
	u32 copies = kprobe->is_return && kprobe->points->len == 1 ? pl_kprobe_copies_for_returns(env->kernel_btf) : 1;

	return keep_link(site, pl_kprobe_link_multi(kprobe->points, copies, kprobe->is_return, site->program_fd),
			 error);
}

bool pl_kprobe_site_attach(struct pl_probe_env *env, struct pl_site *site, GError **error)
{
	bool is_multi = site->attach_type == BPF_TRACE_KPROBE_MULTI;

	if (site->type == BPF_PROG_TYPE_TRACING)
		return attach_trampoline(env, site, error);
	if (!count_missed(env, site, is_multi, error))
		return false;
	return is_multi ? attach_at_once(env, site, error) : attach_each(env, site, error);
}

struct pl_misses pl_kprobe_site_missed(const struct pl_site *site)
{
	const struct pl_kprobe_site *kprobe = site->data;
	u64 count = pl_kprobe_misses_count(&kprobe->missed);

	return kprobe->is_return ? (struct pl_misses){ .crowded = count } : (struct pl_misses){ .skipped = count };
}
