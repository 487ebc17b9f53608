/* Hits that never reached a probe's body. They are lost events, like those that found a ring full. */
#pragma once

#include "base/error.h"

struct pl_scripts;

struct pl_missed_hits {
	GArray *early; /* each source's count when the run started */
	u64 reported;
};

/* When the run starts: what was missed before is no loss. */
void pl_missed_hits_start(struct pl_scripts *scripts);
void pl_missed_hits_clear(struct pl_missed_hits *missed);
/* Queues a record of what was missed since the last call. */
void pl_missed_hits_queue(struct pl_scripts *scripts, u64 now);
/* The last such call, which also says in notes what was missed, and why. */
void pl_missed_hits_finish(struct pl_scripts *scripts, u64 now);
