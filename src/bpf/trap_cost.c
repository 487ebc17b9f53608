#include "bpf/trap_cost.h"

#include <sys/mman.h>
#include <unistd.h>

#include "arch/arch.h"
#include "arch/instruction.h"
#include "base/clock.h"
#include "base/fd.h"
#include "bpf/program.h"
#include "bpf/uprobe_link.h"

#define ROUNDS 16
#define CALLS_PER_ROUND 16

static const struct pl_trap_cost on_fast_machine = { .emulated_ns = 300, .stepped_ns = 1000 };

/* The fastest round is the one that nothing disturbed. */
static u64 time_call(const u8 *code)
{
	void (*function)(void) = (void (*)(void))code;
	u64 fastest = UINT64_MAX;

	for (int round = 0; round < ROUNDS; round++) {
		u64 start = pl_clock_now();

		for (int call = 0; call < CALLS_PER_ROUND; call++)
			function();

		u64 took = pl_clock_now() - start;

		fastest = MIN(fastest, took);
	}
	return fastest / CALLS_PER_ROUND;
}

static bool probe_both(int file, struct pl_link_pool *pool)
{
	const struct pl_uprobe probes[] = { { .offset = offsetof(struct pl_trial_code, emulated) },
					    { .offset = offsetof(struct pl_trial_code, stepped) } };
	u32 attach_type = pl_uprobe_has(PL_ATTACH_UPROBE_MULTI) ? PL_ATTACH_UPROBE_MULTI : 0;
	const struct pl_program_attr attr = { .type = BPF_PROG_TYPE_KPROBE, .attach_type = attach_type };
	pl_autofd int program = pl_program_try(&attr, NULL);
	const struct pl_uprobe_request request = { .program = program, .file = file, .attach_type = attach_type };
	u32 per_link = attach_type ? G_N_ELEMENTS(probes) : 1;

	for (u32 i = 0; i < G_N_ELEMENTS(probes); i += per_link) {
		int link = program < 0 ? -1 : pl_uprobe_attach(&request, &probes[i], per_link, NULL);

		if (link < 0)
			return false;
		g_array_append_val(pool->links, link);
	}
	return true;
}

struct pl_trap_cost pl_trap_cost_measure(struct pl_link_pool *pool)
{
	const struct pl_trial_code *trial = &pl_machine.code->trial;
	pl_autofd int file = memfd_create("probelet-trap-cost", MFD_CLOEXEC);

	if (file < 0 || write(file, trial, sizeof(*trial)) != sizeof(*trial))
		return on_fast_machine;

	struct pl_trial_code *mapped = mmap(NULL, sizeof(*trial), PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
	struct pl_trap_cost cost = on_fast_machine;

	if (mapped == MAP_FAILED)
		return cost;
	if (probe_both(file, pool))
		cost = (struct pl_trap_cost){ time_call(mapped->emulated), time_call(mapped->stepped) };
	munmap(mapped, sizeof(*trial));
	return cost;
}
