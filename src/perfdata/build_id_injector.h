/*
 * Makes sure that a live recording's symbols can be found later. Mappings that came without a build id get one while
 * their files are still there, and a cache holds on to the files that will not be.
 */
#pragma once

#include "model/record.h"

struct pl_build_id_injector;

struct pl_build_id_injector *pl_build_id_injector_new(struct pl_notes *notes);
void pl_build_id_injector_free(struct pl_build_id_injector *injector);

/* Takes every item but samples. It may turn one into a copy with a build id, valid until the next call. */
void pl_build_id_inject(struct pl_build_id_injector *injector, struct pl_item *item);
