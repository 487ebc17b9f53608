/* Applies a script's map terms, in their order, so that a later one wins. */
#pragma once

#include "instance/instance.h"
#include "spec/event.h"

/* A bpf-output event of the command line. */
struct pl_named_channel {
	const struct pl_event_spec *spec;
	struct pl_channel *channel;
};

/* Opens a counter for a map's ".event" term: one descriptor for each possible CPU, -1 where there is none. */
typedef GArray *(*pl_open_counter_fn)(void *data, const char *name, GError **error);

struct pl_counter_opener {
	pl_open_counter_fn open;
	void *data;
};

/* Once the script is loaded: checks every term, sets values, and gives an event to each output map that no term names.
 */
bool pl_map_terms_apply(struct pl_instance *instance, struct pl_notes *notes, GError **error);

/*
 * The events of ".event" terms are bound later, because they may come later on the command line. Each is one of
 * @outputs, which are struct pl_named_channel, or else a counter. @opened gets each counter's array of descriptors.
 */
bool pl_map_terms_bind_channels(const struct pl_instance *instance, const GArray *outputs, GError **error);
bool pl_map_terms_bind_counters(const struct pl_instance *instance, const GArray *outputs,
				struct pl_counter_opener opener, GPtrArray *opened, GError **error);
