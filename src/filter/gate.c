#include "filter/gate.h"

#include <bpf/bpf.h>
#include <sys/ioctl.h>

#include "base/fd.h"
#include "filter/generate.h"
#include "kernel/rights.h"
#include "kernel/tallies.h"

struct pl_gate {
	/* The first is the expression's, and NULL without one. */
	const int *programs[1 + PL_GATE_MAX_FILTERS + 1];
	u32 length;
	int expression;
	int chain;
	bool is_linked;
	bool on_tracepoint;
	struct pl_tallies tallies;
	u32 dropped; /* the only tally */
};

struct pl_gate *pl_gate_new(bool on_tracepoint, GError **error)
{
	struct pl_gate *gate = g_new(struct pl_gate, 1);

	*gate = (struct pl_gate){ .length = 1, .expression = -1, .chain = -1, .on_tracepoint = on_tracepoint };
	pl_tallies_init(&gate->tallies);
	gate->dropped = pl_tally_new(&gate->tallies);
	gate->chain = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, "pl_filters", sizeof(u32), sizeof(int),
				     G_N_ELEMENTS(gate->programs), NULL);
	if (gate->chain < 0)
		pl_fail_kernel(error, errno, "cannot create the maps for --filter");
	else if (pl_tallies_create(&gate->tallies, error))
		return gate;
	pl_gate_free(gate);
	return NULL;
}

void pl_gate_free(struct pl_gate *gate)
{
	if (!gate)
		return;
	pl_close(&gate->expression);
	pl_close(&gate->chain);
	pl_tallies_clear(&gate->tallies);
	g_free(gate);
}

bool pl_gate_add(struct pl_gate *gate, const int *fd, u32 *position, GError **error)
{
	if (gate->length > PL_GATE_MAX_FILTERS)
		return pl_fail(error, PL_ERROR_USAGE, "an event takes at most %d filters in C; merge some",
			       PL_GATE_MAX_FILTERS);
	*position = gate->length++;
	gate->programs[*position] = fd;
	return true;
}

void pl_gate_add_recorder(struct pl_gate *gate, const int *fd)
{
	gate->programs[gate->length++] = fd;
}

void pl_gate_generate_verdict(const struct pl_gate *gate, struct pl_asm *code, u32 position)
{
	pl_label keep = pl_asm_label(code), done = pl_asm_label(code);

	pl_asm_jump_imm(code, BPF_JNE, BPF_REG_0, 0, keep);
	pl_tally_raise(&gate->tallies, code, gate->dropped);
	pl_asm_set(code, BPF_REG_0, gate->on_tracepoint);
	pl_asm_goto(code, done);

	pl_asm_place(code, keep);
	if (position + 1 < gate->length) {
		pl_asm_mov(code, BPF_REG_1, PL_REG_CONTEXT);
		pl_asm_map(code, BPF_REG_2, &gate->chain);
		pl_asm_set(code, BPF_REG_3, position + 1);
		pl_asm_helper(code, BPF_FUNC_tail_call);
	}
	pl_asm_set(code, BPF_REG_0, 1);
	pl_asm_place(code, done);
}

bool pl_gate_add_test(struct pl_gate *gate, const struct pl_access *access, const struct pl_test *test, GError **error)
{
	g_autoptr(pl_asm) code = pl_asm_new("filter");
	struct pl_access_code out = pl_access_code_of(access, code);

	pl_asm_mov(code, PL_REG_CONTEXT, BPF_REG_1);
	pl_access_find_sample(&out);
	pl_generate_test(&out, test);
	pl_gate_generate_verdict(gate, code, 0);
	pl_asm_exit(code);

	g_autoptr(pl_image) image = pl_asm_link(code, error);

	if (!image)
		return false;
	gate->expression = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "pl_filter", "Dual MIT/GPL",
					 (const struct bpf_insn *)image->insns->data, image->insns->len, NULL);
	if (gate->expression < 0)
		return pl_fail_kernel(error, errno, "cannot load the program for --filter");
	gate->programs[0] = &gate->expression;
	return true;
}

bool pl_gate_link(struct pl_gate *gate, GError **error)
{
	for (u32 position = gate->programs[0] ? 1 : 2; !gate->is_linked && position < gate->length; position++)
		if (bpf_map_update_elem(gate->chain, &position, gate->programs[position], BPF_ANY))
			return pl_fail_kernel(error, errno, "cannot join an event's filters");
	gate->is_linked = true;
	return true;
}

bool pl_gate_attach(struct pl_gate *gate, int fd, const char *event_name, GError **error)
{
	if (!pl_gate_link(gate, error))
		return false;
	if (!ioctl(fd, PERF_EVENT_IOC_SET_BPF, *(gate->programs[0] ?: gate->programs[1])))
		return true;
	if (errno == EPROTO)
		return pl_fail(error, PL_ERROR_USAGE,
			       "%s is precise, so a filter that takes stacks needs -g, and neither :u nor :k",
			       event_name);
	return pl_fail_kernel(error, errno, "cannot put the filter on %s", event_name);
}

u64 pl_gate_count(struct pl_gate *gate)
{
	return pl_tally_read(&gate->tallies, gate->dropped);
}
