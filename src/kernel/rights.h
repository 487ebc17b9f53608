/* What this process may do, so that a refusal is blamed on its true cause. */
#pragma once

#include <linux/capability.h>

#include "base/error.h"

/* In effect, and not only inside a user namespace. CAP_SYS_ADMIN stands in for CAP_BPF and CAP_PERFMON. */
bool pl_rights_has(int capability);
/* Whether the kernel is locked down so far that tracing may not read its memory. */
bool pl_rights_locked_down(void);

/* Fails, naming what is missing, unless this process has the capabilities for BPF tracing programs. */
bool pl_rights_check_bpf(GError **error);

/*
 * As pl_fail_errno(), for a bpf() or perf_event_open() call. It adds the cause and the remedy where @errnum comes
 * from a missing capability, lockdown, a sandbox or the limit on descriptors.
 */
bool pl_fail_kernel(GError **error, int errnum, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Why a process that has the capabilities may still be refused, as lines to append to a message; or "". */
const char *pl_rights_obstacle(void);
/* How to get the @capabilities that are named. The caller frees it. */
char *pl_rights_remedy(const char *capabilities);
