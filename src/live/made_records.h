/* A feed of records that probelet makes itself, to say what the kernel did not. */
#pragma once

#include "live/feed.h"
#include "model/synthesize.h"

struct pl_made_records {
	struct pl_feed feed;
	const struct pl_catalog *catalog;
	struct pl_buffer records;
	size_t position;
};

void pl_made_records_init(struct pl_made_records *made, const struct pl_catalog *catalog);
void pl_made_records_clear(struct pl_made_records *made);
/* Between rounds, and in order of time. */
void pl_made_records_add(struct pl_made_records *made, const struct pl_item *item);
