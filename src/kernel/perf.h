/* Opening perf events, and the PMUs that sysfs describes. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"

/* perf_event_open() with close-on-exec. It sets attr->size. Returns a descriptor, or -1 with errno set. */
int pl_perf_try_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group, unsigned long flags);
/* Says why the kernel answered @errnum to the event called @name, and what to do. Returns false. */
bool pl_perf_fail(GError **error, int errnum, const char *name, const struct perf_event_attr *attr, pid_t pid);
/* The two together, for an event outside any group. errno is kept. */
int pl_perf_open(struct perf_event_attr *attr, pid_t pid, int cpu, const char *name, GError **error);

/* The most samples a second that the kernel allows at present. */
u64 pl_perf_max_frequency(void);

GStrv pl_pmu_names(void);
/* The attr.type of a PMU such as "uprobe". Fails with PL_ERROR_UNSUPPORTED when the kernel has none of that name. */
bool pl_pmu_type(const char *pmu, u32 *type, GError **error);
/* Stores @value in the bits of @attr that the PMU's format gives to @term, such as "retprobe". */
bool pl_pmu_set(const char *pmu, const char *term, u64 value, struct perf_event_attr *attr, GError **error);
/* The same, given the text of the format file: "config:0-7,32-35". */
bool pl_pmu_set_bits(const char *format, const char *term, u64 value, struct perf_event_attr *attr, GError **error);
/* The terms behind one of the PMU's named events, such as "event=0x3c,umask=0x1"; NULL when it has no such event. */
char *pl_pmu_event(const char *pmu, const char *name);
