#include "probe/sample.h"

#include <bpf/btf.h>

#include "probe/args/sample_members.h"
#include "probe/tracepoint.h"

struct filter_site {
	struct pl_access access;
	struct pl_filter_chain *chain;
	u32 position;
	struct pl_sample_members *members; /* NULL for a plain program */
};

static void fetch_sample(const struct pl_site *site, struct pl_asm *code, const struct pl_fetch_context *context)
{
	pl_sample_members_fetch(((struct filter_site *)site->data)->members, context->routines, code);
}

/*
 * For a program that declares its context as the kernel's own struct. Given the real one, it would read saved
 * registers where it expects pointers. Without the cast it gets a copy, whose pointers only helpers can follow.
 */
static void fetch_kernel_context(const struct pl_site *site, struct pl_asm *code,
				 const struct pl_fetch_context *context)
{
	const struct pl_access *access = &((struct filter_site *)site->data)->access;

	if (access->cast_function) {
		pl_asm_mov(code, BPF_REG_1, PL_REG_CONTEXT);
		pl_asm_kfunc(code, access->cast_function);
		pl_asm_mov(code, BPF_REG_1, BPF_REG_0);
		return;
	}

	s16 copy = pl_asm_alloc(code, access->context->size);

	pl_asm_address(code, BPF_REG_1, PL_FP, copy);
	pl_asm_set(code, BPF_REG_2, access->context->size);
	pl_asm_mov(code, BPF_REG_3, PL_REG_CONTEXT);
	pl_asm_helper(code, BPF_FUNC_probe_read_kernel);
	pl_asm_address(code, BPF_REG_1, PL_FP, copy);
}

static void finish(const struct pl_site *site, struct pl_asm *code)
{
	const struct filter_site *filter = site->data;

	pl_asm_extend(code, BPF_REG_0, 32, false);
	pl_filter_chain_generate_verdict(filter->chain, code, filter->position);
}

/* What @id is, or points to, without typedefs and qualifiers. */
static const struct btf_type *plain_type(const struct btf *btf, u32 id)
{
	const struct btf_type *type = btf__type_by_id(btf, btf__resolve_type(btf, id));

	return type && btf_is_ptr(type) ? btf__type_by_id(btf, btf__resolve_type(btf, type->type)) : type;
}

static bool takes_kernel_context(const struct pl_probe *probe)
{
	s32 id = probe->btf ? btf__find_by_name_kind(probe->btf, probe->function, BTF_KIND_FUNC) : -1;
	const struct btf_type *prototype =
		id > 0 ? plain_type(probe->btf, btf__type_by_id(probe->btf, id)->type) : NULL;

	if (!prototype || !btf_is_func_proto(prototype) || !btf_vlen(prototype))
		return false;

	const struct btf_type *context = plain_type(probe->btf, btf_params(prototype)->type);

	return context &&
	       g_str_has_prefix(btf__name_by_offset(probe->btf, context->name_off), "bpf_perf_event_data_kern");
}

static void free_filter_site(void *data)
{
	struct filter_site *filter = data;

	pl_sample_members_free(filter->members);
	g_free(filter);
}

static void join_chain(const struct pl_attachment *attachment)
{
	const struct filter_site *filter = attachment->site->data;

	pl_filter_chain_set_program(filter->chain, filter->position, attachment->program_fd);
}

static bool attach_chain(struct pl_probe_env *env, struct pl_attachment *attachment, GError **error)
{
	const struct filter_site *filter = attachment->site->data;

	if (!pl_filter_chain_link(filter->chain, error))
		return false;
	return pl_tracepoint_attach(env, attachment, error);
}

/* A sampled event's chain is attached with each of the event's descriptors, and a tracepoint's by its first filter. */
static const struct pl_attach_method in_chain = { .loaded = join_chain };
static const struct pl_attach_method leads_chain = { .loaded = join_chain, .attach = attach_chain };

