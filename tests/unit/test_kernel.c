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

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/kernel/cpu-lists", test_cpu_lists);
	g_test_add_func("/kernel/pmu-formats", test_pmu_formats);
	return g_test_run();
}
