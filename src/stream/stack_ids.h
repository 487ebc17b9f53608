/*
 * The stacks that scripts hold as ids. Each is resolved when it is defined, while its process still has its mappings.
 */
#pragma once

#include "model/map_rows.h"
#include "model/record.h"
#include "stream/stack.h"

/* Stacks past either limit are not kept. */
#define PL_MAX_STACK_IDS 131072
#define PL_MAX_STACK_ID_FRAMES (8 * 1024 * 1024)

struct pl_stack_ids;

struct pl_stack_ids *pl_stack_ids_new(void);
void pl_stack_ids_free(struct pl_stack_ids *ids);

static inline bool pl_item_defines_stack(const struct pl_item *item)
{
	return item->kind == PL_ITEM_SAMPLE && item->sample.event->role == PL_ROLE_MAP &&
	       !strcmp(item->sample.event->name, PL_STACK_EVENT);
}

/* Whether later records need it for as long as its process lives. */
static inline bool pl_item_is_definition(const struct pl_item *item)
{
	return item->kind == PL_ITEM_FRAME || pl_item_defines_stack(item);
}

void pl_stack_ids_define(struct pl_stack_ids *ids, struct pl_stacks *stacks, const struct pl_sample *sample);
/* The frames, innermost first, and then NULL. NULL for an id that was not defined. */
const struct pl_frame *const *pl_stack_ids_find(const struct pl_stack_ids *ids, u64 id);
