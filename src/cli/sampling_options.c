/* Perf's flags that say how often to sample, and what a sample holds. */
#include "cli/live_options.h"
#include "kernel/perf.h"
#include "live/perf/event_attr.h"

#define AT(member) offsetof(struct pl_live_options, config.member)

static bool check_rate(const struct pl_sampling *sampling, GError **error)
{
	if (!sampling->frequency || !sampling->period)
		return true;
	return pl_fail(error, PL_ERROR_USAGE, "give either -F or -c; a term such as /period=N/ sets one event apart");
}

bool pl_set_frequency(void *field, const char *argument, GError **error)
{
	struct pl_sampling *sampling = field;

	if (!strcmp(argument, "max"))
		sampling->frequency = pl_perf_max_frequency();
	else if (!pl_set_count(&sampling->frequency, argument, error))
		return false;
	return check_rate(sampling, error);
}

static bool set_period(void *field, const char *argument, GError **error)
{
	struct pl_sampling *sampling = field;

	if (!pl_set_count(&sampling->period, argument, error))
		return false;
	return check_rate(sampling, error);
}

static bool set_call_graph(void *field, const char *argument, GError **error)
{
	struct pl_live_config *config = field;
	u64 size = PL_USER_STACK_DEFAULT;

	if (!strcmp(argument, "fp") || !strcmp(argument, "no"))
		size = 0;
	else if (!g_str_has_prefix(argument, "dwarf,") && strcmp(argument, "dwarf") != 0)
		return pl_fail(error, PL_ERROR_USAGE, "'%s' is not fp, dwarf, dwarf,SIZE or no", argument);
	else if (strchr(argument, ',') && !pl_set_size(&size, strchr(argument, ',') + 1, error))
		return false;
	if (size > PL_USER_STACK_MAX)
		return pl_fail(error, PL_ERROR_USAGE, "a sample holds at most %d bytes of stack", PL_USER_STACK_MAX);
	config->stacks = strcmp(argument, "no") != 0;
	config->sampling.user_stack_size = size;
	if (config->stacks)
		config->sampling.stack_method = size ? PL_STACK_BY_DWARF : PL_STACK_BY_FRAME_POINTERS;
	return true;
}

static bool check_clock(void *field, const char *argument, GError **error)
{
	static const char *const spellings[] = { "1", "mono", "monotonic", "clock_monotonic", NULL };
	g_autofree char *name = g_ascii_strdown(argument, -1);

	if (!g_strv_contains(spellings, name))
		return pl_fail(error, PL_ERROR_USAGE, "every event is on CLOCK_MONOTONIC, the clock that scripts read");
	return true;
}

#define DEFINE_SAMPLE_FLAG(name, bits)                                            \
	static bool add_##name(void *field, const char *argument, GError **error) \
	{                                                                         \
		*(u64 *)field |= (bits);                                          \
		return true;                                                      \
	}

DEFINE_SAMPLE_FLAG(data, PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC)
DEFINE_SAMPLE_FLAG(weight, PERF_SAMPLE_WEIGHT_STRUCT)
DEFINE_SAMPLE_FLAG(raw, PERF_SAMPLE_RAW)
DEFINE_SAMPLE_FLAG(physical, PERF_SAMPLE_PHYS_ADDR)
DEFINE_SAMPLE_FLAG(data_page, PERF_SAMPLE_DATA_PAGE_SIZE)
DEFINE_SAMPLE_FLAG(code_page, PERF_SAMPLE_CODE_PAGE_SIZE)
DEFINE_SAMPLE_FLAG(cgroup, PERF_SAMPLE_CGROUP)
DEFINE_SAMPLE_FLAG(transaction, PERF_SAMPLE_TRANSACTION)
DEFINE_SAMPLE_FLAG(base, PL_SAMPLE_BASE)

#define SAMPLE_FLAG(name, letter, help, set)                            \
	{                                                               \
		name, letter, NULL, help, set, AT(sampling.sample_type) \
	}

const struct pl_option pl_sampling_options[] = {
	{ "freq", 'F', "HZ", "samples a second, or max; 4000 by default", pl_set_frequency, AT(sampling) },
	{ "count", 'c', "N", "sample every Nth event", set_period, AT(sampling) },
	{ "call-graph", 0, "MODE", "in place of -g's whole stacks: fp, or dwarf[,BYTES]", set_call_graph,
	  offsetof(struct pl_live_options, config) },
	SAMPLE_FLAG("data", 'd', "add the data's address and source", add_data),
	SAMPLE_FLAG("weight", 'W', "add the sample's weights", add_weight),
	SAMPLE_FLAG("raw-samples", 'R', "add the raw record", add_raw),
	SAMPLE_FLAG("phys-data", 0, "add the data's physical address", add_physical),
	SAMPLE_FLAG("data-page-size", 0, "add the size of the data's page", add_data_page),
	SAMPLE_FLAG("code-page-size", 0, "add the size of the code's page", add_code_page),
	SAMPLE_FLAG("all-cgroups", 0, "add the task's cgroup", add_cgroup),
	SAMPLE_FLAG("transaction", 0, "add the transaction flags", add_transaction),
	SAMPLE_FLAG("timestamp", 'T', "as in perf; the time is always there", add_base),
	SAMPLE_FLAG("sample-cpu", 0, "as in perf; the CPU is always there", add_base),
	SAMPLE_FLAG("sample-identifier", 0, "as in perf; the event's id is always there", add_base),
	{ "no-inherit", 'i', NULL, "as in perf, the short form of the target option", pl_set_flag,
	  AT(target.no_inherit) },
	{ "clockid", 'k', "CLOCK", "as in perf; the clock is always monotonic", check_clock, 0 },
	{ 0 },
};