static struct filter_site *add_data(struct pl_site *site, struct pl_filter_chain *chain)
{
	struct filter_site *filter = g_new0(struct filter_site, 1);

	filter->chain = chain;
	site->data = filter;
	site->free_data = free_filter_site;
	return filter;
}

static bool set_up(struct pl_site *site, struct pl_event *event, const struct pl_access *access,
		   struct pl_filter_chain *chain, GError **error)
{
	struct filter_site *filter = add_data(site, chain);

	filter->access = *access;
	site->finish = finish;
	if (!pl_filter_chain_add(chain, &filter->position, error))
		return false;
	if (!site->probe->kind) {
		site->fakes_context = access->context && takes_kernel_context(site->probe);
		site->fetch = site->fakes_context ? fetch_kernel_context : NULL;
		return true;
	}
	filter->members = pl_sample_members_new(site->probe, event, access, error);
	if (!filter->members)
		return false;
	site->fetch = fetch_sample;
	site->scratch_size = pl_sample_members_size(filter->members);
	return true;
}

bool pl_sample_site_add(struct pl_probe *probe, struct pl_event *event, const struct pl_access *access,
			struct pl_filter_chain *chain, GError **error)
{
	struct pl_site *site = pl_site_add(probe, &in_chain, "filter:%s:%s",
					   probe->kind ? probe->target : probe->function, event->name);

	site->attr.type = BPF_PROG_TYPE_PERF_EVENT;
	site->check = PL_CHECK_NONE;
	return set_up(site, event, access, chain, error);
}

static bool add_before(struct pl_probe *probe, const struct pl_attach_method *method, struct pl_event *event,
		       const struct pl_site *recorder, struct pl_filter_chain *chain, GError **error)
{
	struct pl_access access = pl_access_for_records(event);

	if (!probe->kind)
		return pl_fail(
			error, PL_ERROR_USAGE,
			"the kernel runs SEC(\"perf_event\") programs only for sampled events, and %s is a tracepoint; "
			"use SAMPLE_FILTER",
			event->name);

	struct pl_site *site = pl_site_add(probe, method, "%s", recorder->name);

	site->tracepoint = g_strdup(recorder->tracepoint);
	site->attr.type = recorder->attr.type;
	site->result = recorder->result;
	site->preemptible = recorder->preemptible;
	site->own_record = recorder->own_record;
	return set_up(site, event, &access, chain, error);
}

bool pl_sample_sites_add_before(const GPtrArray *probes, struct pl_event *event, struct pl_site *recorder,
				struct pl_filter_chain *chain, GError **error)
{
	/* The first filter takes the recorder's place on the tracepoint, and the rest follow by tail calls. */
	for (guint i = 0; i < probes->len; i++)
		if (!add_before(probes->pdata[i], i == 0 ? &leads_chain : &in_chain, event, recorder, chain, error))
			return false;
	recorder->method = &in_chain;
	add_data(recorder, chain)->position = pl_filter_chain_add_recorder(chain);
	return true;
}

struct pl_site *pl_sample_recorder_add(struct pl_probe *probe, const struct pl_event *event,
				       struct pl_filter_chain *chain)
{
	struct pl_site *site = pl_site_add(probe, &in_chain, "sample:%s", event->name);

	site->attr.type = BPF_PROG_TYPE_PERF_EVENT;
	add_data(site, chain)->position = pl_filter_chain_add_recorder(chain);
	return site;
}

bool pl_probe_is_sample_filter(const struct pl_probe *probe)
{
	if (probe->sampled_event || (probe->is_absent && !probe->kind))
		return false;
	return pl_probe_is(probe, "sample_filter") || pl_probe_section_target(probe, "perf_event");
}

/* Its sites come with the events that it is given to. */
static bool resolve(struct pl_probe_env *env, struct pl_probe *probe, GError **error)
{
	return true;
}

const struct pl_probe_ops pl_probe_sample = { .claims = pl_probe_is_sample_filter, .resolve = resolve };
