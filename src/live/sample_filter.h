/*
 * The filters of a live session. As much as possible is tested in the kernel, and the rest here, with one note; the
 * samples that pass are the same either way. Without a filter, every call does nothing.
 */
#pragma once

#include "model/catalog.h"

struct pl_filter;
struct pl_sample_filters;
struct pl_script_set;

struct pl_sample_filters *pl_sample_filters_new(struct pl_catalog *catalog, struct pl_script_set *scripts,
						struct pl_notes *notes);
void pl_sample_filters_free(struct pl_sample_filters *filters);

/*
 * Puts @filter, which must outlive @filters, on the events of one -e option, before the scripts are loaded.
 * @sampled are the struct pl_event that perf_event_open() gets: their attr must be final, but for the sample_type
 * bits that this adds. @scripted are those that pl_script_set_add() made with the same filter.
 */
bool pl_sample_filters_add(struct pl_sample_filters *filters, const struct pl_filter *filter, const GPtrArray *sampled,
			   const GPtrArray *scripted, GError **error);
/* For the sampled events of an option that has no filter, since their stacks may need a program too. */
bool pl_sample_filters_add_none(struct pl_sample_filters *filters, const GPtrArray *sampled, GError **error);
/* Whether a filter in C may read any part of @event's samples. */
bool pl_sample_filters_read_samples(const struct pl_sample_filters *filters, const struct pl_event *event);
/* For every descriptor of a sampled event, right after it is opened. The scripts must be loaded. */
bool pl_sample_filters_attach(struct pl_sample_filters *filters, const struct pl_event *event, int fd, GError **error);

/* Whether to pass @record on. It must see all records in their final order, or none when it is not needed. */
bool pl_sample_filters_keep(struct pl_sample_filters *filters, const struct perf_event_header *record);
bool pl_sample_filters_need_records(const struct pl_sample_filters *filters);

/* How many of @event's samples were dropped since the last call, in the kernel and here. */
u64 pl_sample_filters_take_count(struct pl_sample_filters *filters, const struct pl_event *event);
