/*
 * A site is one hook of a probe: a tracepoint, a system call, or a set of instructions. This is its description,
 * which a probe kind fills in. Once linking has begun, nobody changes it.
 *
 * What the linker makes of a site is a struct pl_linked (link/link.h). What owns its descriptors is a
 * struct pl_attachment (probe/attachment.h).
 */
#pragma once

#include "bpf/program.h"
#include "model/type.h"
#include "object/probe.h"
#include "routines/routines.h"
#include "symbols/location.h"

struct pl_attach_method;
struct pl_site;

/* What a session's program returns to do without the return probe. */
#define PL_SESSION_DECLINES 1

/* What the wrapper tests before it runs the body. */
enum pl_check {
	PL_CHECK_TARGET, /* the CPU and, unless the probe opts out, the current task */
	PL_CHECK_NEVER,	 /* it runs before the run is on, or after */
	PL_CHECK_NONE,	 /* only that the run is on: timers, sample filters, tail-call targets */
};

/* What the linker gives the code that a site generates. */
struct pl_fetch_context {
	const struct pl_routines *routines;
	s16 hit_offset; /* where on the stack the fetch must lay the struct hit.fields */
	/* A fetch that can fail makes this label, and jumps there in place of running the body. It starts as 0. */
	pl_label *unreadable;
};

typedef void (*pl_site_code_fn)(const struct pl_site *site, struct pl_asm *code,
				const struct pl_fetch_context *context);

/* A tracepoint's record that the program makes for itself, and that then stands in for the context. */
struct pl_own_record {
	u32 size;
	/* Adds the code that lays the record at r8. It runs before the site's fetch, and has the same registers. */
	pl_site_code_fn make;
};

/* Where in the system call dispatcher a site runs: see probe/syscall.h. */
struct pl_syscall_site {
	char *name; /* or a glob; NULL for a site that is not in the dispatcher */
	bool at_exit;
	bool only_native; /* not for the calls of 32-bit programs */
	bool from_record; /* the dispatcher's context is a raw_syscalls record, and not the tracepoint's arguments */
};

/* The event that is recorded when the body returns non-zero, as in perf's sections. Sites of one name share it. */
struct pl_hit_event {
	char *name;		      /* NULL when the site records none */
	const struct pl_type *fields; /* the struct that the fetch lays on the stack, or else */
	char *format;		      /* the format of the tracepoint whose record is copied */
};

/* Where in a call of a user function a site runs. bpf/runtime/calls.h has what they do. */
enum pl_call_role {
	PL_CALL_ROLE_NONE,
	PL_CALL_ROLE_ENTRY,
	PL_CALL_ROLE_FOLLOWER,	    /* it runs no body, and records entries and loops for its probe's other sites */
	PL_CALL_ROLE_RETURN,	    /* at return instructions */
	PL_CALL_ROLE_KERNEL_RETURN, /* after tail jumps, through the kernel's return probe */
	PL_CALL_ROLE_SESSION,	    /* the same, on a kernel that lets the program choose the calls */
};

struct pl_call_site {
	enum pl_call_role role;
	u32 owner; /* the probe's number, which keeps its records apart from those of others */
	bool in_go;
	/* It is after the prologue, and not at the first instruction, where the stack pointer was @entry_sp. */
	bool is_late;
	struct pl_location entry_sp;
	bool has_loops;	   /* one of its functions jumps back to its entry */
	GArray *functions; /* u64: a number for each, which is the same in every site. NULL but in a user probe */
};

/* An instruction that a user probe makes trap. */
struct pl_trap {
	u64 cookie;
	u64 offset;	  /* in its file */
	bool is_emulated; /* see bpf/trap_cost.h */
	char *function;	  /* which of a glob's matches it belongs to; else NULL */
};

struct pl_site {
	struct pl_probe *probe;
	char *name; /* only for messages and --stats: "kprobe:vfs_read" */

	/* How it is loaded and attached. */
	struct pl_program_attr attr;
	const struct pl_attach_method *method;
	char *tracepoint; /* "system:name", for a site on one of perf's tracepoints */
	struct pl_syscall_site syscall;
	/* Another site of the probe, which is used only if the kernel will not load or attach this one. */
	const struct pl_site *fallback;
	bool is_fallback;
	bool runs_only_fetch; /* and no body */
	/*
	 * That fetch brings in the pages that another site is about to read, so it is attached first. A kernel that
	 * refuses it does without.
	 */
	bool only_faults_in;

	/* What its program must reckon with. */
	enum pl_check check;
	bool preemptible; /* on this kernel, its task can lose the CPU while it runs */
	bool reentrant;	  /* another task may then enter it on that CPU, where other hooks are skipped: user probes */
	struct pl_call_site call;
	/* What current_probe() gives in a glob of user functions, by the cookie's PL_COOKIE_FUNCTION(). Else NULL. */
	GHashTable *function_names;
	GHashTable *traps; /* struct pl_trap, by a pointer to its cookie. NULL but in a user probe */

	/*
	 * Before the body: adds the code that sets r1 to r5 for it. r6 holds the context, r6 to r9 are free to change,
	 * and pl_asm_alloc() gives stack that lasts until the program ends. NULL passes the context alone.
	 */
	pl_site_code_fn fetch;
	u32 scratch_size; /* memory that the fetch wants; its address is in r8 */
	/* The body's r1 is not the real context: helpers that take one then get the real one instead. */
	bool fakes_context;
	const struct pl_own_record *own_record; /* optional; with it, the fetch finds that record in r6 */

	/* After the body. */
	struct pl_hit_event hit;
	GArray *plans; /* struct pl_plan, in the order of their numbers, if its probe captures; else NULL */
	s32 result;    /* what the kernel gets back */
	/* One of libbpf's sessions: the kernel gets the body's result, by which it asks to run at the return too. */
	bool is_session;
	/* Optional: adds the code that turns the body's result, in r0, into the kernel's instead. */
	void (*finish)(const struct pl_site *site, struct pl_asm *code);

	/* The kind's own. */
	void *data;
	GDestroyNotify free_data;
};

/* A site with the formatted name and otherwise zeroes, which @probe owns. */
struct pl_site *pl_site_add(struct pl_probe *probe, const struct pl_attach_method *method, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

static inline bool pl_site_is_user_return(const struct pl_site *site)
{
	return site->call.role >= PL_CALL_ROLE_RETURN;
}

/* Ends a macro's fetch: r1 is the context from r6, and r2 the u64 array at @slot. */
void pl_site_pass_arguments(struct pl_asm *code, s16 slot);
