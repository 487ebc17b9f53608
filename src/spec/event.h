/*
 * Perf's -e syntax, as a tree. What the text alone decides is resolved and checked here; whether a tracepoint, PMU,
 * file, parameter or map exists is left to the caller.
 */
#pragma once

#include <linux/perf_event.h>

#include "spec/span.h"

#define PL_EVENT_MAX_TEXT 65536

enum pl_event_kind {
	PL_EVENT_GENERIC,    /* hardware, software, cache or rNNN: @type and @config are set */
	PL_EVENT_BPF_OUTPUT, /* likewise */
	PL_EVENT_BREAKPOINT, /* mem:ADDRESS[/LENGTH][:rwx] */
	PL_EVENT_TRACEPOINT, /* @system:@name, and either may be a glob */
	PL_EVENT_SCRIPT,     /* @name is a path, the text itself, or with @is_builtin the NAME of "examples/NAME.c" */
	PL_EVENT_PROBE,	     /* @system is "uprobe" or one of its kin, and @name says where */
	/* Any other @name: a PMU (cpu/event=1/), an event that one lists, or trace's "open*", "!futex" and "%file". */
	PL_EVENT_OTHER,
};

/* KEY or KEY=VALUE */
struct pl_term {
	char *key;
	char *value; /* without its quotes; NULL when there is no '=' */
	bool is_number;
	u64 number; /* a bare KEY counts as 1 */
	struct pl_span key_span, value_span;
};

/* The terms that are perf's own. On a script, those before CALL_GRAPH are parameters instead. */
enum pl_event_option {
	PL_OPTION_NAME,
	PL_OPTION_CONFIG,
	PL_OPTION_CONFIG1,
	PL_OPTION_CONFIG2,
	PL_OPTION_PERIOD, /* never together with FREQ, and neither is 0 */
	PL_OPTION_FREQ,
	PL_OPTION_TIME,	      /* number: 0 or 1 */
	PL_OPTION_CALL_GRAPH, /* value: "fp", "dwarf" or "no" */
	PL_OPTION_STACK_SIZE,
	PL_OPTION_MAX_STACK,
	PL_OPTION_INHERIT, /* number: 0 or 1; "no-inherit" gives 0 */
	PL_OPTION_COUNT,
};

enum pl_map_option {
	PL_MAP_VALUE, /* .value=NUMBER, or .value='TEXT' */
	PL_MAP_EVENT, /* .event=NAME */
	/* The rest take no index. */
	PL_MAP_TYPE,	    /* .type=STRUCT */
	PL_MAP_MAX_ENTRIES, /* .max_entries=NUMBER, and likewise the next two */
	PL_MAP_KEY_SIZE,
	PL_MAP_VALUE_SIZE,
};

struct pl_index_range {
	u32 first, last; /* inclusive */
	struct pl_span span;
};

/* map:MAP.OPTION[INDICES]=VALUE, also spelt "maps:" and "maps." */
struct pl_map_term {
	char *map;
	enum pl_map_option option;
	GArray *ranges; /* struct pl_index_range; empty means every slot */
	char *key;	/* VALUE: a key in quotes, in place of @ranges; else NULL */
	u64 number;	/* VALUE and the sizes */
	char *name;	/* EVENT, TYPE (without "struct "), and a VALUE in quotes */
	struct pl_span map_span, key_span, value_span;
};

enum pl_program_option {
	PL_PROGRAM_ON,
	PL_PROGRAM_OFF,
	PL_PROGRAM_ANY_TASK,
	PL_PROGRAM_AT, /* .at=PLACE */
};

/* prog:NAME.OPTION */
struct pl_program_term {
	char *pattern; /* a program's name, or a glob */
	enum pl_program_option option;
	char *place;
	struct pl_span pattern_span;
};

enum pl_modifier {
	PL_MODIFIER_USER = 1 << 0,	  /* u */
	PL_MODIFIER_KERNEL = 1 << 1,	  /* k */
	PL_MODIFIER_HYPERVISOR = 1 << 2,  /* h */
	PL_MODIFIER_NOT_IDLE = 1 << 3,	  /* I */
	PL_MODIFIER_GUEST = 1 << 4,	  /* G */
	PL_MODIFIER_HOST = 1 << 5,	  /* H */
	PL_MODIFIER_PINNED = 1 << 6,	  /* D */
	PL_MODIFIER_EXCLUSIVE = 1 << 7,	  /* e */
	PL_MODIFIER_MAX_PRECISE = 1 << 8, /* P: precise_ip starts at 3, and the opener lowers it until it works */
};

struct pl_event_spec {
	enum pl_event_kind kind;
	char *name;   /* as typed, without alias, terms or modifiers */
	char *system; /* TRACEPOINT, PROBE */
	char *alias;  /* the "evt" of evt=bpf-output/.../, or NULL */
	char *label;  /* what outputs call it: the value of its name= term, or else its whole text */
	bool is_builtin;
	bool follows_calls; /* a PROBE of trace's --calls */
	bool is_unnamed;    /* a SCRIPT that is text, or a stream */
	u32 type;
	u64 config;
	struct {
		u64 address;
		u32 length; /* the default is filled in */
		u32 access; /* HW_BREAKPOINT_* */
	} breakpoint;

	u32 modifiers; /* enum pl_modifier, with the group's */
	u32 precise;   /* how many 'p' */
	/* In {a,b,c}, b and c point at a, which comes just before them in the list. NULL for a leader or a loner. */
	const struct pl_event_spec *leader;

	struct pl_term *options[PL_OPTION_COUNT]; /* NULL where not given */
	GPtrArray *terms; /* struct pl_term: a SCRIPT's parameters, a PROBE's limits, or an OTHER's PMU fields and event
			     names */
	/* Only a SCRIPT has these, each in the order of the text. */
	GPtrArray *map_terms;	  /* struct pl_map_term */
	GPtrArray *program_terms; /* struct pl_program_term */
	GPtrArray *hint_terms;	  /* struct pl_term: as:PATH=HINT */

	char *text; /* the argument that the spans point into */
	struct pl_span span, name_span;
};

/* One -e argument: an array of at least one struct pl_event_spec, which it owns. */
GPtrArray *pl_event_specs_parse(const char *text, GError **error);
/* The SCRIPT of "run" and "build". A word with no '/' or '.' is taken as a built-in's name, whether or not it is one.
 */
struct pl_event_spec *pl_script_spec_parse(const char *text, GError **error);
void pl_event_spec_free(struct pl_event_spec *spec);

typedef struct pl_event_spec pl_event_spec;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_event_spec, pl_event_spec_free)

/* Text that parses to the same list. */
char *pl_event_specs_print(const GPtrArray *specs);

/* Whether a map's ".event=@name" means @spec. */
bool pl_event_spec_answers_to(const struct pl_event_spec *spec, const char *name);
/* Sets type, config, the breakpoint, and what the modifiers stand for. The options are the caller's to apply. */
void pl_event_spec_fill_attr(const struct pl_event_spec *spec, struct perf_event_attr *attr);

/* The names of the GENERIC events, with no synonyms: for listing them, and for finding the nearest. */
GStrv pl_generic_event_names(void);
