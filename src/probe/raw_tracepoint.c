/* RAW_TRACEPOINT, and libbpf's "raw_tp" and "tp_btf": a tracepoint's own arguments, before any record is made. */
#include <bpf/bpf.h>
#include <bpf/btf.h>

#include "base/nearest.h"
#include "bpf/tracepoint_link.h"
#include "kernel/btf_member.h"
#include "kernel/rights.h"
#include "probe/lists.h"
#include "probe/tracepoint.h"

#define TYPE_PREFIX "btf_trace_"
#define EXIT_SYSTEM "sched"
#define EXIT_NAME "sched_process_exit"

static const char *target_of(const struct pl_probe *probe)
{
	static const char *const sections[] = { "raw_tp", "raw_tracepoint", "tp_btf" };

	if (pl_probe_is(probe, "raw_tracepoint"))
		return probe->target;
	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
		const char *target = pl_probe_section_target(probe, sections[i]);

		if (target)
			return target;
	}
	return NULL;
}

static bool claims(const struct pl_probe *probe)
{
	return target_of(probe) != NULL;
}

static bool fail_unknown(const struct btf *btf, const struct pl_probe *probe, GError **error)
{
	g_auto(pl_nearest) nearest = { .wanted = target_of(probe) };

	for (u32 id = 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		const char *name = btf__name_by_offset(btf, type->name_off);

		if (btf_is_typedef(type) && g_str_has_prefix(name, TYPE_PREFIX))
			pl_nearest_offer(&nearest, name + strlen(TYPE_PREFIX));
	}
	return pl_fail(error, PL_ERROR_SCRIPT, "%s: this kernel has no raw tracepoint '%s'%s", probe->script_path,
		       nearest.wanted, pl_nearest_hint(&nearest));
}

static void copy_by_helper(struct pl_asm *code, s16 to, s16 from)
{
	pl_asm_address(code, BPF_REG_1, PL_FP, to);
	pl_asm_set(code, BPF_REG_2, sizeof(u64));
	pl_asm_address(code, BPF_REG_3, BPF_REG_6, from);
	pl_asm_helper(code, BPF_FUNC_probe_read_kernel);
}

/* The stack keeps a pointer's type, so the body may read through it. The site's data is its opaque_arguments(). */
static void fetch(const struct pl_site *site, struct pl_asm *code, const struct pl_fetch_context *context)
{
	s16 slot = pl_asm_alloc(code, site->probe->argument_count * 8);

	for (u32 i = 0; i < site->probe->argument_count; i++) {
		s16 from = (s16)(i * 8), to = (s16)(slot + from);

		if (!(GPOINTER_TO_UINT(site->data) >> i & 1)) {
			pl_asm_load(code, 8, BPF_REG_0, BPF_REG_6, from);
			pl_asm_store(code, 8, PL_FP, to, BPF_REG_0);
		} else if (site->probe->used_arguments >> i & 1) {
			copy_by_helper(code, to, from);
		} else {
			pl_asm_store_imm(code, 8, PL_FP, to, 0);
		}
	}
	pl_site_pass_arguments(code, slot);
}

/* The type is a pointer to a function whose first parameter is the kernel's own. */
static const struct btf_type *signature_of(const struct btf *btf, u32 id)
{
	const struct btf_type *pointer = btf__type_by_id(btf, btf__type_by_id(btf, id)->type);

	return btf__type_by_id(btf, pointer->type);
}

static u32 argument_count(const struct btf *btf, u32 id)
{
	return btf_vlen(signature_of(btf, id)) - 1;
}

static const struct btf_type *without_aliases(const struct btf *btf, u32 id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	while (btf_is_mod(type) || btf_is_typedef(type))
		type = btf__type_by_id(btf, type->type);
	return type;
}

/*
 * A bit for each argument that is neither a number nor a pointer to a struct. The verifier of one kernel or another
 * refuses to load each of those, as that of Linux 6.1 does a "const void *".
 */
static u32 opaque_arguments(const struct btf *btf, u32 id)
{
	const struct btf_param *parameters = btf_params(signature_of(btf, id)) + 1;
	u32 opaque = 0;

	for (u32 i = 0; i < argument_count(btf, id); i++) {
		const struct btf_type *type = without_aliases(btf, parameters[i].type);
		bool points_to_struct = btf_is_ptr(type) && btf_is_composite(without_aliases(btf, type->type));

		if (!points_to_struct && !btf_is_int(type) && !btf_is_any_enum(type))
			opaque |= 1U << i;
	}
	return opaque;
}

/*
 * A probe that takes no arguments runs as well on perf's tracepoint, which cannot be preempted. That is a gain only
 * outside interrupts, so it is done for the one tracepoint that trace needs.
 */
static bool moves_to_perf(const struct pl_probe_env *env, const struct pl_probe *probe)
{
	return env->avoids_raw_tracepoints && probe->kind && !probe->argument_count && !probe->reads_context &&
	       !strcmp(probe->target, EXIT_NAME);
}

static bool attach(struct pl_probe_env *env, struct pl_attachment *attachment, GError **error)
{
	const struct pl_site *site = attachment->site;
	/* A program that was loaded for a BTF id already knows its tracepoint. */
	const char *name = site->attr.attach_btf_id ? NULL : target_of(site->probe);
	int link = bpf_raw_tracepoint_open(name, attachment->program_fd);

	if (link == -ENOENT)
		return fail_unknown(env->kernel_btf, site->probe, error);
	if (!pl_attachment_keep(attachment, link))
		return pl_fail_kernel(error, -link, "cannot attach to %s", site->name);
	return true;
}

static const struct pl_attach_method on_raw_tracepoint = { .attach = attach };

static bool resolve(struct pl_probe_env *env, struct pl_probe *probe, GError **error)
{
	const char *name = target_of(probe);
	u32 id = pl_btf_tracepoint_id(env->kernel_btf, name);
	bool needs_types = pl_probe_section_target(probe, "tp_btf");

	if ((needs_types || probe->is_optional) && !id)
		return fail_unknown(env->kernel_btf, probe, error);
	if (id && probe->argument_count > argument_count(env->kernel_btf, id))
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "%s: the probe declares %u arguments, but %s has %u in this kernel", probe->script_path,
			       probe->argument_count, name, argument_count(env->kernel_btf, id));
	if (!pl_list_takes_place(env, probe, "%s", name))
		return true;

	struct pl_site *site =
		pl_site_add(probe, *name ? &on_raw_tracepoint : &pl_attach_nowhere, "raw_tracepoint:%s", name);

	if (moves_to_perf(env, probe)) {
		site->attr.type = BPF_PROG_TYPE_TRACEPOINT;
		site->method = &pl_attach_tracepoint;
		site->tracepoint = g_strdup(EXIT_SYSTEM ":" EXIT_NAME);
		site->result = PL_TRACEPOINT_PASS;
		site->fetch = fetch;
		return true;
	}
	site->preemptible = env->preemption.in_tracepoints;
	site->attr.type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	site->fetch = probe->kind ? fetch : NULL;
	/* A module's tracepoint is not in the kernel's types, and is attached by its name alone. */
	if (id && (probe->kind || needs_types)) {
		site->attr.type = BPF_PROG_TYPE_TRACING;
		site->attr.attach_type = BPF_TRACE_RAW_TP;
		site->attr.attach_btf_id = id;
		site->data = GUINT_TO_POINTER(opaque_arguments(env->kernel_btf, id));
	}
	return true;
}

const struct pl_probe_ops pl_probe_raw_tracepoint = { .claims = claims, .resolve = resolve };
