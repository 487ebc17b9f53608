/* Applies a script's map terms, in their order, so that a later one wins. */
#pragma once

#include "live/bpf/scripts_private.h"

/*
 * Once the script is loaded: checks every term, sets values, and gives the channels that no term names their events.
 * The events of ".event" terms are bound by the next two, because they may come later on the command line.
 */
bool pl_map_terms_apply(const struct pl_source_script *source, GError **error);
bool pl_map_terms_bind_channels(const struct pl_scripts *scripts, const struct pl_source_script *source,
				GError **error);
bool pl_map_terms_bind_counters(struct pl_scripts *scripts, const struct pl_source_script *source,
				pl_open_counter_fn open_counter, void *data, GError **error);
