#include "live/bpf/dispatchers.h"

#include <bpf/bpf.h>

#include "base/fd.h"
#include "kernel/rights.h"
#include "bpf/tracepoint_link.h"
#include "live/bpf/scripts_private.h"

static const char *tracepoint_name(bool at_exit)
{
	return at_exit ? "sys_exit" : "sys_enter";
}

/* At exit the order is reversed, so that the probes nest. */
static bool generate(struct pl_scripts *scripts, bool at_exit, GError **error)
{
	g_autoptr(GPtrArray) sites = g_ptr_array_new();
	struct pl_dispatcher *dispatcher = &scripts->dispatchers[at_exit];
	struct pl_program *program = &dispatcher->description;

	for (guint i = 0; i < scripts->sites->len; i++) {
		struct pl_live_site *live = scripts->sites->pdata[at_exit ? scripts->sites->len - 1 - i : i];
		const struct pl_site *site = live->wrapped.site;
		const char *licence = pl_scripts_licence_of(scripts, site);

		if (!site->syscall || site->at_exit != at_exit)
			continue;
		g_ptr_array_add(sites, &live->wrapped);
		program->name = sites->len == 1 ? site->name : "a system call probe";
		/* The kernel must still hear of a licence that keeps a script from its helpers. */
		if (sites->len == 1 || !strstr(licence, "GPL"))
			program->licence = licence;
	}
	if (!sites->len)
		return true;
	program->verbose = scripts->config->verbose;
	if (scripts->env.avoids_raw_tracepoints) {
		program->type = BPF_PROG_TYPE_TRACEPOINT;
	} else {
		program->type = BPF_PROG_TYPE_TRACING;
		program->attach_type = BPF_TRACE_RAW_TP;
		program->attach_btf_id = pl_runtime_tracepoint_id(scripts->codegen.runtime, tracepoint_name(at_exit));
	}
	dispatcher->code = pl_wrap_syscalls(sites, at_exit, error);
	return dispatcher->code;
}

bool pl_dispatchers_generate(struct pl_scripts *scripts, GError **error)
{
	return generate(scripts, false, error) && generate(scripts, true, error);
}

static bool load(struct pl_dispatcher *dispatcher, GError **error)
{
	if (!dispatcher->code)
		return true;
	dispatcher->program = pl_program_load(&dispatcher->description, dispatcher->code->entry, error);
	g_clear_pointer(&dispatcher->code, pl_wrapped_free);
	return dispatcher->program >= 0;
}

bool pl_dispatchers_load(struct pl_scripts *scripts, GError **error)
{
	return load(&scripts->dispatchers[0], error) && load(&scripts->dispatchers[1], error);
}

static bool attach(struct pl_scripts *scripts, bool at_exit, GError **error)
{
	struct pl_dispatcher *dispatcher = &scripts->dispatchers[at_exit];

	if (dispatcher->program < 0)
		return true;
	if (scripts->env.avoids_raw_tracepoints) {
		dispatcher->link = pl_tracepoint_link(scripts->env.tracefs, "raw_syscalls", tracepoint_name(at_exit),
						      dispatcher->program, error);
		return dispatcher->link >= 0;
	}
	dispatcher->link = bpf_raw_tracepoint_open(NULL, dispatcher->program);
	if (dispatcher->link < 0)
		return pl_fail_kernel(error, errno, "cannot attach to the system calls");
	return true;
}

bool pl_dispatchers_attach(struct pl_scripts *scripts, GError **error)
{
	return attach(scripts, false, error) && attach(scripts, true, error);
}

void pl_dispatcher_clear(struct pl_dispatcher *dispatcher)
{
	g_clear_pointer(&dispatcher->code, pl_wrapped_free);
	pl_close(&dispatcher->link);
	pl_close(&dispatcher->program);
}
