/* The parsers, on what people write: the trees, the carets and the limits. */
#include "caret.h"
#include "spec_trees.h"

struct reading {
	const char *text, *tree;
};

struct mistake {
	const char *text, *marked, *words; /* "" marks the end */
};

static const struct reading events[] = {
	{ "cycles:upp", "generic<0|0> modifiers<1|2>" },
	{ "cpu-clock,faults", "generic<1|0>; generic<1|2>" },
	{ "L1-dcache-load-misses", "generic<3|10000>" },
	{ "r1a8:k", "generic<4|1a8> modifiers<2|0>" },
	{ "r8169:rx", "tracepoint<r8169|rx>" },
	{ "sched:sched_*", "tracepoint<sched|sched_*>" },
	{ "mem:0x1000/8:w", "breakpoint<1000|8|2>" },
	{ "mem:4096", "breakpoint<1000|4|3>" },
	{ "cpu/event=0x3c,edge,period=9/u",
	  "other<cpu> term<event|0x3c|60> term<edge|-|1> option<period|9|9> modifiers<1|0>" },
	{ "{cycles,cs:k}:u,dummy", "generic<0|0> modifiers<1|0>; member generic<1|3> modifiers<3|0>; generic<1|9>" },
	{ "evt=bpf-output/no-inherit/", "output<bpf-output> alias<evt> option<no-inherit|-|0>" },
	{ "bpf-output/no-inherit,name=evt/", "output<bpf-output> option<name|evt> option<no-inherit|-|0>" },
	{ "./a.c/maps.channel.event=evt/", "script<./a.c> event<channel||evt>" },
	{ "a.c/maps:m.value[0,3...5,7]=1234/", "script<a.c> value<m|0-0 3-5 7-7 |1234>" },
	{ "a.o/map:m.value[all]=0x10,map:c.type=struct s/", "script<a.o> value<m||16> type<c||s>" },
	{ "/home/me/my dir/ü.c/limit=4,path='/tmp'/", "script</home/me/my dir/ü.c> term<limit|4|4> term<path|/tmp>" },
	{ "dir.c/a.c,e=bpf-output", "script<dir.c/a.c>; output<bpf-output> alias<e>" },
	{ "./a.c/inherit,n='/',m=1/,./b.c", "script<./a.c> term<n|/> term<m|1|1> option<inherit|-|1>; script<./b.c>" },
	{ "cs,./a.c,b.obj", "generic<1|3>; script<./a.c>; script<b.obj>" },
	{ "opens", "builtin<opens>" },
	{ "!futex", "other<!futex>" },
	{ "uprobe:./bin/server:shop::add/depth=1/,cs",
	  "probe<uprobe|./bin/server:shop::add> term<depth|1|1>; generic<1|3>" },
	{ "uretprobe:a:net/http.Get,kprobe:vfs_*", "probe<uretprobe|a:net/http.Get>; probe<kprobe|vfs_*>" },
	{ "uprobe:a:f<int, char>", "probe<uprobe|a:f<int, char>>" },
};

static const struct mistake event_mistakes[] = {
	{ "./notes.txt", ".", "looks like a file" },
	{ "", "", "expected an event" },
	{ "cycles,", "", "expected an event" },
	{ "cycles:z", "z", "expected a modifier" },
	{ "cs/perid=1/", "perid", "did you mean 'period'" },
	{ "cs/period=0/", "0", "from 1 to" },
	{ "cs/period=1,freq=2/", "freq", "not both" },
	{ "cs/period=1", "", "the '/' that ends the terms" },
	{ "cs/overwrite/", "overwrite", "--flight" },
	{ "{cs,faults", "", "'}'" },
	{ "{cs,a.c}", "a.c", "cannot be in a group" },
	{ "mem:0x10:rx", "rx", "either execution" },
	{ "ü.c/map:m.value[5...3]=1/", "5...3", "write 3...5" },
	{ "a.c/map:m.value[4294967296]=1/", "4294967296", "from 0 to 4294967295" },
	{ "a.c/map:m.value=18446744073709551616/", "18446744073709551616", "64 bits" },
	{ "a.c/map:m.valu=1/", "valu", "'value', 'event', 'type'" },
	{ "cs/map:m.value=1/", "map:", "only a script" },
	{ "a.c/name='x/", "'", "never closed" },
};

