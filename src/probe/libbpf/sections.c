#include "probe/libbpf/sections.h"

#include "base/glob.h"

#define FUNCTION "FUNCTION"
#define IN_FILE "FILE:FUNCTION"

/* A variant such as "uprobe.s" or "kprobe.multi" counts as its kind. */
static const struct pl_section_kind kinds[] = {
	{ "tp_btf", PL_FAMILY_TRACEPOINT, 0, false, "TRACEPOINT" },
	{ "raw_tp", PL_FAMILY_TRACEPOINT, 1, false, "TRACEPOINT" },
	{ "raw_tracepoint", PL_FAMILY_TRACEPOINT, 1, false, "TRACEPOINT" },
	{ "tp", PL_FAMILY_TRACEPOINT, 2, false, "SYSTEM:TRACEPOINT" },
	{ "tracepoint", PL_FAMILY_TRACEPOINT, 2, false, "SYSTEM:TRACEPOINT" },
	{ "ksyscall", PL_FAMILY_TRACEPOINT, 3, false, "CALL" },
	{ "kretsyscall", PL_FAMILY_TRACEPOINT, 3, true, "CALL" },
	{ "fentry", PL_FAMILY_KERNEL_FUNCTION, 0, false, FUNCTION },
	{ "fexit", PL_FAMILY_KERNEL_FUNCTION, 0, true, FUNCTION },
	{ "kprobe", PL_FAMILY_KERNEL_FUNCTION, 1, false, FUNCTION },
	{ "kretprobe", PL_FAMILY_KERNEL_FUNCTION, 1, true, FUNCTION },
	{ "uprobe", PL_FAMILY_USER, 0, false, IN_FILE },
	{ "uretprobe", PL_FAMILY_USER, 0, true, IN_FILE },
	{ "usdt", PL_FAMILY_USER, 0, false, "FILE:PROVIDER:NAME" },
	{ "perf_event", PL_FAMILY_SAMPLED, 0, false, "EVENT" },
};

/* Of tracepoints. */
static const char *const in_own_task[] = {
	"sys_enter*",	      "sys_exit*",    "sched_process_exec", "sched_process_exit",
	"sched_process_fork", "task_newtask", "signal_deliver",	    "page_fault_*",
};

const struct pl_section_kind *pl_section_kind_of(const struct pl_probe *probe)
{
	g_autofree char *name = g_strndup(probe->section, strcspn(probe->section, "./"));

	for (size_t i = 0; pl_probe_is_for_libbpf(probe) && i < G_N_ELEMENTS(kinds); i++)
		if (!strcmp(name, kinds[i].name))
			return &kinds[i];
	return NULL;
}

static const char *place_of(const struct pl_probe *probe)
{
	const char *slash = strchr(probe->section, '/');

	return slash ? slash + 1 : "";
}

bool pl_probe_has_place(const struct pl_probe *probe)
{
	enum pl_family family = pl_section_kind_of(probe)->family;

	if (family == PL_FAMILY_SAMPLED)
		return probe->sampled_event != NULL;
	/* With only a function's name there, the loader was to supply the file. */
	if (family == PL_FAMILY_USER)
		return strchr(place_of(probe), ':') != NULL;
	return *place_of(probe) != '\0';
}

char *pl_probe_kernel_place(const struct pl_probe *probe)
{
	const struct pl_section_kind *kind = pl_section_kind_of(probe);
	const char *place = place_of(probe), *end_of_system = strpbrk(place, "/:");

	if (g_str_has_suffix(kind->name, "syscall"))
		return g_strconcat(kind->is_return ? "sys_exit_" : "sys_enter_", place, NULL);
	return g_strdup(kind->family == PL_FAMILY_TRACEPOINT && end_of_system ? end_of_system + 1 : place);
}

bool pl_probe_fires_in_own_task(const struct pl_probe *probe)
{
	enum pl_family family = pl_section_kind_of(probe)->family;

	if (family == PL_FAMILY_USER || family == PL_FAMILY_SAMPLED)
		return true;

	g_autofree char *place = pl_probe_kernel_place(probe);

	for (size_t i = 0; family == PL_FAMILY_TRACEPOINT && i < G_N_ELEMENTS(in_own_task); i++)
		if (pl_glob_match_string(in_own_task[i], place))
			return true;
	return false;
}
