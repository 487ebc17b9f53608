/* Sample filters in C: SAMPLE_FILTER and plain SEC("perf_event") programs. Each has a site for each event it guards. */
#pragma once

#include "filter/bpf/chain.h"
#include "probe/probe.h"

bool pl_probe_is_sample_filter(const struct pl_probe *probe);

/*
 * Makes @event sample what @probe reads, and adds a site for the two to @chain. Fails for a field that this kernel
 * cannot give. @event and @chain must outlive the loading of the script.
 */
bool pl_sample_site_add(struct pl_probe *probe, struct pl_event *event, const struct pl_access *access,
			struct pl_filter_chain *chain, GError **error);
/* The same for all @probes of the tracepoint @event, whose @recorder then runs only for the hits that pass. */
bool pl_sample_sites_add_before(const GPtrArray *probes, struct pl_event *event, struct pl_site *recorder,
				struct pl_filter_chain *chain, GError **error);
/* The last site of a sampled @event's @chain. It tells the kernel to drop each sample, and so must send its own. */
struct pl_site *pl_sample_recorder_add(struct pl_probe *probe, const struct pl_event *event,
				       struct pl_filter_chain *chain);
