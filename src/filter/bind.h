/* Binds a filter's expressions to an event. */
#pragma once

#include "filter/names.h"

/*
 * A comparison with a name that @event does not have is false: pl_filter_check_names() says whether that is an
 * error. The result is a constant or a PL_PREDICATE_AND, and refers to @filter and @event.
 */
struct pl_predicate *pl_filter_bind(const struct pl_filter *filter, const struct pl_event *event,
				    enum pl_filter_time time, GError **error);
