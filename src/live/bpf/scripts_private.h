/* What the files behind scripts.h share: scripts.c adds, scripts_load.c loads, scripts_attach.c attaches, and
 * scripts_run.c runs. */
#pragma once

#include "link/wrapper.h"
#include "live/config.h"
#include "live/bpf/dispatchers.h"
#include "live/synthetic.h"
#include "live/bpf/missed_hits.h"
#include "live/bpf/ring.h"
#include "live/bpf/scripts.h"
#include "probe/probe.h"
#include "spec/event.h"

/* One script, or the tracepoints of one event that a program filters. */
struct pl_source_script {
	struct pl_instance *instance;
	const struct pl_event_spec *spec; /* NULL for one of probelet's own */
	GPtrArray *probes;
	enum pl_role role;
	u8 *selected; /* for trace */
	bool is_loaded;
};

struct pl_live_site {
	struct pl_wrapped_site wrapped;
	const struct pl_probe_ops *ops;
	struct pl_wrapped *code; /* from its generation until all is attached */
};

/* A bpf-output event of the command line. */
struct pl_named_channel {
	const struct pl_event_spec *spec;
	struct pl_channel *channel;
};

/* Runs @site, or with NULL prints the maps. */
struct pl_timer_use {
	int fd;
	u64 period;
	const struct pl_site *site;
};

struct pl_scripts {
	const struct pl_live_config *config;
	struct pl_notes *notes;
	struct pl_codegen codegen;
	struct pl_probe_env env;
	struct btf *kernel_btf;		     /* from the first script until all is attached */
	GThread *warm_up;		     /* likewise */
	struct pl_asm *keep_all;	     /* the body of a tracepoint that is only copied */
	GPtrArray *sources;		     /* struct pl_source_script */
	GArray *channels;		     /* struct pl_named_channel */
	GHashTable *kinds;		     /* each probe's struct pl_probe_ops */
	GPtrArray *sites;		     /* struct pl_live_site */
	GPtrArray *dumps;		     /* struct pl_map_dump */
	GPtrArray *map_counters;	     /* the GArray of descriptors behind each ".event" term of a counter */
	struct pl_dispatcher dispatchers[2]; /* by at_exit */

	struct pl_script_rings rings;
	struct pl_synthetic made;
	struct ring_buffer *doorbell;
	GArray *timers; /* struct pl_timer_use */
	int wake_fd;
	struct pl_missed_hits missed;
	u64 counted; /* when the filtered events and missed hits were last queued */
	bool is_running;
};

/* Resolves the probes, loads the script and declares its events. */
bool pl_scripts_prepare_source(struct pl_scripts *scripts, struct pl_source_script *source, GError **error);
bool pl_scripts_add_printk(struct pl_scripts *scripts, GError **error);
bool pl_scripts_check_params(const struct pl_scripts *scripts, GError **error);

const char *pl_scripts_licence_of(const struct pl_scripts *scripts, const struct pl_site *site);
/* The kernel has refused @site with @refusal, which this takes. Loads the site's substitute, or fails if it has none.
 */
bool pl_scripts_load_substitute(const struct pl_scripts *scripts, struct pl_site *site, GError *refusal,
				GError **error);

/* Maps the rings, and makes the descriptor that wakes the reader. */
bool pl_scripts_open_rounds(struct pl_scripts *scripts, GError **error);
void pl_scripts_close_rounds(struct pl_scripts *scripts);
