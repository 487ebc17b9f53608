/* A probe is one program of a script. A site is one place where it runs, and becomes one kernel program. */
#pragma once

#include "bpf/routines.h"
#include "model/type.h"

/* A set of system calls has a byte for each number, and a last one for all other numbers. */
#define PL_SYSCALL_SLOTS 513
#define PL_SYSCALL_NATIVE 1
#define PL_SYSCALL_COMPAT 2

struct pl_script;
struct pl_site;

struct pl_probe {
	struct pl_script *script;
	const char *script_path; /* for messages */
	const struct btf *btf;	 /* the script's; may be NULL */
	const char *function;
	const char *section;
	/* A probe macro's parts: "kprobe", 2, "vfs_read". @kind is NULL for any other section. */
	char *kind;
	u32 argument_count;
	const char *target;
	bool any_task;
	/* Whether the program loads through its context pointer, or lets it go where that cannot be seen. */
	bool reads_context;
	GPtrArray *sites;	   /* struct pl_site */
	const struct pl_asm *body; /* once the script is loaded */
};

enum pl_check {
	PL_CHECK_TARGET, /* the CPU and, unless the probe opts out, the current task */
	PL_CHECK_NONE,	 /* only that the run is on: timers, sample filters, tail-call targets */
};

/* A tracepoint's record that the program makes for itself, and that then stands in for the context. */
struct pl_own_record {
	u32 size;
	/* Adds the code that lays the record at r8. It runs before the site's fetch, and has the same registers. */
	void (*make)(const struct pl_site *site, struct pl_asm *code);
};

struct pl_site {
	struct pl_probe *probe;
	char *name; /* for messages and --stats: "kprobe:vfs_read" */

	/* Set by the kind's resolve */
	enum bpf_prog_type type;
	enum bpf_attach_type attach_type;
	u32 attach_btf_id;
	int attach_btf_fd; /* a module's BTF, or 0 */
	u32 load_flags;
	enum pl_check check;
	bool unattached;    /* loaded only */
	bool preemptible;   /* on this kernel, its task can lose the CPU while it runs */
	bool reentrant;	    /* another task may then enter it on that CPU, where other hooks are skipped: user probes */
	bool at_user_entry; /* a user function's first instruction, where no frame leads to its caller yet */
	/* Not a program of its own: the shared dispatcher runs it for this system call. See probe/syscall.h. */
	char *syscall; /* "*" for all */
	bool at_exit;
	bool only_native; /* not for the calls of 32-bit programs */
	bool from_record; /* the dispatcher's context is a raw_syscalls record, and not the tracepoint's arguments */
	u64 timer_ns;	  /* not attached either: the session runs it this often */
	/* Another site of the probe, which is used only if the kernel will not load or attach this one. */
	struct pl_site *substitute;
	bool is_substitute;
	/*
	 * It runs no body. Its fetch brings in the pages that another site is about to read, so it is attached first.
	 * A kernel that refuses it does without.
	 */
	bool only_faults_in;

	/*
	 * Adds the code that sets r1 to r5 for the body. r6 holds the context; r6 to r9 are free to change, and
	 * pl_asm_alloc() gives stack that lasts until the program ends. NULL passes the context alone.
	 */
	void (*fetch)(struct pl_site *site, struct pl_asm *code);
	const struct pl_routines *routines; /* set for fetch */
	/* The body's r1 is not the real context: helpers that take one then get the real one instead. */
	bool fakes_context;
	/* Scratch memory that fetch wants: its address is in r8. */
	u32 scratch_size;
	const struct pl_own_record *own_record; /* optional; with it, fetch finds that record in r6 */

	/*
	 * When the body returns non-zero, an event called @hit_name is recorded, which sites of that name share. fetch
	 * lays its struct, @hit_fields, on the stack at @hit_slot. With @hit_format it is the kernel's tracepoint
	 * record.
	 */
	char *hit_name;
	const struct pl_type *hit_fields;
	s16 hit_slot;
	char *hit_format;

	/* What the kernel gets back. */
	s32 result;
	/* Optional: adds the code that turns the body's result, in r0, into the kernel's instead. */
	void (*finish)(struct pl_site *site, struct pl_asm *code);

	void *data;
	GDestroyNotify free_data;

	bool holds_cpu; /* decided before loading: its wrapper turns preemption off */
	int program_fd; /* once loaded */
	GArray *fds;	/* int: closed to detach */
};

struct pl_probe *pl_probe_new(const char *script_path, const char *function);
void pl_probe_free(struct pl_probe *probe);

/* A zeroed site with the formatted name, which @probe owns. */
struct pl_site *pl_site_add(struct pl_probe *probe, const char *format, ...) G_GNUC_PRINTF(2, 3);
void pl_site_keep(struct pl_site *site, int fd);
void pl_site_free(struct pl_site *site);

/* The rest of a plain section that is @kind, or starts with @kind and a slash. Else NULL. */
const char *pl_probe_section_target(const struct pl_probe *probe, const char *kind);
/* Whether @probe comes from the macro of that kind. */
bool pl_probe_is(const struct pl_probe *probe, const char *kind);
/* Ends a macro's fetch: r1 is the context from r6, and r2 the u64 array at @slot. */
void pl_site_pass_arguments(struct pl_asm *code, s16 slot);
