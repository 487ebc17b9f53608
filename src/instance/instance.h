/* An instance is a script as one run uses it: with its terms, and with the channels and maps that it declares. */
#pragma once

#include "instance/channel.h"
#include "model/map_rows.h"
#include "probe/site.h"
#include "object/map_use.h"

#define PL_MAX_KEY_SIZE 8192
#define PL_MAX_KEYS (1 << 20)
/* For pl_instance_calls(): any call of that kind, whatever its number. */
#define PL_CALL_KIND_MASK 0xffff0000

/* A map that can be printed, or that can become full. */
struct pl_table {
	const char *name;
	enum pl_map_kind kind;
	struct pl_map *map;		  /* the script's own, or for an aggregate one that the loader adds to them */
	const struct pl_type *key;	  /* of an aggregate that has one */
	s64 min, max, step;		  /* of a linear histogram */
	enum pl_hint unit;		  /* of its values */
	const struct pl_type *struct_key; /* of a HASH, if map_put() or its kin is given one */
	bool has_lone_key;  /* @key is a struct only for the script's sake, and its one member is what to show */
	bool is_declared;   /* by one of the header's macros */
	bool hides_statics; /* of global data: it shows only what a loader could read */
	u32 dropped;	    /* a counter: updates that it could not take */
	u32 unreadable;	    /* another: those whose key could not be read */
};

/* A perf event array or a ring buffer that the script sends to. */
struct pl_output {
	const struct pl_map *map;
	struct pl_channel **slots; /* one for each entry of the array, or one in all */
	u32 slot_count;
	u32 misrouted, cut; /* counters */
};

/* What pairs a timer's stop with its start. */
enum pl_timer_scope {
	PL_TIMER_OF_THREAD,    /* it is the thread's latest */
	PL_TIMER_OF_GOROUTINE, /* the same, where all its probes are in Go programs */
	PL_TIMER_OF_CALL,      /* it starts at the entries of user functions, and stops at their returns */
};

/* What a call's number names. */
struct pl_declared {
	const struct pl_declaration *declaration;
	struct pl_channel *channel;
	struct pl_table *table;
	u32 format; /* of a print(): its index in the codegen's formats */
	enum pl_timer_scope scope;
	struct pl_map *map; /* of a thread's timer */
	u32 failed;	    /* a counter: a timer's starts that found no memory */
};

struct pl_event_spec;

struct pl_instance {
	struct pl_codegen *codegen;
	struct pl_script *script;	  /* NULL for tracepoints that are only copied */
	GPtrArray *probes;		  /* the script's, or the one that copies those tracepoints */
	const struct pl_event_spec *spec; /* NULL for one of probelet's own scripts */
	char *system;			  /* what its events' names start with */
	enum pl_role role;		  /* of its EVENTs */
	u8 *selected_calls;		  /* what its probes on every system call run for; NULL for all */
	struct pl_channel_options options;

	/* From pl_instance_declare() on. */
	bool is_declared;
	GHashTable *declared; /* struct pl_declared, by number */
	GPtrArray *tables;
	GPtrArray *outputs;
	GHashTable *map_uses;	/* NULL until pl_instance_map_use() needs them */
	GHashTable *used_hints; /* those of its "as:" terms that have fitted something */
	GPtrArray *captures;	/* the struct pl_capture_request of each of its probes that has one */
	GHashTable *captured;	/* struct pl_channel, by struct pl_captured_event */
	GHashTable *hits;	/* struct pl_channel, by a site's hit.name */
	struct pl_channel *print;
	struct pl_channel *marks[PL_MARK_COUNTER + 1];
	struct pl_map *call_names;  /* for current_probe(): see instance/call_names.h */
	GHashTable *function_names; /* the same: a struct pl_map for each site that has function_names */
	u32 unreadable_values;	    /* a counter */
	bool takes_stacks;
	bool has_stack_maps;
	bool has_holds;
	bool holds_calls;     /* each of them lasts from a user function's entry to its return */
	bool has_symbol_keys; /* a user address in one is defined like a stack of one frame */
};

/* Takes @script. The events of one of probelet's own get @system; with NULL, they are named after the file. */
struct pl_instance *pl_instance_new(struct pl_codegen *codegen, struct pl_script *script, const char *system,
				    const struct pl_event_spec *spec, const struct pl_channel_options *options);
void pl_instance_free(struct pl_instance *instance);

/*
 * Once the probes are resolved and the script is loaded: makes what it declares, and the channels of its sites' hits.
 */
bool pl_instance_declare(struct pl_instance *instance, GError **error);
/* Whether @map is an aggregate, whose layout is the loader's own. */
bool pl_instance_owns_map(const struct pl_instance *instance, const struct pl_map *map);
/* What the script's code does with @map. NULL for one that is not in its ".maps" section. */
const struct pl_map_use *pl_instance_map_use(struct pl_instance *instance, const struct pl_map *map);
/* Whether it takes stacks, or sends to any event that has one. */
bool pl_instance_has_stacks(const struct pl_instance *instance);
/* Whether it takes the ids of user stacks that the reader unwinds. */
bool pl_instance_has_copied_ids(const struct pl_instance *instance);
/* pl_asm_calls() for all of the script's code. */
bool pl_instance_calls(const struct pl_instance *instance, u32 id, u32 mask);
/* "SYSTEM:@name". The caller frees it. */
char *pl_instance_event_name(const struct pl_instance *instance, const char *name);
