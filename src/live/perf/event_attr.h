/* Turns an event spec and the session's defaults into the attr that the kernel is given. */
#pragma once

#include "live/config.h"
#include "spec/event.h"

/* The most that fits in a record beside the other fields, and perf's default. */
#define PL_USER_STACK_MAX 65528
#define PL_USER_STACK_DEFAULT 8192

/* What every perf event of a session has: the clock and the fields of PL_SAMPLE_BASE. It starts disabled. */
struct perf_event_attr pl_base_attr(void);
/* A software event that counts nothing, which any user may open. */
struct perf_event_attr pl_dummy_attr(void);

/* A tracepoint's config is left to the caller. The attr always samples the IP. */
bool pl_event_attr(const struct pl_event_spec *spec, const struct pl_live_config *config, struct perf_event_attr *attr,
		   GError **error);

enum pl_stack_method pl_stack_method_of(const struct pl_event_spec *spec, const struct pl_live_config *config);
/* Only the part of the attr that concerns stacks. */
bool pl_event_attr_set_stacks(const struct pl_event_spec *spec, const struct pl_live_config *config,
			      struct perf_event_attr *attr, GError **error);

/* As perf does, gives up what the kernel refuses and the @modifiers do not insist on: kernel code, and precision. */
void pl_event_attr_settle(struct perf_event_attr *attr, u32 modifiers, struct pl_notes *notes);

/* Whether the kernel knows PERF_FORMAT_LOST. */
bool pl_perf_counts_losses(void);
/* Whether a mapping's record can hold its file's build id. Where it cannot, it has the device and the inode. */
bool pl_perf_gives_build_ids(void);
/* "cycles", or "cpu-clock" on a machine that cannot sample them. */
const char *pl_default_event(void);
