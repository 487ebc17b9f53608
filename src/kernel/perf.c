#include "kernel/perf.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/nearest.h"
#include "kernel/cpus.h"
#include "kernel/rights.h"
#include "kernel/sysfile.h"

#define PMUS "/sys/bus/event_source/devices"
#define SETTINGS "/proc/sys/kernel/perf_event_"
#define PAGE_SIZES (PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE)

int pl_perf_try_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group, unsigned long flags)
{
	attr->size = PERF_ATTR_SIZE_VER7;
	return syscall(SYS_perf_event_open, attr, pid, cpu, group, flags | PERF_FLAG_FD_CLOEXEC);
}

u64 pl_perf_max_frequency(void)
{
	return pl_sysfile_number(SETTINGS "max_sample_rate", G_MAXINT32);
}

/* The highest perf_event_paranoid at which a user without CAP_PERFMON may open this event. */
static int paranoia_allowed(const struct perf_event_attr *attr, pid_t pid)
{
	if (attr->type == PERF_TYPE_TRACEPOINT && attr->sample_type & PERF_SAMPLE_RAW)
		return -1;
	if (pid < 0)
		return 0;
	return attr->exclude_kernel && !(attr->sample_type & PERF_SAMPLE_PHYS_ADDR) ? 2 : 1;
}

static bool fail_refused(GError **error, int errnum, const char *name, const struct perf_event_attr *attr, pid_t pid)
{
	s64 paranoia = pl_sysfile_number(SETTINGS "paranoid", 2);
	int allowed = paranoia_allowed(attr, pid);
	bool capable = pl_rights_has(CAP_PERFMON);
	g_autofree char *remedy = pl_rights_remedy("CAP_PERFMON");

	if (!capable && paranoia > allowed)
		return pl_fail(
			error, PL_ERROR_SYSTEM,
			"cannot open %s: this process lacks CAP_PERFMON, and kernel.perf_event_paranoid is %" PRId64
			"\n%s, or lower that setting to %d",
			name, paranoia, remedy, allowed);
	if (!capable && pid > 0 && errnum == EACCES)
		return pl_fail(error, PL_ERROR_SYSTEM, "cannot open %s: this user may not watch process %d\n%s", name,
			       pid, remedy);
	/* Debian's kernels add this level, at which CAP_PERFMON does not count. */
	if (!pl_rights_has(CAP_SYS_ADMIN) && paranoia > 2)
		return pl_fail(
			error, PL_ERROR_SYSTEM,
			"cannot open %s: this kernel wants CAP_SYS_ADMIN while kernel.perf_event_paranoid is %" PRId64
			"\nrun probelet as root, or lower that setting to 2",
			name, paranoia);
	if (!pl_rights_has(CAP_SYS_ADMIN) && !*pl_rights_obstacle())
		return pl_fail(error, PL_ERROR_SYSTEM,
			       "cannot open %s: this kernel wants CAP_SYS_ADMIN for it\nrun probelet as root", name);
	return pl_fail(error, PL_ERROR_SYSTEM, "cannot open %s: %s%s", name, g_strerror(errnum), pl_rights_obstacle());
}

/* A kernel refuses a sample field that it does not know as it does any other mistake, so the fields are tried alone. */
static bool lacks_sample_fields(u64 fields)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.sample_type = fields,
					.disabled = true,
					.exclude_kernel = true };

	if (!fields)
		return false;

	pl_autofd int fd = pl_perf_try_open(&attr, 0, -1, -1, 0);

	return fd < 0 && errno == EINVAL;
}

static const char *unsupported_because(int errnum, const struct perf_event_attr *attr)
{
	bool hardware =
		attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE || attr->type == PERF_TYPE_RAW;

	if (errnum == ENOSYS && !*pl_rights_obstacle())
		return "this kernel has no perf events (CONFIG_PERF_EVENTS)";
	if (errnum == E2BIG)
		return "this kernel is too old for one of its settings";
	if (errnum == EINVAL && lacks_sample_fields(attr->sample_type & PAGE_SIZES))
		return "this kernel is too old to sample page sizes; use Linux 5.11 or newer";
	if (errnum == EINVAL && lacks_sample_fields(attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT))
		return "this kernel is too old to sample weights; use Linux 5.12 or newer";
	if (errnum == EOVERFLOW)
		return "its stacks are deeper than kernel.perf_event_max_stack allows";
	if (errnum == EBUSY)
		return "another program has the counter to itself";
	if (attr->type == PERF_TYPE_BREAKPOINT && errnum == ENOSPC)
		return "the CPU's breakpoint registers are all in use";
	if (attr->type == PERF_TYPE_BREAKPOINT && errnum == EINVAL)
		return "the CPU cannot watch this; align the address to the length, and on x86 use 'rw' in place of 'r'";
	if (attr->precise_ip && (errnum == EOPNOTSUPP || errnum == EINVAL))
		return "this machine cannot sample it so precisely; use fewer 'p' modifiers";
	if (hardware && (errnum == ENOENT || errnum == ENODEV))
		return "this machine has no such hardware counter (virtual machines often have none); try -e cpu-clock";
	if (attr->sample_period && errnum == EOPNOTSUPP)
		return "its PMU cannot take such samples on this machine";
	if (attr->sample_period && errnum == EINVAL)
		return "the kernel rejects its settings; its PMU may only count, or may need -a";
	return NULL;
}

