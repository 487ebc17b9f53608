/* What a program asks of the kernel's functions, whichever of the three styles it is written in. */
#pragma once

#include "probe/probe.h"
#include "spec/section.h"

enum pl_kprobe_style {
	PL_KPROBE_MACRO,      /* KPROBE() and KRETPROBE(): the body gets arguments, by any attach method */
	PL_KPROBE_PERF,	      /* "name=function arguments": the prologue, and an event for each hit */
	PL_KPROBE_REGISTERS,  /* libbpf's kprobe sections: the body gets a struct pt_regs */
	PL_KPROBE_WRAPPER,    /* libbpf's ksyscall sections: the registers of a system call's wrapper */
	PL_KPROBE_TRAMPOLINE, /* libbpf's fentry and fexit */
};

struct pl_kprobe_request {
	struct pl_probe *probe;
	enum pl_kprobe_style style;
	bool is_return;
	bool is_session; /* it runs at the entry, and then at the return if it asks for that */
	bool may_sleep;
	char *function; /* a name or a glob; NULL when a section gives a source line or an address */
	char *module;
	u64 offset;
	struct pl_section *section; /* of PL_KPROBE_PERF */
};

bool pl_kprobe_claims(const struct pl_probe *probe);
/* Clear @request even after a failure. */
bool pl_kprobe_request_parse(struct pl_kprobe_request *request, struct pl_probe_env *env, struct pl_probe *probe,
			     GError **error);
void pl_kprobe_request_clear(struct pl_kprobe_request *request);

typedef struct pl_kprobe_request pl_kprobe_request;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pl_kprobe_request, pl_kprobe_request_clear)
