/*
 * The capabilities that the kernel checked for, and whether each was granted.
 *
 * Instead of: capable
 */
#include <probelet.h>

struct check {
	char comm[16];
	as_capability capability;
	bool granted;
};

COUNTS(checks, struct check);

/* The kernel has this type if it has the tracepoint. libbpf ignores a name from "___" on. */
struct trace_event_raw_cap_capable___any {
};

static void count(int capability, int error)
{
	struct check check = { .capability = capability, .granted = !error };

	bpf_get_current_comm(check.comm, sizeof(check.comm));
	count_add(checks, check, 1);
}

OPTIONAL RAW_TRACEPOINT(cap_capable, void *credentials, void *wanted_in, void *found_in, int capability, int error)
{
	count(capability, error);
}

/* For a kernel without the tracepoint. */
OPTIONAL KPROBE_TIME(cap_capable, void *credentials, void *wanted_in, int capability)
{
	if (!bpf_core_type_exists(struct trace_event_raw_cap_capable___any))
		count(capability, args->result);
}
