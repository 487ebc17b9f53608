/* The three methods that attach a site in the kernel's functions. Each site's ->data is a struct pl_kprobe_site. */
#pragma once

#include "probe/attachment.h"

/* fentry or fexit. */
extern const struct pl_attach_method pl_attach_trampoline;
/* A kprobe or kretprobe for each point. */
extern const struct pl_attach_method pl_attach_kprobes;
/* One link for all points, which must be the starts of functions. */
extern const struct pl_attach_method pl_attach_kprobe_multi;
