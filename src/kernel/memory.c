#include "kernel/memory.h"

#include "kernel/sysfile.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
/* One in so many of the free bytes stays free. */
#define SPARE_SHARE 8

/* The two versions of cgroups differ in their names. */
static const struct hierarchy {
	const char *pattern; /* finds the cgroup's path in /proc/self/cgroup */
	const char *root, *limit, *usage, *page_cache[2];
} hierarchies[] = {
	{ "^0::(.*)", CGROUP_ROOT, "memory.max", "memory.current", { "\ninactive_file ", "\nactive_file " } },
	{ "^\\d+:memory:(.*)",
	  CGROUP_ROOT "/memory",
	  "memory.limit_in_bytes",
	  "memory.usage_in_bytes",
	  { "\ntotal_inactive_file ", "\ntotal_active_file " } },
};

static u64 number_after(const char *text, const char *label, u64 otherwise)
{
	const char *at = text ? strstr(text, label) : NULL;

	if (!at)
		return otherwise;
	at += strlen(label);
	at += strspn(at, " ");
	return g_ascii_isdigit(*at) ? g_ascii_strtoull(at, NULL, 10) : otherwise;
}

static u64 free_in_machine(void)
{
	g_autofree char *text = pl_sysfile_read("/proc/meminfo");

	return number_after(text, "MemAvailable:", UINT64_MAX / 1024) * 1024;
}

/* The page cache gives way, and so counts as free. */
static u64 free_in_cgroup(const struct hierarchy *hierarchy, const char *path)
{
	g_autofree char *limit = pl_sysfile_read("%s%s/%s", hierarchy->root, path, hierarchy->limit);
	g_autofree char *usage = pl_sysfile_read("%s%s/%s", hierarchy->root, path, hierarchy->usage);
	g_autofree char *kinds = pl_sysfile_read("%s%s/memory.stat", hierarchy->root, path);
	u64 most = number_after(limit, "", UINT64_MAX), used = number_after(usage, "", 0);

	for (size_t i = 0; i < G_N_ELEMENTS(hierarchy->page_cache); i++)
		used -= MIN(used, number_after(kinds, hierarchy->page_cache[i], 0));
	return most - MIN(most, used);
}

/* Every ancestor's limit holds too. */
static u64 free_in_hierarchy(const struct hierarchy *hierarchy, const char *memberships)
{
	g_auto(GStrv) parts = g_regex_split_simple(hierarchy->pattern, memberships, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
	u64 least = UINT64_MAX;

	if (g_strv_length(parts) < 2)
		return least;
	for (char *end = strchr(parts[1], '\0'); end; end = strrchr(parts[1], '/')) {
		*end = '\0';
		least = MIN(least, free_in_cgroup(hierarchy, parts[1]));
	}
	return least;
}

static u64 free_in_cgroups(void)
{
	g_autofree char *memberships = pl_sysfile_read("/proc/self/cgroup");
	u64 least = UINT64_MAX;

	for (size_t i = 0; memberships && i < G_N_ELEMENTS(hierarchies); i++)
		least = MIN(least, free_in_hierarchy(&hierarchies[i], memberships));
	return least;
}

static bool fits_in(u64 bytes, u64 room)
{
	return bytes <= room - room / SPARE_SHARE;
}

bool pl_memory_fits(u64 bytes)
{
	return fits_in(bytes, free_in_machine()) && fits_in(bytes, free_in_cgroups());
}

bool pl_memory_check(u64 bytes, const char *what, const char *remedy, GError **error)
{
	u64 machine = free_in_machine(), cgroup = free_in_cgroups();

	if (fits_in(bytes, MIN(machine, cgroup)))
		return true;

	g_autofree char *needed = g_format_size_full(bytes, G_FORMAT_SIZE_IEC_UNITS);
	g_autofree char *room = g_format_size_full(MIN(machine, cgroup), G_FORMAT_SIZE_IEC_UNITS);

	return pl_fail(error, PL_ERROR_SYSTEM, "%s would take %s of memory, and %s has only %s free; %s", what, needed,
		       cgroup < machine ? "probelet's cgroup" : "the machine", room, remedy);
}
