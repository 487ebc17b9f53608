/*
 * Describes the tracks of a Perfetto trace. A track's uuid follows from what it shows, so nothing has to be remembered
 * about one. A thread or a process that reuses an id has another uuid, by which Perfetto tells the two apart.
 * These write packets of their own, so none may be open.
 */
#pragma once

#include "output/timeline/pftrace/packets.h"
#include "output/timeline/writer.h"

void pl_pftrace_name_thread(struct pl_packets *packets, const struct pl_task *task, u64 time);
void pl_pftrace_name_process(struct pl_packets *packets, const struct pl_timeline_process *process);

/* These return a uuid, and describe its track if it is new. A side track and a counter take the name of @mark. */
u64 pl_pftrace_track(struct pl_packets *packets, struct pl_track track, const struct pl_timeline_mark *mark);
u64 pl_pftrace_counter_track(struct pl_packets *packets, const struct pl_timeline_mark *mark);
