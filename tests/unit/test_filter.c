/* What filters mean: known samples through the evaluator, the errors of binding, and the split. */
#include <fnmatch.h>

#include "caret.h"
#include "filter/bind.h"
#include "filter/bpf/split.h"
#include "filter/evaluate.h"
#include "filter_event.h"

static void remember(void *said, const char *text)
{
	g_string_append_printf(said, "%s\n", text);
}

static struct pl_predicate *bind_text(struct pl_filter **filter, const char *text, const struct pl_event *event,
				      GError **error)
{
	g_autoptr(GPtrArray) events = g_ptr_array_new();

	g_ptr_array_add(events, (void *)event);
	if (!pl_filter_add(filter, text, error) ||
	    !pl_filter_check_names(*filter, events, PL_FILTER_RECORDED, NULL, error))
		return NULL;
	return pl_filter_bind(*filter, event, PL_FILTER_RECORDED, error);
}

static bool passes(const char *text, const struct pl_sample *sample)
{
	static const struct pl_task task = { .comm = "worker/7" };
	g_autoptr(GError) error = NULL;
	g_autoptr(pl_filter) filter = NULL;
	g_autoptr(pl_predicate) test = bind_text(&filter, text, sample->event, &error);

	g_assert_no_error(error);
	return pl_predicate_passes(test, &(struct pl_item){ .sample = *sample, .task = &task }, NULL);
}

/* Each of @texts, which are parted by ';', must come out as @wanted. */
static void assert_all(const struct pl_sample *sample, bool wanted, const char *texts)
{
	g_auto(GStrv) each = g_strsplit(texts, ";", 0);

	for (char **text = each; *text; text++)
		if (passes(*text, sample) != wanted)
			g_test_fail_printf("%s should be %s", *text, wanted ? "true" : "false");
}

static void test_terms(void)
{
	union perf_sample_weight weight = { .var1_dw = 70000, .var2_w = 2, .var3_w = 3 };
	struct pl_sample sample = { &sampled_event,
				    .pid = 10,
				    .tid = 11,
				    .cpu = 1,
				    .time = 2000000000,
				    .id = 5,
				    .ip = UINT64_MAX,
				    .addr = 4096,
				    .period = 1000,
				    .phys_addr = 1 << 30,
				    .code_page_size = 2 << 20,
				    .data_page_size = 4096,
				    .transaction = 6,
				    .cgroup = 9,
				    .weight = weight.full,
				    .raw = (const u8 *)"\x01\x02\x03\x04\x05",
				    .raw_size = 5 };

	assert_all(
		&sample, true,
		"pid==10; tid==11; common_pid==11; cpu==1; id==5; txn&2; cgroup==9; period>=1000; period<=1000;"
		"period==01000; ip>0x8000000000000000; addr==4k; phys_addr==1GiB; code_pgsz==2MB; data_pgsz==0x4K;"
		"time==2s; time>1999ms; weight==70000; weight1==70000; weight2==2; ins_lat==2; weight3==3;"
		"p_stage_cyc==3; retire_lat==3; raw[4]==5; raw.u16[1]==0x0302; raw.u32[0]==0x04030201; !raw[5]==0;"
		"comm==worker/7; comm==w*; comm==worker/?; comm~w*[0-9]; comm!=worker; attr.type==software; attr.config==2; attr.freq==1;"
		"event==page-faults; event~page*; pid==10||pid==1&&pid==2");
	assert_all(
		&sample, false,
		"period>1000; period<1000; txn&1; raw[5]==0; raw[5]!=0; raw.u32[2]>=0; comm!=w*; comm!=*; comm==w\\*; comm==[w]orker/7; comm~worker;"
		"attr.type==hardware; pid==10||pid==1,pid==2");
}