static const struct reading sections[] = {
	{ "syscalls:sys_enter_openat", "tracepoint system<syscalls> name<sys_enter_openat>" },
	{ "!raw_syscalls:unaugmented", "tracepoint system<raw_syscalls> name<unaugmented> unattached" },
	{ "f=sys_write%return", "probe name<f> function<sys_write> return" },
	{ "perf_bpf_probe:f=vfs_read+0x10", "probe name<f> function<vfs_read> offset<16>" },
	{ "f=fs/open.c:120", "probe name<f> source<fs/open.c> line<120>" },
	{ "f=0x1000", "probe name<f> offset<4096>" },
	{ "exec=/bin/my app; inlines=no;force=yes;f=ns::work@a.cc:3",
	  "probe exec</bin/my app> name<f> function<ns::work> source<a.cc> line<3> no-inlines force" },
	{ "f=vfs_read file->f_mode n=count:s32 a.b[-2]@user",
	  "probe name<f> function<vfs_read> variable<file> arrow<f_mode> variable<count> alias<n> signed<4> "
	  "variable<a> dot<b> index<-2> user" },
};

static const struct mistake section_mistakes[] = {
	{ "exe=/bin/sh;f=main", "exe", "did you mean 'exec'" },
	{ "inlines=maybe;f=g", "maybe", "'yes' or 'no'" },
	{ "mine:f=g", "mine", "always 'perf_bpf_probe'" },
	{ "f=", "", "expected a function" },
	{ "f=g%ret", "ret", "'return'" },
	{ "f=g a b c dd", "dd", "KPROBE" },
	{ "f=g a:string", "string", "an argument is an integer" },
	{ "sched:sched_switch x", "x", "no arguments" },
};

static const struct reading filters[] = {
	{ "period>1000", "gt<period|1000>" },
	{ " a == 1 || b != 2, c & 3\r\n", "and(or(eq<a|1> ne<b|2>) bit<c|3>)" },
	{ "a<1&&b<=2||c>=3", "or(and(lt<a|1> le<b|2>) ge<c|3>)" },
	{ "a&1&&b&2", "and(bit<a|1> bit<b|2>)" },
	{ "!(a==1,b==-2)||!c~x*", "or(not(and(eq<a|1> eq<b|-2>)) not(glob<c|x*>))" },
	{ "comm == 'a, \\'b'", "eq<comm|'a, 'b>" },
	{ "cgroup == /a/b.c", "eq<cgroup|/a/b.c>" },
	{ "ip in symbol(do_*) || ip in file( 'lib c.so' )", "or(symbol<ip|do_*> file<ip|'lib c.so>)" },
	{ "raw.u32[0x8]==0, peer.ports[1]>2", "and(eq<raw.u32[0x8]|0> gt<peer.ports[1]|2>)" },
	{ "name==a.c", "eq<name|a.c>" },
	{ "a.c", "script<a.c>" },
	{ "request_profile/function=f/", "builtin<request_profile> term<function|f>" },
	{ "./my (1)/a&b.o/low=1/", "script<./my (1)/a&b.o> term<low|1|1>" },
	{ "my filter (1).c", "script<my filter (1).c>" },
};

static const struct mistake filter_mistakes[] = {
	{ "", "", "expected the name" },
	{ "period", "", "expected an operator" },
	{ "period = 1", "=", "'=='" },
	{ "period >", "", "expected a value" },
	{ "period > 1 2", "2", "expected '&&'" },
	{ "period > 1 | pid > 2", "|", "expected '&&'" },
	{ "comm == “a”", "“", "typographic" },
	{ "(period > 1", "", "expected ')'" },
	{ "1 < period", "1", "expected the name" },
	{ "ip in function(f)", "function", "symbol(NAME) or file(NAME)" },
	{ "comm == \"ü", "\"", "never closed" },
};

struct language {
	read_fn read;
	const struct reading *readings;
	size_t reading_count;
	const struct mistake *mistakes;
	size_t mistake_count;
};

#define ALL(array) array, G_N_ELEMENTS(array)

static void test_language(const void *data)
{
	const struct language *language = data;

	for (size_t i = 0; i < language->reading_count; i++) {
		g_autoptr(GError) error = NULL;
		g_autofree char *tree = read_twice(language->read, language->readings[i].text, &error);

		g_assert_no_error(error);
		g_assert_cmpstr(tree, ==, language->readings[i].tree);
	}
	for (size_t i = 0; i < language->mistake_count; i++) {
		const struct mistake *mistake = &language->mistakes[i];
		g_autoptr(GError) error = NULL;
		g_autofree char *tree = read_twice(language->read, mistake->text, &error);

		g_assert_cmpstr(tree, ==, NULL);
		assert_caret(error, mistake->text, mistake->marked, mistake->words);
	}
}

