/*
 * Makes sure that a live recording's symbols can be found later. Mappings that came without a build id get one while
 * their files are still there, and a keeper holds on to the files that will not be.
 */
#pragma once

#include "model/record.h"

struct pl_stamper;

struct pl_stamper *pl_stamper_new(struct pl_notes *notes);
void pl_stamper_free(struct pl_stamper *stamper);

/* Takes every item but samples. It may turn one into a copy with a build id, valid until the next call. */
void pl_stamp(struct pl_stamper *stamper, struct pl_item *item);
