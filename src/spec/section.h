/*
 * The section names of perf's BPF scripts, as a tree:
 *
 *	{KEY=VALUE;} [!]SYSTEM:EVENT
 *	{KEY=VALUE;} NAME=FUNCTION[@SOURCE][+OFFSET | %return | :LINE] [ARGUMENT...]
 *
 * NAME=SOURCE:LINE and NAME=0xADDRESS are places too.
 */
#pragma once

#include "spec/span.h"

#define PL_SECTION_MAX_TEXT 8192
#define PL_SECTION_MAX_ARGUMENTS 3
#define PL_SECTION_MAX_STEPS 16
#define PL_SECTION_GROUP "perf_bpf_probe"

enum pl_step_kind {
	PL_STEP_ARROW, /* ->member */
	PL_STEP_DOT,   /* .member */
	PL_STEP_INDEX, /* [index] */
};

struct pl_step {
	enum pl_step_kind kind;
	char *member;
	s32 index;
	struct pl_span span;
};

/* [ALIAS=]VARIABLE{STEP}[:TYPE][@user] */
struct pl_section_argument {
	char *alias;
	char *variable; /* a C name; or "$retval", "$params", "$vars" or "%REGISTER", which take no steps */
	struct pl_step steps[PL_SECTION_MAX_STEPS];
	u32 step_count;
	u32 size; /* in bytes, from a TYPE such as u8, s32 or x64; 0 when there is none */
	bool is_signed;
	bool is_user;
	struct pl_span span, variable_span;
};

enum pl_section_kind {
	PL_SECTION_TRACEPOINT,
	PL_SECTION_PROBE,
};

struct pl_section {
	enum pl_section_kind kind;
	char *exec, *module; /* NULL where not given, like every string here */
	bool inlines;	     /* true by default */
	bool force;

	char *name;	 /* the tracepoint's, which may be a glob; or the probe's event's */
	char *system;	 /* TRACEPOINT */
	bool unattached; /* TRACEPOINT with '!': loaded, for tail calls, but never attached */

	char *function; /* may be a glob; NULL for SOURCE:LINE and 0xADDRESS */
	char *source;
	u32 line; /* of @source when there is no @function, else counted from the function's first line */
	bool has_line;
	u64 offset; /* from @function; the address itself when there is neither @function nor @source */
	bool is_return;
	struct pl_section_argument arguments[PL_SECTION_MAX_ARGUMENTS];
	u32 argument_count;

	char *text;
	struct pl_span place_span; /* of SYSTEM:EVENT, or of what stands between '=' and the arguments */
};

/* Whether @text is meant as such a name, and not as one of libbpf's ("tp/a/b", "uprobe//bin/sh:main", ".text"). */
bool pl_section_is_perf_style(const char *text);
/* As in perf, a piece before a ';' that has no '=' is skipped, with a note. */
struct pl_section *pl_section_parse(const char *text, struct pl_notes *notes, GError **error);
void pl_section_free(struct pl_section *section);

typedef struct pl_section pl_section;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_section, pl_section_free)
