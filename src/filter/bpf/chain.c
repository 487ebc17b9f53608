#include "filter/bpf/chain.h"

#include <bpf/bpf.h>
#include <sys/ioctl.h>

#include "base/fd.h"
#include "bpf/program.h"
#include "bpf/tracepoint_link.h"
#include "filter/bpf/generate.h"
#include "kernel/rights.h"
#include "routines/counters.h"

struct pl_filter_chain {
	/* Borrowed descriptors: the expression's, the filters in C, and the recorder. */
	int programs[1 + PL_CHAIN_MAX_FILTERS + 1];
	u32 length;
	int expression; /* -1 without one */
	int program_array;
	bool is_linked;
	bool on_tracepoint;
	struct pl_counters counters;
	u32 dropped; /* the only counter */
};

struct pl_filter_chain *pl_filter_chain_new(bool on_tracepoint, GError **error)
{
	struct pl_filter_chain *chain = g_new(struct pl_filter_chain, 1);

	*chain = (struct pl_filter_chain){
		.length = 1, .expression = -1, .program_array = -1, .on_tracepoint = on_tracepoint
	};
	pl_counters_init(&chain->counters);
	chain->dropped = pl_counter_new(&chain->counters);
	chain->program_array = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, "pl_filters", sizeof(u32), sizeof(int),
					      G_N_ELEMENTS(chain->programs), NULL);
	if (chain->program_array < 0)
		pl_fail_kernel(error, errno, "cannot create the maps for --filter");
	else if (pl_counters_create(&chain->counters, error))
		return chain;
	pl_filter_chain_free(chain);
	return NULL;
}

void pl_filter_chain_free(struct pl_filter_chain *chain)
{
	if (!chain)
		return;
	pl_close(&chain->expression);
	pl_close(&chain->program_array);
	pl_counters_clear(&chain->counters);
	g_free(chain);
}

bool pl_filter_chain_add(struct pl_filter_chain *chain, u32 *position, GError **error)
{
	if (chain->length > PL_CHAIN_MAX_FILTERS)
		return pl_fail(error, PL_ERROR_USAGE, "an event takes at most %d filters in C; merge some",
			       PL_CHAIN_MAX_FILTERS);
	*position = chain->length++;
	return true;
}

u32 pl_filter_chain_add_recorder(struct pl_filter_chain *chain)
{
	return chain->length++;
}

void pl_filter_chain_set_program(struct pl_filter_chain *chain, u32 position, int fd)
{
	chain->programs[position] = fd;
}

void pl_filter_chain_generate_verdict(const struct pl_filter_chain *chain, struct pl_asm *code, u32 position)
{
	pl_label keep = pl_asm_label(code), done = pl_asm_label(code);

	pl_asm_jump_imm(code, BPF_JNE, BPF_REG_0, 0, keep);
	pl_counter_increment(&chain->counters, code, chain->dropped);
	pl_asm_set(code, BPF_REG_0, chain->on_tracepoint ? PL_TRACEPOINT_PASS : 0);
	pl_asm_goto(code, done);

	pl_asm_place(code, keep);
	if (position + 1 < chain->length) {
		pl_asm_mov(code, BPF_REG_1, PL_REG_CONTEXT);
		pl_asm_map(code, BPF_REG_2, &chain->program_array);
		pl_asm_set(code, BPF_REG_3, position + 1);
		pl_asm_helper(code, BPF_FUNC_tail_call);
	}
	pl_asm_set(code, BPF_REG_0, 1);
	pl_asm_place(code, done);
}

bool pl_filter_chain_add_predicate(struct pl_filter_chain *chain, const struct pl_access *access,
				   const struct pl_predicate *predicate, struct pl_notes *listing, GError **error)
{
	g_autoptr(pl_asm) code = pl_asm_new("filter");
	struct pl_access_code out = pl_access_code_of(access, code);

	pl_asm_mov(code, PL_REG_CONTEXT, BPF_REG_1);
	pl_access_find_sample(&out);
	pl_generate_predicate(&out, predicate);
	pl_filter_chain_generate_verdict(chain, code, 0);
	pl_asm_exit(code);

	const struct pl_program program = {
		.name = "--filter",
		.licence = PL_OWN_LICENCE,
		.attr.type = BPF_PROG_TYPE_PERF_EVENT,
		.listing = listing,
	};

	chain->expression = pl_program_load(&program, code, error);
	chain->programs[0] = chain->expression;
	return chain->expression >= 0;
}

/* The one program that is attached. */
static u32 first_position(const struct pl_filter_chain *chain)
{
	return chain->expression >= 0 ? 0 : 1;
}

bool pl_filter_chain_link(struct pl_filter_chain *chain, GError **error)
{
	if (chain->is_linked)
		return true;
	for (u32 position = first_position(chain) + 1; position < chain->length; position++)
		if (bpf_map_update_elem(chain->program_array, &position, &chain->programs[position], BPF_ANY))
			return pl_fail_kernel(error, errno, "cannot join an event's filters");
	chain->is_linked = true;
	return true;
}

bool pl_filter_chain_attach(struct pl_filter_chain *chain, int fd, const char *event_name, GError **error)
{
	if (!pl_filter_chain_link(chain, error))
		return false;
	if (!ioctl(fd, PERF_EVENT_IOC_SET_BPF, chain->programs[first_position(chain)]))
		return true;
	if (errno == EPROTO)
		return pl_fail(error, PL_ERROR_USAGE,
			       "%s is precise, so a filter that takes stacks needs -g, and neither :u nor :k",
			       event_name);
	return pl_fail_kernel(error, errno, "cannot put the filter on %s", event_name);
}

u64 pl_filter_chain_count(struct pl_filter_chain *chain)
{
	return pl_counter_read(&chain->counters, chain->dropped);
}
