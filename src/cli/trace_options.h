/* The options of "probelet trace", and which of them go together. */
#pragma once

#include "cli/live_options.h"
#include "output/print/lines.h"
#include "systrace/live/setup.h"

/* Starts as all zero. */
struct pl_trace_settings {
	struct pl_live_options live;
	struct pl_syscall_trace syscalls;
	struct pl_line_options text;
	const char *output;
	const char *input;
	bool no_syscalls;
	bool summary_only;
	bool with_summary;
	u64 depth;	      /* 0 for any */
	GPtrArray *functions; /* the GLOB of each --calls; NULL when there is none */
	GPtrArray *texts;     /* of the -e options that had system calls taken out */
};

/* Both take a struct pl_trace_settings. */
extern const struct pl_option pl_trace_call_options[];
extern const struct pl_option pl_trace_print_options[];

/* Moves the system calls out of the -e options into the selection, and refuses options that contradict each other. */
bool pl_trace_settings_settle(struct pl_trace_settings *settings, char **command, GError **error);
/* Before that. */
void pl_trace_settings_note_unused(const struct pl_trace_settings *settings, struct pl_notes *notes);
/* After it: refuses what "trace record" cannot do, and what the recording of -i cannot give. */
bool pl_trace_settings_check_recordable(const struct pl_trace_settings *settings, GError **error);
bool pl_trace_settings_check_recording(const struct pl_trace_settings *settings, const struct pl_catalog *catalog,
				       GError **error);
void pl_trace_settings_free(struct pl_trace_settings *settings);

typedef struct pl_trace_settings pl_trace_settings;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_trace_settings, pl_trace_settings_free)
