/* A channel is an event that BPF code sends through the rings: its catalog entry, and what happens on its way. */
#pragma once

#include "bpf/interrupts.h"
#include "bpf/preemption.h"
#include "instance/print_format.h"
#include "instance/record_layout.h"
#include "instance/runtime.h"
#include "model/catalog.h"
#include "routines/counters.h"

struct pl_filter;

struct pl_channel_options {
	u32 max_frames;	     /* that the kernel walks; 0 for no stacks */
	u32 max_user_frames; /* that the reader unwinds; 0 for its own limit */
	enum pl_stack_method method;
	u32 user_stack_size; /* with PL_STACK_BY_DWARF */
	const struct pl_filter *filter;
	bool roots_only; /* for a script: it leaves out the targets' descendants */
};

struct pl_channel {
	struct pl_event *event;
	u64 id; /* as the runtime takes it */
	u32 max_frames;
	const struct pl_record_layout *layout; /* where it is sent as a script's struct */
	struct pl_asm *filter;
	u32 filtered;	 /* a counter */
	bool has_period; /* its samples are laid out as the kernel's own of a tracepoint */
};

/* What all the generated code of a session shares. */
struct pl_codegen {
	struct pl_catalog *catalog;
	struct pl_runtime *runtime; /* before any code is generated */
	const struct pl_preemption *preemption;
	struct pl_counters counters;
	GPtrArray *channels;
	GPtrArray *formats;	    /* struct pl_print_format, by the number in a print record */
	struct pl_channel *stacks;  /* defines the stacks' ids; NULL when no script takes one */
	GPtrArray *stack_maps;	    /* struct pl_map: the stack-trace maps of all scripts */
	const struct pl_map *holds; /* each thread's struct pl_hold; NULL when no script holds events */
	u32 cpu_slots;		    /* pl_cpus_slot_count(), before any code is generated */
	u32 signal_kfunc;	    /* its id, where the kernel has it */
	bool measure;
	struct pl_preempt_count preempt_count; /* known only with -a */
	bool allow_unsafe;
	bool copies_stacks;  /* for the reader to unwind */
	bool has_copied_ids; /* and such a stack can get an id */
	bool times_calls;    /* a timer is kept in the runtime's map of calls */
};

void pl_codegen_init(struct pl_codegen *codegen, struct pl_catalog *catalog);
void pl_codegen_clear(struct pl_codegen *codegen);

/* Scripts that only fill maps send nothing. */
static inline bool pl_codegen_uses_rings(const struct pl_codegen *codegen)
{
	return codegen->channels->len || codegen->holds;
}

/* The ids of a run's second stack-trace map start here, and so on, so that each id names one stack. */
#define PL_STACK_MAP_IDS (1 << 24)

/* An event that is laid out as @fields. With NULL, it is a bpf-output event. */
struct pl_channel *pl_channel_new(struct pl_codegen *codegen, const char *name, enum pl_role role,
				  const struct pl_type *fields, const struct pl_channel_options *options,
				  GError **error);
/* An event that is sent as the struct @source. */
struct pl_channel *pl_channel_of_struct(struct pl_codegen *codegen, const char *name, enum pl_role role,
					const struct pl_type *source, const struct pl_channel_options *options,
					GError **error);
/* For such an event whose struct was inferred: programs that took it for untyped still get its bytes. */
void pl_channel_keep_payload(struct pl_codegen *codegen, struct pl_channel *channel);
/* A copy of a kernel tracepoint's record. */
struct pl_channel *pl_channel_of_tracepoint(struct pl_codegen *codegen, const char *name, const char *format,
					    const struct pl_channel_options *options, GError **error);

/* Sends the struct @source under the catalog's @event, which is a sampled one. The reader gives it that layout. */
struct pl_channel *pl_channel_of_samples(struct pl_codegen *codegen, struct pl_event *event,
					 const struct pl_type *source);

/* Sends the samples of the catalog's @event, a tracepoint without stacks whose record is whole words. */
struct pl_channel *pl_channel_of_plain_tracepoint(struct pl_codegen *codegen, struct pl_event *event);

/* An event that only user space writes. */
struct pl_event *pl_codegen_add_event(struct pl_codegen *codegen, const char *name, enum pl_role role,
				      const struct pl_type *fields, const struct pl_channel_options *options);
/* How many of @event's records its channel's filter has dropped; 0 when it has no channel. */
u64 pl_codegen_filtered(const struct pl_codegen *codegen, const struct pl_event *event);
