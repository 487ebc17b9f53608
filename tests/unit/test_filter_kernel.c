/*
 * Random filters over random samples: the generated code, run by the kernel, must agree with the evaluator. A map holds
 * each sample as the kernel would lay it out. Without the right to load BPF programs, the tests are skipped.
 */
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <sys/prctl.h>

#include "base/fd.h"
#include "compile/kernel_types.h"
#include "filter/bind.h"
#include "filter/bpf/generate.h"
#include "filter/bpf/record_code.h"
#include "filter/bpf/split.h"
#include "filter/evaluate.h"
#include "filter_event.h"
#include "kernel/rights.h"

#define SAMPLES_PER_FILTER 40
#define PICK(random, array) (array)[g_rand_int_range(random, 0, G_N_ELEMENTS(array))]

struct arena {
	u64 address; /* its own, in the kernel */
	u64 raw_size;
	u8 sample_data[1024];
	u8 raw_record[64];
	struct typed_record raw;
};

struct rig {
	GRand *random;
	const struct pl_event *event;
	struct pl_types *types;
	struct pl_access access;
	int map;
	struct arena arena;
	struct pl_task task;
	struct pl_item item;
	u32 filters, kernel_alone, runs, kept;
};

static const u64 numbers[] = { 0,
			       1,
			       2,
			       3,
			       4,
			       8,
			       15,
			       16,
			       32,
			       64,
			       127,
			       128,
			       255,
			       4096,
			       0xffff,
			       INT32_MAX,
			       0x80000000,
			       UINT32_MAX,
			       0x100000000,
			       INT64_MAX,
			       0x8000000000000000,
			       UINT64_MAX - 1,
			       UINT64_MAX };
static const char *const comparisons[] = { "==", "!=", "<", "<=", ">", ">=", "&" };

static bool chance(struct rig *rig, int one_in)
{
	return g_rand_int_range(rig->random, 0, one_in) == 0;
}

static u64 random_number(struct rig *rig)
{
	return chance(rig, 3) ? (u64)g_rand_int(rig->random) << 32 | g_rand_int(rig->random)
			      : PICK(rig->random, numbers);
}

static void append_pattern(struct rig *rig, GString *out, const char *name, int longest)
{
	static const char *const tokens[] = { "a", "a", "a", "b", "?", "[ab]", "[!a]", "[a\xe0-\xff]" };
	static const char *const operators[] = { "~", "~", "~", "==", "!=" };
	const char *op = PICK(rig->random, operators);
	int length = g_rand_int_range(rig->random, 0, chance(rig, 4) ? longest + 1 : 4);
	bool is_glob = *op == '~', floats = is_glob && chance(rig, 2);

	g_string_append_printf(out, "%s %s '", name, op);
	for (int i = 0; i < length; i++) {
		g_string_append(out, floats && chance(rig, 2) ? "*" : "");
		g_string_append(out, is_glob && chance(rig, 3) ? PICK(rig->random, tokens) : "a");
	}
	g_string_append(out, is_glob && chance(rig, 2) ? "*'" : "'");
}

static void append_term(struct rig *rig, GString *out)
{
	size_t count = 0;
	const struct pl_sample_term *term;

	while (pl_sample_terms[count].name)
		count++;
	do
		term = &pl_sample_terms[g_rand_int_range(rig->random, 0, (int)count)];
	while (!term->word.sample_bits);
	g_string_append_printf(out, "%s %s ", term->name, PICK(rig->random, comparisons));
	if (term->constants) {
		for (count = 0; term->constants[count].name;)
			count++;
		g_string_append(out, term->constants[g_rand_int_range(rig->random, 0, (int)count)].name);
	} else {
		g_string_append_printf(out, "0x%" PRIx64, random_number(rig));
	}
}

static void append_field(struct rig *rig, GString *out)
{
	static const char *const with_sign[] = { "fd", "tiny", "low", "offset" };
	static const char *const without[] = { "count", "ports[1]", "middle", "state", "ok", "port", "peer", "time" };
	static const char *const others[] = { "peer6 == ::", "peer6 != ::", "state == GONE", "peer < 10.0.0.1" };
	const char *op = PICK(rig->random, comparisons);

	switch (g_rand_int_range(rig->random, 0, 10)) {
	case 0:
		return append_pattern(rig, out, "name", 12);
	case 1:
		return append_pattern(rig, out, "line", 40);
	case 2:
		return append_pattern(rig, out, chance(rig, 2) ? "path" : "note", 40);
	case 3:
		g_string_append(out, PICK(rig->random, others));
		return;
	case 4:
		return g_string_append_printf(out, "%s %s %d", chance(rig, 2) ? "pid" : "tid", op, getpid());
	case 5 ... 6:
		return g_string_append_printf(out, "%s %s %" PRId64, PICK(rig->random, with_sign), op,
					      (s64)random_number(rig));
	default:
		return g_string_append_printf(out, "%s %s %" PRIu64, PICK(rig->random, without), op,
					      random_number(rig));
	}
}

