/* The target of a probe macro, such as sched:"sched_wakeup, sched_wakeup_new". */
#pragma once

#include "base/types.h"

/* One target for each name in the quoted list that ends @target; or just @target. */
GStrv pl_probe_target_split(const char *target);
/* Without quotes and blanks, for the kinds whose names have neither. The caller frees it. */
char *pl_probe_target_plain(const char *target);