/* The kernel's own header is the judge of where the bits are, and of what they mean. */
static void test_memory_terms(void)
{
#define CASE(text, ...)                                            \
	{                                                          \
		text, (union perf_mem_data_src){ __VA_ARGS__ }.val \
	}
	const struct {
		const char *text;
		u64 source;
	} cases[] = {
		CASE("mem_op==na", .mem_op = PERF_MEM_OP_NA),
		CASE("mem_op==load", .mem_op = PERF_MEM_OP_LOAD),
		CASE("mem_op==store", .mem_op = PERF_MEM_OP_STORE),
		CASE("mem_op==pfetch", .mem_op = PERF_MEM_OP_PFETCH),
		CASE("mem_op==exec", .mem_op = PERF_MEM_OP_EXEC),
		CASE("mem_lvl==l1", .mem_lvl_num = PERF_MEM_LVLNUM_L1),
		CASE("mem_lvl==l2", .mem_lvl_num = PERF_MEM_LVLNUM_L2),
		CASE("mem_lvl==l3", .mem_lvl_num = PERF_MEM_LVLNUM_L3),
		CASE("mem_lvl==l4", .mem_lvl_num = PERF_MEM_LVLNUM_L4),
		CASE("mem_lvl==cxl", .mem_lvl_num = PERF_MEM_LVLNUM_CXL),
		CASE("mem_lvl==io", .mem_lvl_num = PERF_MEM_LVLNUM_IO),
		CASE("mem_lvl==any_cache", .mem_lvl_num = PERF_MEM_LVLNUM_ANY_CACHE),
		CASE("mem_lvl==lfb", .mem_lvl_num = PERF_MEM_LVLNUM_LFB),
		CASE("mem_lvlnum==ram", .mem_lvl_num = PERF_MEM_LVLNUM_RAM),
		CASE("mem_lvl==pmem", .mem_lvl_num = PERF_MEM_LVLNUM_PMEM),
		CASE("mem_lvl==na", .mem_lvl_num = PERF_MEM_LVLNUM_NA),
		CASE("mem_snoop==na", .mem_snoop = PERF_MEM_SNOOP_NA),
		CASE("mem_snoop==none", .mem_snoop = PERF_MEM_SNOOP_NONE),
		CASE("mem_snoop==hit", .mem_snoop = PERF_MEM_SNOOP_HIT),
		CASE("mem_snoop==miss", .mem_snoop = PERF_MEM_SNOOP_MISS),
		CASE("mem_snoop==hitm", .mem_snoop = PERF_MEM_SNOOP_HITM),
		CASE("mem_snoop==fwd", .mem_snoopx = PERF_MEM_SNOOPX_FWD),
		CASE("mem_snoop==peer", .mem_snoopx = PERF_MEM_SNOOPX_PEER),
		CASE("mem_remote==remote", .mem_remote = PERF_MEM_REMOTE_REMOTE),
		CASE("mem_lock==na", .mem_lock = PERF_MEM_LOCK_NA),
		CASE("mem_lock==locked", .mem_lock = PERF_MEM_LOCK_LOCKED),
		CASE("mem_dtlb==na", .mem_dtlb = PERF_MEM_TLB_NA),
		CASE("mem_dtlb==any_hit", .mem_dtlb = PERF_MEM_TLB_HIT),
		CASE("mem_dtlb==any_miss", .mem_dtlb = PERF_MEM_TLB_MISS),
		CASE("mem_dtlb==l1_hit", .mem_dtlb = PERF_MEM_TLB_L1 | PERF_MEM_TLB_HIT),
		CASE("mem_dtlb==l1_miss", .mem_dtlb = PERF_MEM_TLB_L1 | PERF_MEM_TLB_MISS),
		CASE("mem_dtlb==l2_hit", .mem_dtlb = PERF_MEM_TLB_L2 | PERF_MEM_TLB_HIT),
		CASE("mem_dtlb==l2_miss", .mem_dtlb = PERF_MEM_TLB_L2 | PERF_MEM_TLB_MISS),
		CASE("mem_dtlb==walk", .mem_dtlb = PERF_MEM_TLB_WK),
		CASE("mem_dtlb==os,mem_dtlb==fault", .mem_dtlb = PERF_MEM_TLB_OS),
		CASE("mem_blk==na", .mem_blk = PERF_MEM_BLK_NA),
		CASE("mem_blk==by_data", .mem_blk = PERF_MEM_BLK_DATA),
		CASE("mem_blk==by_addr", .mem_blk = PERF_MEM_BLK_ADDR),
		CASE("mem_hops==hops0", .mem_hops = PERF_MEM_HOPS_0),
		CASE("mem_hops==hops1", .mem_hops = PERF_MEM_HOPS_1),
		CASE("mem_hops==hops2", .mem_hops = PERF_MEM_HOPS_2),
		CASE("mem_hops==hops3", .mem_hops = PERF_MEM_HOPS_3),
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		for (size_t j = 0; j < G_N_ELEMENTS(cases); j++)
			assert_all(&(struct pl_sample){ &sampled_event, .data_src = cases[j].source }, i == j,
				   cases[i].text);
}

static void test_fields(void)
{
	struct typed_record raw = { .fd = -2,
				    .count = UINT64_MAX,
				    .ports = { 1, 2 },
				    .low = -3,
				    .middle = 300000,
				    .top = 0xff,
				    .state = UINT32_MAX,
				    .ok = true,
				    .port = { 1, 187 },
				    .peer = { 192, 0, 2, 1 },
				    .peer6 = { 0x20, 1, [15] = 1 },
				    .took = 1500000,
				    .parent = { 77 },
				    .line = "x",
				    .tail = "/etc/hosts\0hi",
				    .path = 11 << 16 | offsetof(struct typed_record, tail),
				    .note = 3 << 16 | 19 };
	struct pl_sample sample = { &typed_event, .cpu = 1, .raw = (const u8 *)&raw, .raw_size = sizeof(raw) };

	memcpy(raw.name, "twelve_bytes", sizeof(raw.name)); /* with no room for a NUL */
	assert_all(&sample, true,
		   "fd==-2; fd<0; fd&0x8000000000000000; count>1; ports[1]==2; low==-3; middle==300000; state==GONE;"
		   "ok==true; port==443; peer==192.0.2.1; peer>192.0.1.255; peer6==2001::1; peer6!=2001::2; took>1ms;"
		   "parent.pid==77; cpu==77; fields.cpu==77; sample.cpu==1; name==twelve_bytes; path~'/etc/*s';"
		   "note==hi; line!=''; period==1; offset>=-0x8000000000000000");
	assert_all(&sample, false, "fd>0; state==BUSY; peer6==2002::1; path==/etc/host; name~*x");
}

static void test_mistakes(void)
{
	static const struct {
		const struct pl_event *event;
		const char *text, *marked, *words;
	} mistakes[] = {
		{ &sampled_event, "pid > 1, perido > 1", "perido", "no term called 'perido'; did you mean 'period'" },
		{ &sampled_event, "attr.confg == 1", "attr.confg", "'attr.config'" },
		{ &sampled_event, "mem_op == laod", "laod", "did you mean 'load'" },
		{ &sampled_event, "mem_lvl == load", "load",
		  "a constant of mem_op; mem_lvl takes a number or one of l1," },
		{ &sampled_event, "period > l1", "l1", "a constant of mem_lvl" },
		{ &sampled_event, "period > -1", "-1", "unsigned" },
		{ &sampled_event, "period > 1.5k", "1.5k", "whole number" },
		{ &sampled_event, "period > 0x", "0x", "whole number" },
		{ &sampled_event, "time > 5m", "5m", "ns, us, ms or s" },
		{ &sampled_event, "addr > 18446744073709551616", "18446744073709551616", "64 bits" },
		{ &sampled_event, "addr > 16777216T", "16777216T", "64 bits" },
		{ &sampled_event, "pid ~ 1*", "~", "is a number" },
		{ &sampled_event, "comm > a", ">", "is text" },
		{ &sampled_event, "comm == sixteen_letters_", "sixteen_letters_", "at most 15 bytes" },
		{ &sampled_event, "comm ~ a[b", "a[b", "never closed" },
		{ &sampled_event, "addr in symbol(f)", "addr", "only a sample's ip" },
		{ &sampled_event, "cgroup > /a", ">", "== and !=" },
		{ &sampled_event, "raw.u24[0] == 1", "raw.u24[0]", "raw.u32[N]" },
		{ &sampled_event, "uid == 0", "uid", "the recording has no 'uid'" },
		{ &typed_event, "addr == 0", "addr", "the recording has no 'addr'; record with -d" },
		{ &typed_event, "cuont > 1", "cuont", "no term or field called 'cuont'; did you mean 'count'" },
		{ &typed_event, "ports[2] > 1", "ports[2]", "no term or field" },
		{ &typed_event, "ports > 1", "ports", "ports[0]" },
		{ &typed_event, "parent > 1", "parent", "has members" },
		{ &typed_event, "ratio > 1", "ratio", "neither" },
		{ &typed_event, "count & 0100", "0100", "octal" },
		{ &typed_event, "offset < 0x8000000000000000", "0x8000000000000000", "does not fit" },
		{ &typed_event, "state == BUSSY", "BUSSY", "did you mean 'BUSY'" },
		{ &typed_event, "peer == 1.2.3", "1.2.3", "IPv4" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(mistakes); i++) {
		g_autoptr(GError) error = NULL;
		g_autoptr(pl_filter) filter = NULL;
		g_autoptr(pl_predicate) test = bind_text(&filter, mistakes[i].text, mistakes[i].event, &error);

		g_assert_null(test);
		assert_caret(error, mistakes[i].text, mistakes[i].marked, mistakes[i].words);
	}
}

static void test_globs_against_fnmatch(void)
{
	static const char *const pieces[] = { "a", "b", "*", "*", "?", "[ab]", "[!a]", "[]a]", "[a-c]", "[b-]", "\\*" };
	g_autoptr(GRand) random = g_rand_new_with_seed(7);
	int matched = 0;

	for (int round = 0; round < 50000; round++) {
		char pattern[32] = "", text[8] = "";

		for (int i = g_rand_int_range(random, 0, 6); i > 0; i--)
			g_strlcat(pattern, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))], sizeof(pattern));
		for (int i = g_rand_int_range(random, 0, 7) - 1; i >= 0; i--)
			text[i] = "aaabbc]-*"[g_rand_int_range(random, 0, 9)];

		g_autofree struct pl_glob *glob = pl_glob_parse(pattern);
		bool wanted = fnmatch(pattern, text, 0) == 0;

		if (pl_glob_matches(glob, text, strlen(text)) != wanted)
			g_error("'%s' on '%s' should give %d", pattern, text, wanted);
		matched += wanted;
	}
	g_assert_cmpint(matched, >, 5000);
}