static void append_comparison(struct rig *rig, GString *out)
{
	if (chance(rig, 8))
		append_pattern(rig, out, "comm", 15);
	else if (chance(rig, 6))
		g_string_append_printf(
			out, "raw.u%d[%d] %s %" PRIu64, 8 << g_rand_int_range(rig->random, 0, 4),
			g_rand_int_range(rig->random, 0, chance(rig, 2) ? 8 : sizeof(struct typed_record) + 8),
			PICK(rig->random, comparisons), random_number(rig));
	else if (chance(rig, 30))
		g_string_append(out, "attr.type == software");
	else if (rig->event->fields)
		append_field(rig, out);
	else
		append_term(rig, out);
}

static void append_expression(struct rig *rig, GString *out, int size)
{
	static const char *const joins[] = { " && ", "||", ",", " || " };
	bool is_negated = chance(rig, 4), is_wrapped = is_negated || chance(rig, 2);
	int left = size > 1 ? g_rand_int_range(rig->random, MAX(size / 3, 1), size - size / 3) : 0;

	g_string_append(out, is_negated ? "!(" : is_wrapped ? "(" : "");
	if (left) {
		append_expression(rig, out, left);
		g_string_append(out, PICK(rig->random, joins));
		append_expression(rig, out, size - left);
	} else {
		append_comparison(rig, out);
	}
	g_string_append(out, is_wrapped ? ")" : "");
}

/* Mostly 'a', so that long patterns match too. There is rubbish after the NUL, or no NUL. */
static void fill_text(struct rig *rig, char *text, int size)
{
	int length = g_rand_int_range(rig->random, 0, chance(rig, 2) ? size + 1 : 4);
	bool is_plain = chance(rig, 2);

	for (int i = 0; i < size; i++)
		text[i] = (char)(i == length ? 0 : is_plain || chance(rig, 2) ? 'a' : chance(rig, 3) ? '\xe9' : 'b');
}

static void fill_raw(struct rig *rig)
{
	struct typed_record *raw = &rig->arena.raw;
	u32 start = g_rand_int_range(rig->random, 0, 8), length = g_rand_int_range(rig->random, 0, 80);

	memset(raw, 0, sizeof(*raw));
	for (size_t at = 0; at < offsetof(struct typed_record, name); at += g_rand_int_range(rig->random, 1, 30))
		memcpy((u8 *)raw + at, &(u64){ random_number(rig) }, sizeof(u64));
	raw->fd = (s32)random_number(rig);
	raw->count = random_number(rig);
	raw->offset = (s64)random_number(rig);
	raw->state = random_number(rig);
	fill_text(rig, raw->name, sizeof(raw->name));
	fill_text(rig, raw->line, sizeof(raw->line));
	fill_text(rig, raw->tail, sizeof(raw->tail));
	raw->path = chance(rig, 20) ? g_rand_int(rig->random)
				    : length << 16 | (offsetof(struct typed_record, tail) + start);
	raw->note = length << 16 | (sizeof(raw->ratio) + start);
	rig->arena.raw_size = chance(rig, 4) ? (u32)g_rand_int_range(rig->random, 0, sizeof(*raw)) : sizeof(*raw);
}

static void put(u8 *bytes, const struct pl_type *type, const char *member, u64 value, size_t size)
{
	memcpy(bytes + pl_access_offset(type, member), &value, size);
}

