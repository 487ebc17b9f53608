/*
 * Links of kprobes or uprobes that are closed together. The kernel removes them one by one, each after a grace period
 * of its own. Where that may take long, a process called probelet-detach does the waiting. The probes do nothing
 * meanwhile.
 */
#pragma once

#include "base/types.h"

#define PL_MAX_CLOSED_IN_PLACE 8

struct pl_link_pool {
	GArray *links; /* int */
	/* A task that is starved inside a probe holds up the grace period, so even one link may take any time. */
	bool may_stall;
};

struct pl_link_pool *pl_link_pool_new(bool may_stall);
/* A reference to the pool that @shared keeps under @name. The first call makes it. */
struct pl_link_pool *pl_link_pool_share(GData **shared, const char *name, bool may_stall);
/* The last reference closes the links. */
void pl_link_pool_unref(struct pl_link_pool *pool);
