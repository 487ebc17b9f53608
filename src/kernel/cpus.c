#include "kernel/cpus.h"

#include <errno.h>

#include "base/kernel_files.h"
#include "kernel/sysfile.h"

static bool parse_cpu(const char **text, u64 *cpu)
{
	char *end;

	*text += strspn(*text, " ");
	if (!g_ascii_isdigit(**text))
		return false;
	*cpu = g_ascii_strtoull(*text, &end, 10);
	*text = end + strspn(end, " \n");
	return *cpu < PL_MAX_CPUS;
}

static bool mark_list(const char *text, bool *chosen)
{
	do {
		u64 first, last;

		if (!parse_cpu(&text, &first))
			return false;
		last = first;
		if (*text == '-') {
			text++;
			if (!parse_cpu(&text, &last) || last < first)
				return false;
		}
		memset(chosen + first, true, last - first + 1);
	} while (*text++ == ',');
	return !text[-1];
}

GArray *pl_cpus_parse(const char *text, GError **error)
{
	bool chosen[PL_MAX_CPUS] = { 0 };

	if (!mark_list(text, chosen)) {
		pl_fail(error, PL_ERROR_USAGE, "'%s' is not a list of CPUs below %d, such as 0,2-5", text, PL_MAX_CPUS);
		return NULL;
	}

	GArray *cpus = g_array_new(FALSE, FALSE, sizeof(int));

	for (int cpu = 0; cpu < PL_MAX_CPUS; cpu++)
		if (chosen[cpu])
			g_array_append_val(cpus, cpu);
	return cpus;
}

static GArray *read_set(const char *name, GError **error)
{
	g_autofree char *text = pl_sysfile_read("/sys/devices/system/cpu/%s", name);

	if (text)
		return pl_cpus_parse(text, error);
	if (errno == ENOENT)
		pl_fail(error, PL_ERROR_SYSTEM,
			"there is no /sys/devices/system/cpu/%s, and probelet needs sysfs\nhave root run: " PL_MOUNT_SYS,
			name);
	else
		pl_fail_errno(error, errno, "cannot read /sys/devices/system/cpu/%s", name);
	return NULL;
}

GArray *pl_cpus_possible(GError **error)
{
	return read_set("possible", error);
}

int pl_cpus_possible_count(void)
{
	/* It never changes, and with it remembered no later call can fail. */
	static int count;

	if (!g_atomic_int_get(&count)) {
		g_autoptr(GArray) possible = pl_cpus_possible(NULL);

		if (!possible)
			return -errno;
		g_atomic_int_set(&count, (int)possible->len);
	}
	return g_atomic_int_get(&count);
}

GArray *pl_cpus_present(GError **error)
{
	return read_set("present", error);
}

GArray *pl_cpus_online(GError **error)
{
	return read_set("online", error);
}

bool pl_cpus_has(const GArray *cpus, int cpu)
{
	for (guint i = 0; cpus && i < cpus->len; i++)
		if (g_array_index(cpus, int, i) == cpu)
			return true;
	return !cpus;
}

bool pl_cpus_slot_count(u32 *count, GError **error)
{
	g_autoptr(GArray) possible = pl_cpus_possible(error);

	if (!possible)
		return false;
	*count = 1U << g_bit_storage(pl_cpus_limit(possible) - 1);
	return true;
}