/* Gives the kernel's struct perf_sample_data, and our struct pl_sample, the same random contents. */
static void fill_sample_data(struct rig *rig)
{
	struct arena *arena = &rig->arena;
	struct pl_sample *sample = &rig->item.sample;
	const struct pl_type *data = rig->access.sample_data;
	bool has_raw = !chance(rig, 8);

#define BOTH(ours, kernels) \
	put(arena->sample_data, data, kernels, sample->ours = random_number(rig), sizeof(sample->ours))
	BOTH(ip, "ip");
	BOTH(pid, "tid_entry.pid");
	BOTH(tid, "tid_entry.tid");
	BOTH(cpu, "cpu_entry.cpu");
	BOTH(time, "time");
	BOTH(id, "id");
	BOTH(stream_id, "stream_id");
	BOTH(period, "period");
	BOTH(addr, "addr");
	BOTH(phys_addr, "phys_addr");
	BOTH(code_page_size, "code_page_size");
	BOTH(data_page_size, "data_page_size");
	BOTH(transaction, "txn");
	BOTH(cgroup, "cgroup");
	BOTH(weight, "weight.full");
	BOTH(data_src, "data_src.val");
	put(arena->sample_data, data, "raw", has_raw ? arena->address + offsetof(struct arena, raw_record) : 0, 8);
	put(arena->raw_record, rig->access.raw_record, "frag.data", arena->address + offsetof(struct arena, raw), 8);
	put(arena->raw_record, rig->access.raw_record, "frag.size", arena->raw_size, 4);
	if (!has_raw) {
		sample->raw = (const u8 *)"\0\0\0";
		sample->raw_size = 4;
	}
}

static void fill_sample(struct rig *rig)
{
	fill_raw(rig);
	fill_text(rig, rig->task.comm, 15);
	prctl(PR_SET_NAME, rig->task.comm);
	rig->item.task = &rig->task;
	rig->item.sample = (struct pl_sample){ rig->event,
					       .pid = getpid(),
					       .tid = gettid(),
					       .time = random_number(rig),
					       .raw = (const u8 *)&rig->arena.raw,
					       .raw_size = rig->arena.raw_size };
	if (rig->access.is_sampling)
		fill_sample_data(rig);
	g_assert_no_errno(bpf_map_update_elem(rig->map, &(u32){ 0 }, &rig->arena, BPF_ANY));
}

static int load(const struct pl_asm *code, const char *text)
{
	g_autoptr(pl_image) image = pl_asm_assemble(code, NULL);

	g_assert_nonnull(image);

	int fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "pl_predicate", "GPL", (void *)image->insns->data,
			       image->insns->len, NULL);

	if (fd < 0)
		g_error("the kernel refuses the %u instructions for %s: %s", image->insns->len, text,
			g_strerror(errno));
	return fd;
}

static bool run(int program)
{
	LIBBPF_OPTS(bpf_test_run_opts, options);

	g_assert_no_errno(bpf_prog_test_run_opts(program, &options));
	return options.retval;
}

static int load_filter(struct rig *rig, const struct pl_filter *filter, const struct pl_predicate *kernel_part)
{
	g_autoptr(pl_asm) code = pl_asm_new("test");
	g_autoptr(pl_asm) keep = NULL;

	g_assert_true(rig->access.is_sampling || pl_filter_record_code(filter, rig->event, &keep, NULL));
	if (rig->access.is_sampling) {
		struct pl_access_code out = pl_access_code_of(&rig->access, code);

		pl_asm_map_value(code, PL_REG_SAMPLE_DATA, &rig->map, offsetof(struct arena, sample_data));
		pl_generate_predicate(&out, kernel_part);
	} else if (keep) {
		pl_asm_map_value(code, BPF_REG_1, &rig->map, offsetof(struct arena, raw));
		pl_asm_map_value(code, BPF_REG_2, &rig->map, offsetof(struct arena, raw_size));
		pl_asm_load(code, sizeof(u32), BPF_REG_2, BPF_REG_2, 0);
		pl_asm_call(code, keep);
	} else {
		pl_asm_set(code, BPF_REG_0, 1);
	}
	pl_asm_exit(code);
	return load(code, filter->texts->pdata[0]);
}

static void check_filter(struct rig *rig, const char *text)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(pl_filter) filter = NULL;
	g_autoptr(pl_predicate) whole = NULL;
	g_auto(pl_split) split = {};

	if (pl_filter_add(&filter, text, &error) &&
	    pl_filter_split(filter, rig->event, &rig->access, NULL, &split, &error))
		whole = pl_filter_bind(filter, rig->event, PL_FILTER_LIVE, &error);
	g_assert_no_error(error);
	g_assert(split.user);

	pl_autofd int program = load_filter(rig, filter, split.kernel);

	rig->filters++;
	rig->kernel_alone += split.user->kind == PL_PREDICATE_TRUE;
	for (int i = 0; i < SAMPLES_PER_FILTER; i++, rig->runs++) {
		fill_sample(rig);

		bool wanted = pl_predicate_passes(whole, &rig->item, NULL), by_kernel = run(program);

		if (by_kernel != pl_predicate_passes(split.kernel, &rig->item, NULL) ||
		    wanted != (by_kernel && pl_predicate_passes(split.user, &rig->item, NULL)))
			g_error("the kernel says %d and the evaluator %d, for sample %d of %s", by_kernel, wanted, i,
				text);
		rig->kept += wanted;
	}
}

