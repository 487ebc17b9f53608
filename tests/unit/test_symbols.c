#include <elf.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "symbols/file.h"
#include "symbols/jit.h"
#include "symbols/names.h"
#include "symbols/usdt.h"

static const char *name_at(const struct pl_symbol_table *table, u64 address)
{
	const struct pl_symbol *symbol = pl_symbol_table_at(table, address);

	return symbol ? symbol->name : NULL;
}

static void test_lookup(void)
{
	static const struct pl_symbol symbols[] = {
		{ .address = 0x300, .name = "unsized" },
		{ .address = 0x100, .size = 0x100, .name = "__libc_outer", .binding = STB_GLOBAL },
		{ .address = 0x100, .size = 0x100, .name = "outer", .binding = STB_WEAK },
		{ .address = 0x140, .size = 0x10, .name = "inner" },
	};
	g_autoptr(pl_symbol_table) table = pl_symbol_table_new();

	for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++)
		pl_symbol_table_add(table, &symbols[i], 0x400);
	pl_symbol_table_seal(table);
	g_assert_null(name_at(table, 0xff));
	g_assert_cmpstr(name_at(table, 0x100), ==, "outer");
	g_assert_cmpstr(name_at(table, 0x14f), ==, "inner");
	g_assert_cmpstr(name_at(table, 0x150), ==, "outer");
	g_assert_null(name_at(table, 0x200));
	g_assert_cmpstr(name_at(table, 0x3ff), ==, "unsized");
	g_assert_null(name_at(table, 0x400));
}

static void test_matching(void)
{
	static const struct {
		const char *pattern, *name;
		bool matches;
	} cases[] = {
		{ "f", "f.isra.0", true },
		{ "f", "f.constprop.1.isra.0", true },
		{ "f", "f.llvm.123", true },
		{ "f", "f.cold", false },
		{ "f", "f.isra.0.cold", false },
		{ "f", "f.part.0", false },
		{ "f", "ff", false },
		{ "f*", "f.cold", false },
		{ "f.cold", "f.cold", true },
		{ "*f", "ff.isra.0", true },
		{ "main", "main.main", false },
		{ "main.(*T).f", "main.(xT).f", false },
		{ "a::f", "_ZN1a1fEi.constprop.0", true },
		{ "f", "_ZN1a1fEi", false },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		if (pl_name_matches(cases[i].pattern, cases[i].name) != cases[i].matches)
			g_test_fail_printf("%s against %s", cases[i].pattern, cases[i].name);
}

static void test_jit_map(void)
{
	static const char text[] = "1000 100 old\r\n"
				   "nonsense\n"
				   "0x2000 0x10 with blanks\r\n"
				   "1080 10 new\n"
				   "ffffffffffffffff 10 wraps\n"
				   "3000 8 unfinished";
	pl_autofd int fd = memfd_create("map", MFD_CLOEXEC);

	g_assert_cmpint(pwrite(fd, text, strlen(text), 0), ==, strlen(text));

	g_autoptr(pl_symbol_table) table = pl_jit_map_read(fd);

	g_assert_null(name_at(table, 0x1000));
	g_assert_cmpstr(name_at(table, 0x1080), ==, "new");
	g_assert_cmpstr(name_at(table, 0x200f), ==, "with blanks");
	g_assert_cmpstr(name_at(table, 0x3000), ==, "unfinished");
	g_assert_null(name_at(table, UINT64_MAX));
}

static void test_only_stored_files_open(void)
{
	static const char *const paths[] = { "/dev/zero", "/proc/self/maps", "/", "/absent" };

	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
		g_assert_cmpint(pl_open_regular(paths[i], 0, NULL), ==, -1);
}

static void test_usdt_operands(void)
{
	struct pl_usdt usdt = { .provider = "p", .name = "n", .arguments = "8@[sp, 16]  -4@x1 1@-1(%rax,%rbx,2)" };
	g_auto(GStrv) operands = pl_usdt_operands(&usdt);

	g_assert_true(g_strv_equal((const char *const *)operands,
				   (const char *[]){ "8@[sp, 16]", "-4@x1", "1@-1(%rax,%rbx,2)", NULL }));
#ifdef __x86_64__
	static const char *const refused[] = { "",	   "8@",	"3@%rax",	  "8f@%xmm0",
					       "8@8(%rax", "8@(%rax,)", "8@absent(%rip)", "8@$" };
	static const char *const accepted[] = { "1@%ah", "8@%fs:8" };
	g_autoptr(pl_binary) self = pl_binary_open("/proc/self/exe", 0, NULL);
	struct pl_location found, expected = pl_location_at(80);

	expected.index = 40;
	expected.scale = 2;
	expected.addend = -1;
	pl_location_add_read(&expected, 0);
	pl_location_set_size(&expected, 1, false);
	g_assert_true(pl_usdt_locate(self, &usdt, operands[2], &found, NULL));
	g_assert_true(pl_location_equal(&found, &expected));
	for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
		if (pl_usdt_locate(self, &usdt, refused[i], &found, NULL))
			g_test_fail_printf("took '%s'", refused[i]);
	for (size_t i = 0; i < G_N_ELEMENTS(accepted); i++)
		if (!pl_usdt_locate(self, &usdt, accepted[i], &found, NULL))
			g_test_fail_printf("refused '%s'", accepted[i]);
#endif
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/symbols/lookup", test_lookup);
	g_test_add_func("/symbols/matching", test_matching);
	g_test_add_func("/symbols/jit-map", test_jit_map);
	g_test_add_func("/symbols/only-stored-files-open", test_only_stored_files_open);
	g_test_add_func("/symbols/usdt-operands", test_usdt_operands);
	return g_test_run();
}
