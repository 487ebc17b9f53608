#include "spec/event_names.h"

#include "spec/event.h"

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name

static const struct {
	const char *name, *synonym;
	u32 type;
	u64 config;
} named_events[] = {
	{ "cycles", "cpu-cycles", HARDWARE(CPU_CYCLES) },
	{ "instructions", NULL, HARDWARE(INSTRUCTIONS) },
	{ "cache-references", NULL, HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", NULL, HARDWARE(CACHE_MISSES) },
	{ "branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", NULL, HARDWARE(BRANCH_MISSES) },
	{ "bus-cycles", NULL, HARDWARE(BUS_CYCLES) },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES) },
	{ "cpu-clock", NULL, SOFTWARE(CPU_CLOCK) },
	{ "task-clock", NULL, SOFTWARE(TASK_CLOCK) },
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS) },
	{ "minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS) },
	{ "emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS) },
	{ "cgroup-switches", NULL, SOFTWARE(CGROUP_SWITCHES) },
	{ "dummy", NULL, SOFTWARE(DUMMY) },
	{ "bpf-output", NULL, SOFTWARE(BPF_OUTPUT) },
};

/* A cache event is CACHE[-OPERATION][-RESULT]. In each row the usual spellings come first. */
#define MAX_SPELLINGS 5
typedef const char *const spellings[MAX_SPELLINGS];

static spellings caches[] = {
	[PERF_COUNT_HW_CACHE_L1D] = { "L1-dcache", "l1-d", "l1d", "L1-data" },
	[PERF_COUNT_HW_CACHE_L1I] = { "L1-icache", "l1-i", "l1i", "L1-instruction" },
	[PERF_COUNT_HW_CACHE_LL] = { "LLC", "L2" },
	[PERF_COUNT_HW_CACHE_DTLB] = { "dTLB", "d-tlb", "Data-TLB" },
	[PERF_COUNT_HW_CACHE_ITLB] = { "iTLB", "i-tlb", "Instruction-TLB" },
	[PERF_COUNT_HW_CACHE_BPU] = { "branch", "bpu", "btb", "bpc" },
	[PERF_COUNT_HW_CACHE_NODE] = { "node" },
};

static spellings operations[] = {
	[PERF_COUNT_HW_CACHE_OP_READ] = { "load", "loads", "read" },
	[PERF_COUNT_HW_CACHE_OP_WRITE] = { "store", "stores", "write" },
	[PERF_COUNT_HW_CACHE_OP_PREFETCH] = { "prefetch", "prefetches", "speculative-read", "speculative-load" },
};

static spellings results[] = {
	[PERF_COUNT_HW_CACHE_RESULT_ACCESS] = { "refs", "Reference", "ops", "access" },
	[PERF_COUNT_HW_CACHE_RESULT_MISS] = { "misses", "miss" },
};

/* Moves *@name past a spelling, and the '-' after it. Returns its row, or -1. */
static int take_part(const char **name, spellings *rows, int count)
{
	for (int row = 0; row < count; row++) {
		for (int i = 0; i < MAX_SPELLINGS && rows[row][i]; i++) {
			size_t length = strlen(rows[row][i]);

			if (g_ascii_strncasecmp(*name, rows[row][i], length))
				continue;

			const char *rest = *name + length;

			if (!rest[0] || (rest[0] == '-' && rest[1])) {
				*name = rest + !!rest[0];
				return row;
			}
		}
	}
	return -1;
}

static bool find_cache_event(const char *name, u64 *config)
{
	int cache = take_part(&name, caches, G_N_ELEMENTS(caches));
	int operation = take_part(&name, operations, G_N_ELEMENTS(operations));
	int result = take_part(&name, results, G_N_ELEMENTS(results));

	if (cache < 0 || *name)
		return false;
	*config = cache | MAX(operation, 0) << 8 | MAX(result, 0) << 16;
	return true;
}

static bool find_raw_event(const char *name, u64 *config)
{
	/* "read" is r and three hexadecimal digits, but nobody means that; r0xead says it. */
	if (name[0] != 'r' || !strcmp(name, "read"))
		return false;
	return g_ascii_string_to_unsigned(name + (g_str_has_prefix(name, "r0x") ? 3 : 1), 16, 0, UINT64_MAX, config,
					  NULL);
}

bool pl_generic_event_find(const char *name, u32 *type, u64 *config)
{
	for (size_t i = 0; i < G_N_ELEMENTS(named_events); i++) {
		if (!strcmp(name, named_events[i].name) || !g_strcmp0(name, named_events[i].synonym)) {
			*type = named_events[i].type;
			*config = named_events[i].config;
			return true;
		}
	}
	if (find_cache_event(name, config))
		*type = PERF_TYPE_HW_CACHE;
	else if (find_raw_event(name, config))
		*type = PERF_TYPE_RAW;
	else
		return false;
	return true;
}

GStrv pl_generic_event_names(void)
{
	GPtrArray *names = g_ptr_array_new();

	for (size_t i = 0; i < G_N_ELEMENTS(named_events); i++)
		g_ptr_array_add(names, g_strdup(named_events[i].name));
	for (size_t cache = 0; cache < G_N_ELEMENTS(caches); cache++) {
		for (size_t i = 0; i < G_N_ELEMENTS(operations); i++) {
			g_ptr_array_add(names, g_strdup_printf("%s-%s", caches[cache][0], operations[i][1]));
			g_ptr_array_add(names, g_strdup_printf("%s-%s-misses", caches[cache][0], operations[i][0]));
		}
	}
	g_ptr_array_add(names, NULL);
	return (GStrv)g_ptr_array_free(names, FALSE);
}
