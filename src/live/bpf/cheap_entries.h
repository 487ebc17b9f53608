/* Tells probe/user/moves.h what each script of a run could notice of a moved probe. */
#pragma once

#include "base/types.h"

/* For all of a run's struct pl_instance, once they are complete. */
void pl_instances_move_entries(const GPtrArray *instances);
