/* The options that run, record and trace share. Every table here takes one struct pl_live_options as its settings. */
#pragma once

#include "cli/options.h"
#include "live/session.h"

/* Starts as all zero. */
struct pl_live_options {
	struct pl_live_config config;
	GArray *events; /* struct pl_event_request; NULL when there was no -e */
	GArray *pids;
	GArray *tids;
	const char *user;
	bool all;
};

/* -a -p -t -u -C --no-inherit --timeout --as-sudo-user */
extern const struct pl_option pl_target_options[];
/* --param --clang-path --clang-opt --interval --top --map-dump --printk --unsafe --stats -v -g -m */
extern const struct pl_option pl_script_options[];
/* -e --filter -G */
extern const struct pl_option pl_event_options[];
/* -F -c -d -W -T -R -i --call-graph and the other sample fields */
extern const struct pl_option pl_sampling_options[];

/* What -e and --filter do, for a command with a table of its own. @field is the address of options->events. */
bool pl_add_event(void *field, const char *argument, GError **error);
bool pl_add_filter(void *field, const char *argument, GError **error);
/* What -F and -m do. @field is the address of config.sampling, and of config.ring_size. */
bool pl_set_frequency(void *field, const char *argument, GError **error);
bool pl_set_ring_size(void *field, const char *argument, GError **error);
/* The last -e. Without one it makes a request that has no text, which the command fills with its default. */
struct pl_event_request *pl_last_event(GArray **events);

/*
 * Settles the target, takes over the signals that end a run, and makes a session that has the -e events.
 * @command is the rest of the command line, and may be empty. @options must outlive the session.
 */
struct pl_session *pl_live_options_open(struct pl_live_options *options, char **command, struct pl_notes *notes,
					GError **error);
/* Where there is no script: fails for an option that was kept in case a script has it as a parameter. */
bool pl_live_options_refuse_unknown(const struct pl_live_options *options, GError **error);
void pl_live_options_clear(struct pl_live_options *options);

typedef struct pl_live_options pl_live_options;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pl_live_options, pl_live_options_clear)