static void learn_address(struct rig *rig)
{
	g_autoptr(pl_asm) code = pl_asm_new("address");

	pl_asm_map_value(code, BPF_REG_1, &rig->map, 0);
	pl_asm_store(code, sizeof(u64), BPF_REG_1, offsetof(struct arena, address), BPF_REG_1);
	pl_asm_return(code, 0);

	pl_autofd int program = load(code, "the map's address");

	run(program);
	g_assert_no_errno(bpf_map_lookup_elem(rig->map, &(u32){ 0 }, &rig->arena));
}

static void set_up(struct rig *rig, const void *event)
{
	*rig = (struct rig){ g_rand_new_with_seed(5), event, pl_types_new(), .map = -1 };
	if (!pl_rights_check_bpf(NULL)) {
		g_test_skip("loading BPF programs takes root");
		return;
	}

	struct btf *btf = pl_kernel_types_read(NULL);

	rig->access = rig->event->fields ? pl_access_for_records(event) : pl_access_for_samples(rig->types, btf);
	btf__free(btf);
	/* The map stands in for what the cast would give, so any kernel will do. */
	rig->access.cast_function = rig->access.is_sampling;
	rig->map = bpf_map_create(BPF_MAP_TYPE_ARRAY, "pl_predicate", sizeof(u32), sizeof(struct arena), 1, NULL);
	g_assert_no_errno(rig->map);
	learn_address(rig);
}

static void tear_down(struct rig *rig, const void *event)
{
	pl_close(&rig->map);
	pl_types_free(rig->types);
	g_rand_free(rig->random);
}

/* "-m quick", the default, is what an emulated guest has time for. */
static void test_random_filters(struct rig *rig, const void *event)
{
	if (g_test_failed())
		return;
	for (int i = 0; i < (g_test_slow() ? 2000 : 100); i++) {
		g_autoptr(GString) text = g_string_new(NULL);

		append_expression(rig, text,
				  i % 2	    ? 1
				  : i % 100 ? g_rand_int_range(rig->random, 2, 9)
					    : PL_FILTER_MAX_COMPARISONS);
		check_filter(rig, text->str);
	}
	g_test_message("%u filters, %u by the kernel alone; kept %u of %u", rig->filters, rig->kernel_alone, rig->kept,
		       rig->runs);
	g_assert_cmpuint(rig->kernel_alone, >, rig->filters / 2);
	g_assert_cmpuint(rig->kept, >, rig->runs / 4);
	g_assert_cmpuint(rig->kept, <, rig->runs * 3 / 4);
}

/* The most code, and the most paths through it, that the limits allow. */
static void test_largest_filters(struct rig *rig, const void *event)
{
	static const char *const either[] = { "comm ~ '*[ac]*[bd]*a*%c'", "raw.u32[%d] > 7" };
	static const char *const typed[] = { "path == 'aaaaaaaaaaaaaaaaaaaa%c'", "name ~ '*a*%c*'", "middle != %d" };

	for (size_t kind = 0; !g_test_failed() && kind < (rig->event->fields ? 5 : 2); kind++) {
		g_autoptr(GString) text = g_string_new(NULL);

		for (int i = 0; i < PL_FILTER_MAX_COMPARISONS; i++) {
			g_string_append(text, !i ? "" : i % 2 ? "||" : ",");
			g_string_append_printf(text, kind < 2 ? either[kind] : typed[kind - 2], 'a' + i % 26);
		}
		check_filter(rig, text->str);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add("/filter/kernel/samples", struct rig, &sampled_event, set_up, test_random_filters, tear_down);
	g_test_add("/filter/kernel/records", struct rig, &typed_event, set_up, test_random_filters, tear_down);
	g_test_add("/filter/largest/samples", struct rig, &sampled_event, set_up, test_largest_filters, tear_down);
	g_test_add("/filter/largest/records", struct rig, &typed_event, set_up, test_largest_filters, tear_down);
	return g_test_run();
}
