#include "bpf/preemption.h"
#include "kernel/cpus.h"
#include "kernel/perf.h"

static void test_cpu_lists(void)
{
	static const char *const wrong[] = { "", "a", "1,", "3-1", "-1", "1-", "0-99999999999", "1;2" };
	static const int expected[] = { 0, 2, 3, 4, 7 };
	g_autoptr(GArray) cpus = pl_cpus_parse("7,2-4,0,3", NULL);

	g_assert_cmpmem(cpus->data, cpus->len * sizeof(int), expected, sizeof(expected));
	g_assert_true(pl_cpus_has(cpus, 7));
	g_assert_false(pl_cpus_has(cpus, 1));
	for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++) {
		g_autoptr(GError) error = NULL;

		g_assert_null(pl_cpus_parse(wrong[i], &error));
		g_assert_error(error, PL_ERROR, PL_ERROR_USAGE);
	}
}

/* The formats are those of AMD's and Intel's core PMUs. */
static void test_pmu_formats(void)
{
	struct perf_event_attr attr = { .config = 0xff };
	g_autoptr(GError) error = NULL;

	g_assert_true(pl_pmu_set_bits("config:0-7,32-35\n", "event", 0x1c2, &attr, NULL));
	g_assert_true(pl_pmu_set_bits("config:8-15\n", "umask", 0x41, &attr, NULL));
	g_assert_true(pl_pmu_set_bits("config:18\n", "edge", 1, &attr, NULL));
	g_assert_true(pl_pmu_set_bits("config1:0-63\n", "offcore_rsp", UINT64_MAX, &attr, NULL));
	g_assert_cmphex(attr.config, ==, 0x1000441c2);
	g_assert_cmphex(attr.config1, ==, UINT64_MAX);
	g_assert_false(pl_pmu_set_bits("config:8-15\n", "umask", 0x100, &attr, &error));
	g_assert_cmpstr(error->message, ==, "umask=0x100 does not fit in the term's 8 bits");
}

static void test_preemption_models(void)
{
	static const char dynamic[] = "#1 SMP PREEMPT_DYNAMIC Debian", voluntary[] = "#\nCONFIG_PREEMPT_VOLUNTARY=y\n";
	static const struct {
		const char *version, *debugfs, *boot_options, *config;
		bool is_on;
	} cases[] = {
		{ "#1 SMP Debian", NULL, "preempt=full", NULL, false },
		{ "#1 SMP PREEMPT Debian", NULL, "preempt=none", NULL, true },
		{ "#1 SMP PREEMPT_RT Debian", NULL, NULL, NULL, true },
		{ dynamic, "none (voluntary) full", "preempt=full", NULL, false },
		{ dynamic, "none voluntary (full)", "preempt=none", voluntary, true },
		{ dynamic, "full (lazy)", NULL, NULL, true },
		{ dynamic, NULL, "ro preempt=full preempt=none\n", NULL, false },
		{ dynamic, NULL, "preempt=full", voluntary, true },
		{ dynamic, NULL, "ro -- preempt=full", voluntary, false },
		{ dynamic, NULL, "ro", "#\nCONFIG_PREEMPT=y\n", true },
		{ dynamic, NULL, "preempt=none", "#\nCONFIG_PREEMPT_LAZY=y\n", true },
		{ dynamic, NULL, "ro", NULL, true },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		if (pl_preemption_is_on(cases[i].version, cases[i].debugfs, cases[i].boot_options, cases[i].config) !=
		    cases[i].is_on)
			g_test_fail_printf("case %zu", i);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/kernel/cpu-lists", test_cpu_lists);
	g_test_add_func("/kernel/pmu-formats", test_pmu_formats);
	g_test_add_func("/kernel/preemption-models", test_preemption_models);
	return g_test_run();
}
