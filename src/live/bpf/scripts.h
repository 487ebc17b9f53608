/*
 * The BPF side of a live session: the scripts, their programs, the target set, and the rings that emit() fills.
 * The order of calls is: new, (add to the set), load, (fork the command), attach, (run as a producer), free.
 * A session that adds nothing needs no BPF rights, and every call then does nothing.
 */
#pragma once

#include "base/buffer.h"
#include "live/bpf/map_terms.h"
#include "live/bpf/script_set.h"
#include "live/producer.h"

struct pl_scripts;

struct pl_scripts *pl_scripts_new(const struct pl_live_config *config, struct pl_catalog *catalog,
				  struct pl_tracefs *tracefs, struct pl_notes *notes);
void pl_scripts_free(struct pl_scripts *scripts);

struct pl_script_set *pl_scripts_set(struct pl_scripts *scripts);
struct pl_producer *pl_scripts_producer(struct pl_scripts *scripts);

bool pl_scripts_load(struct pl_scripts *scripts, GError **error);
/* After a failure of that: empties the set. What it has added to the catalog stays. */
void pl_scripts_start_over(struct pl_scripts *scripts);
/* @command is the held-back child, or 0. */
bool pl_scripts_attach(struct pl_scripts *scripts, pid_t command, struct pl_counter_opener opener, GError **error);
/* For the held-back child to call just before execve(), where that call itself is to be seen. */
void pl_scripts_join(struct pl_scripts *scripts);

/* Appends the rows of the maps as they are now. */
void pl_scripts_put_maps(struct pl_scripts *scripts, struct pl_buffer *records);
/* Has the next round queue those rows among the run's records. They are out once the merge has @reached their time. */
void pl_scripts_ask_for_maps(struct pl_scripts *scripts);
bool pl_scripts_have_given_maps(const struct pl_scripts *scripts, u64 reached);
/* Of the lost events that were queued, those that were no matter of room: see missed_hits.h. */
u64 pl_scripts_missed_hits(const struct pl_scripts *scripts);
