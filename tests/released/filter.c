#include <probelet.h>

PARAM(u64, address, 0, "Keep the fault at this address");

EVENT(judged) {
	bool has_registers, has_user_registers, has_stack, has_raw;
	bool chain_starts_at_ip;
};

/* Too large for the stack on some architectures. */
struct pt_regs registers;

SAMPLE_FILTER(one_fault)
{
	u64 word;

	if (sample->addr != address)
		return false;
	emit(judged, sample_regs(sample, &registers), sample_user_regs(sample, &registers),
	     sample_user_stack(sample, 0, &word), sample_raw(sample, 100, &word),
	     sample_callchain(sample, 1) == sample->ip);
	return sample->attr.exclude_kernel;
}
