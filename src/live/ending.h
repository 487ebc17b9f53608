/* What a live session does once its last record has been read. */
#pragma once

#include "live/loop.h"

/* Says what was lost, and which option would help. @missed_hits of the lost events were no matter of room. */
void pl_note_gaps(const struct pl_loop_outcome *outcome, u64 missed_hits, struct pl_notes *notes);
/* For --stats. @kernel_bytes is the size of the run's buffers and maps. */
void pl_note_own_cost(const struct pl_loop_outcome *outcome, u64 kernel_bytes, struct pl_notes *notes);
/* Waits a moment for the command, and returns the run's exit status. */
int pl_wait_for_command(const struct pl_loop_outcome *outcome, const struct pl_live_config *config,
			struct pl_child *child, struct pl_notes *notes);