bool pl_perf_fail(GError **error, int errnum, const char *name, const struct perf_event_attr *attr, pid_t pid)
{
	const char *reason = unsupported_because(errnum, attr);
	u64 max_rate = pl_perf_max_frequency();

	if (errnum == EACCES || errnum == EPERM)
		return fail_refused(error, errnum, name, attr, pid);
	if (errnum == EINVAL && attr->freq && attr->sample_freq > max_rate)
		return pl_fail(error, PL_ERROR_USAGE,
			       "cannot sample %s %llu times a second: kernel.perf_event_max_sample_rate is %" PRIu64
			       "\nlower -F, or raise that setting",
			       name, attr->sample_freq, max_rate);
	if (reason)
		return pl_fail(error, PL_ERROR_UNSUPPORTED, "cannot open %s: %s", name, reason);
	return pl_fail_kernel(error, errnum, "cannot open %s", name);
}

int pl_perf_open(struct perf_event_attr *attr, pid_t pid, int cpu, const char *name, GError **error)
{
	int fd = pl_perf_try_open(attr, pid, cpu, -1, 0);
	int errnum = errno;

	if (fd < 0)
		pl_perf_fail(error, errnum, name, attr, pid);
	errno = errnum;
	return fd;
}

GStrv pl_pmu_names(void)
{
	g_autoptr(GStrvBuilder) names = g_strv_builder_new();
	g_autoptr(GDir) entries = g_dir_open(PMUS, 0, NULL);

	for (const char *name; entries && (name = g_dir_read_name(entries));)
		g_strv_builder_add(names, name);
	return g_strv_builder_end(names);
}

static void offer_directory(struct pl_nearest *nearest, const char *pmu, const char *directory)
{
	g_autofree char *path = g_build_filename(PMUS, pmu, directory, NULL);
	g_autoptr(GDir) entries = g_dir_open(path, 0, NULL);

	for (const char *name; entries && (name = g_dir_read_name(entries));)
		pl_nearest_offer(nearest, name);
}

bool pl_pmu_type(const char *pmu, u32 *type, GError **error)
{
	g_autofree char *text = pl_sysfile_read(PMUS "/%s/type", pmu);
	g_auto(pl_nearest) nearest = { .wanted = pmu };

	if (text) {
		*type = g_ascii_strtoull(text, NULL, 10);
		return true;
	}
	offer_directory(&nearest, "", "");
	return pl_fail(error, PL_ERROR_UNSUPPORTED, "this machine has no PMU called '%s' in " PMUS "%s", pmu,
		       pl_nearest_hint(&nearest));
}

static __u64 *config_word(struct perf_event_attr *attr, const char *format)
{
	if (g_str_has_prefix(format, "config:"))
		return &attr->config;
	if (g_str_has_prefix(format, "config1:"))
		return &attr->config1;
	return g_str_has_prefix(format, "config2:") ? &attr->config2 : NULL;
}

bool pl_pmu_set_bits(const char *format, const char *term, u64 value, struct perf_event_attr *attr, GError **error)
{
	__u64 *word = config_word(attr, format);
	/* Bits are listed as CPUs are. */
	g_autoptr(GArray) bits = word ? pl_cpus_parse(strchr(format, ':') + 1, NULL) : NULL;

	if (!bits || pl_cpus_limit(bits) > 64)
		return pl_fail(error, PL_ERROR_UNSUPPORTED, "probelet cannot set '%s', whose format is %.*s", term,
			       (int)strcspn(format, "\n"), format);
	if (bits->len < 64 && value >> bits->len)
		return pl_fail(error, PL_ERROR_USAGE, "%s=%#" PRIx64 " does not fit in the term's %u bits", term, value,
			       bits->len);
	for (guint i = 0; i < bits->len; i++) {
		int bit = g_array_index(bits, int, i);

		*word = (*word & ~(1ULL << bit)) | (value >> i & 1) << bit;
	}
	return true;
}

bool pl_pmu_set(const char *pmu, const char *term, u64 value, struct perf_event_attr *attr, GError **error)
{
	g_autofree char *format = pl_sysfile_read(PMUS "/%s/format/%s", pmu, term);
	g_auto(pl_nearest) nearest = { .wanted = term };
	g_autofree char *whole_word = g_strconcat(term, ":0-63", NULL);

	if (format || config_word(attr, whole_word))
		return pl_pmu_set_bits(format ?: whole_word, term, value, attr, error);
	offer_directory(&nearest, pmu, "format");
	offer_directory(&nearest, pmu, "events");
	return pl_fail(error, PL_ERROR_USAGE, "the PMU '%s' has no term '%s'%s", pmu, term, pl_nearest_hint(&nearest));
}

char *pl_pmu_event(const char *pmu, const char *name)
{
	char *terms = pl_sysfile_read(PMUS "/%s/events/%s", pmu, name);

	return terms ? g_strchomp(terms) : NULL;
}