static void test_terms_turn_on_their_fields(void)
{
	struct pl_event event = { .attr = { .sample_period = 10, .sample_type = PL_SAMPLE_BASE } };
	g_autoptr(pl_filter) filter = NULL;

	g_assert_true(pl_filter_add(&filter, "weight>1 || !(ins_lat>1, mem_op==load), period>1, id>0, uid==0", NULL));
	pl_filter_require_terms(filter, &event);
	g_assert_cmphex(event.attr.sample_type, ==, PL_SAMPLE_BASE | PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_DATA_SRC);
}

static guint conditions_in(const struct pl_predicate *test)
{
	return test->children ? test->children->len : 0;
}

/* On a kernel that gives BPF the ip and the task, but not the rest of the sample. */
static void test_split(void)
{
	const struct pl_access access = { .is_sampling = true };
	g_autoptr(GString) said = g_string_new(NULL);
	struct pl_notes notes = { remember, said, NULL };
	g_autoptr(pl_filter) filter = NULL;
	g_autoptr(pl_filter) impossible = NULL;
	g_autoptr(GError) error = NULL;
	g_auto(pl_split) split = {}, failed = {};

	g_assert_true(pl_filter_add(&filter, "uid==0, ip>1&&txn>1 || pid==1, !(time>1||cpu==1), txn<9", NULL));
	g_assert_true(pl_filter_split(filter, &sampled_event, &access, &notes, &split, NULL));
	g_assert_cmpuint(conditions_in(split.kernel), ==, 3);
	g_assert_cmpuint(conditions_in(split.user), ==, 3);
	g_assert_true(g_pattern_match_simple("--filter tests txn, time in user space, *bpf_cast_to_kern_ctx*cost\n",
					     said->str));
	g_assert_cmpuint(g_hash_table_size(notes.said), ==, 1);
	pl_notes_clear(&notes);

	g_assert_true(pl_filter_add(&impossible, "txn>1 || uid==0", NULL));
	g_assert_false(pl_filter_split(impossible, &sampled_event, &access, NULL, &failed, &error));
	assert_caret(error, "txn>1 || uid==0", "uid", "'txn' only in user space");
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/filter/terms", test_terms);
	g_test_add_func("/filter/memory-terms", test_memory_terms);
	g_test_add_func("/filter/fields", test_fields);
	g_test_add_func("/filter/mistakes", test_mistakes);
	g_test_add_func("/filter/globs", test_globs_against_fnmatch);
	g_test_add_func("/filter/terms-turn-on-their-fields", test_terms_turn_on_their_fields);
	g_test_add_func("/filter/split", test_split);
	return g_test_run();
}
