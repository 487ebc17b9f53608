#include "probe/kernel/kprobe_site.h"

#include "base/fd.h"
#include "probe/kernel/kprobe_attach.h"
#include "symbols/names.h"

static void free_data(void *data)
{
	struct pl_kprobe_site *kprobe = data;

	pl_close(&kprobe->module_btf);
	g_array_unref(kprobe->points);
	g_free(kprobe);
}

static void fetch(const struct pl_site *site, struct pl_asm *code, const struct pl_fetch_context *context)
{
	const struct pl_kprobe_site *kprobe = site->data;

	if (kprobe->style == PL_KPROBE_PERF)
		pl_prologue_fetch(&kprobe->prologue, code, context->hit_offset, BPF_REG_6);
	else
		pl_fetch_arguments(site, code, context, kprobe->arguments.locations, kprobe->arguments.count);
}

struct pl_site *pl_kprobe_site_add(const struct pl_kprobe_request *request, struct pl_kernel_functions *functions,
				   const char *hook, const char *place)
{
	const char *kprobe_hook = request->is_return ? "kretprobe" : "kprobe";
	struct pl_site *site = pl_site_add(request->probe, &pl_attach_kprobes, "%s:%s", hook ?: kprobe_hook, place);
	struct pl_kprobe_site *kprobe = g_new0(struct pl_kprobe_site, 1);

	kprobe->style = request->style;
	kprobe->is_return = request->is_return;
	kprobe->points = g_array_new(false, false, sizeof(struct pl_kprobe_point));
	kprobe->functions = functions;
	kprobe->module_btf = -1;
	site->data = kprobe;
	site->free_data = free_data;
	site->attr.type = BPF_PROG_TYPE_KPROBE;
	if (request->style == PL_KPROBE_PERF || request->style == PL_KPROBE_MACRO)
		site->fetch = fetch;
	return site;
}

struct pl_site *pl_kprobe_site_add_at(const struct pl_kprobe_request *request, struct pl_kernel_functions *functions,
				      const struct pl_kernel_place *place, const char *hook)
{
	const struct pl_kprobe_point *point = &place->point;
	g_autofree char *name = point->offset ? g_strdup_printf("%s+%" PRIu64, point->symbol->name, point->offset)
					      : g_strdup(point->symbol->name);
	struct pl_site *site = pl_kprobe_site_add(request, functions, hook, name);
	struct pl_kprobe_site *kprobe = site->data;

	g_array_append_val(kprobe->points, *point);
	kprobe->may_skip = place->debug.is_inlined || (request->function && pl_name_is_glob(request->function));
	return site;
}

void pl_kprobe_site_use_multi(struct pl_site *site)
{
	site->method = &pl_attach_kprobe_multi;
	site->attr.attach_type = BPF_TRACE_KPROBE_MULTI;
}
