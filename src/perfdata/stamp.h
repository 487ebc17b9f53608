/* Gives build ids to the live mappings that came without one, while their files are still there to be read. */
#pragma once

#include "model/record.h"

struct pl_stamper;

struct pl_stamper *pl_stamper_new(void);
void pl_stamper_free(struct pl_stamper *stamper);

/* Where @item is such a mapping, turns it into a copy with the build id, which is valid until the next call. */
void pl_stamp(struct pl_stamper *stamper, struct pl_item *item);
