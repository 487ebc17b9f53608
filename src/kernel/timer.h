/* Periodic timers as descriptors, which are readable once a period has passed. */
#pragma once

#include "base/types.h"

/* A stopped timer, or -1 with errno set. */
int pl_timer_new(void);
void pl_timer_start(int timer, u64 period_ns);
/* How many periods have passed since the last call. It never waits. */
u64 pl_timer_take_periods(int timer);
