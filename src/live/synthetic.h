/* A feed of records that probelet makes itself, to say what the kernel did not. */
#pragma once

#include "live/feed.h"
#include "model/synthesize.h"

struct pl_synthetic {
	struct pl_feed feed;
	const struct pl_catalog *catalog;
	struct pl_buffer records;
	size_t position;
};

void pl_synthetic_init(struct pl_synthetic *synthetic, const struct pl_catalog *catalog);
void pl_synthetic_clear(struct pl_synthetic *synthetic);
/* Between rounds, and in order of time. */
void pl_synthetic_add(struct pl_synthetic *synthetic, const struct pl_item *item);

/* The bytes that have not been given yet. */
static inline size_t pl_synthetic_backlog(const struct pl_synthetic *synthetic)
{
	return synthetic->records.length - synthetic->position;
}