static char *repeated(const char *before, const char *middle, const char *after, int count)
{
	GString *text = g_string_new(NULL);

	for (int i = 0; i < count; i++)
		g_string_append(text, before);
	g_string_append(text, middle);
	for (int i = 0; i < count; i++)
		g_string_append(text, after);
	return g_string_free(text, FALSE);
}

static void test_limits(void)
{
	static const struct {
		read_fn read;
		const char *before, *middle, *after;
		int most;
		const char *words;
	} limits[] = {
		{ read_filter, "(", "a==1", ")", PL_FILTER_MAX_DEPTH, "at most 32 deep" },
		{ read_filter, "!", "a==1", "", PL_FILTER_MAX_DEPTH, "at most 32 deep" },
		{ read_filter, "a==1||", "a==1", "", PL_FILTER_MAX_COMPARISONS - 1, "at most 256 comparisons" },
		{ read_filter, "", "a==", "b", PL_FILTER_MAX_TEXT - 3, "the limit is 16384" },
		{ read_events, "", "a", "b", PL_EVENT_MAX_TEXT - 1, "the limit for events is 65536" },
		{ read_section, "", "f=", "g", PL_SECTION_MAX_TEXT - 2, "the limit is 8192" },
		{ read_section, "", "f=g a", "->b", PL_SECTION_MAX_STEPS, "at most 16 steps" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
		for (int excess = 0; excess <= 1; excess++) {
			g_autofree char *text =
				repeated(limits[i].before, limits[i].middle, limits[i].after, limits[i].most + excess);
			g_autoptr(GError) error = NULL;
			g_autofree char *printed = NULL, *tree = limits[i].read(text, &printed, &error);

			g_assert_cmpint(tree == NULL, ==, excess);
			g_assert_true(tree ||
				      (strstr(error->message, limits[i].words) && strlen(error->message) < 400));
		}
	}
}

static void test_limits_span_options(void)
{
	g_autofree char *half = repeated("a==1,", "a==1", "", PL_FILTER_MAX_COMPARISONS / 2 - 1);
	g_autoptr(pl_filter) filter = NULL;

	g_assert_true(pl_filter_add(&filter, half, NULL));
	g_assert_true(pl_filter_add(&filter, half, NULL));
	g_assert_false(pl_filter_add(&filter, "a==1", NULL));
}

static void test_caret_after_line_breaks(void)
{
	g_autoptr(pl_filter) filter = NULL;
	g_autoptr(GError) error = NULL;

	g_assert_false(pl_filter_add(&filter, "a\t== 1,\r\nb ? 2\n", &error));
	assert_caret(error, "a == 1,  b ? 2 ", "?", "an operator");
}

static void test_script_names(void)
{
	static const struct reading scripts[] = {
		{ "opens", "builtin<opens>" },
		{ "opens/prefix=a.c/", "builtin<opens> term<prefix|a.c>" },
		{ "day=1/a.c", "script<day=1/a.c>" },
		{ "a,b.c/n=1/", "script<a,b.c> term<n|1|1>" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(scripts); i++) {
		g_autoptr(pl_event_spec) spec = pl_script_spec_parse(scripts[i].text, NULL);
		g_autoptr(GString) tree = g_string_new(NULL);

		g_assert_nonnull(spec);
		describe_event(tree, spec);
		g_assert_cmpstr(tree->str, ==, scripts[i].tree);
	}
}

int main(int argc, char **argv)
{
	static const struct language event_language = { read_events, ALL(events), ALL(event_mistakes) };
	static const struct language section_language = { read_section, ALL(sections), ALL(section_mistakes) };
	static const struct language filter_language = { read_filter, ALL(filters), ALL(filter_mistakes) };

	g_test_init(&argc, &argv, NULL);
	g_test_add_data_func("/spec/events", &event_language, test_language);
	g_test_add_data_func("/spec/sections", &section_language, test_language);
	g_test_add_data_func("/spec/filters", &filter_language, test_language);
	g_test_add_func("/spec/caret-after-line-breaks", test_caret_after_line_breaks);
	g_test_add_func("/spec/script-names", test_script_names);
	g_test_add_func("/spec/limits", test_limits);
	g_test_add_func("/spec/limits-span-options", test_limits_span_options);
	return g_test_run();
}
