#include "filter/terms.h"

#define WORD(bits, option, field, member, origin)                                                                \
	{                                                                                                        \
		bits, option, offsetof(struct pl_sample, field), sizeof(((struct pl_sample *)0)->field), member, \
			PL_ORIGIN_##origin                                                                       \
	}
#define WEIGHT_PART WORD(PERF_SAMPLE_WEIGHT_STRUCT, "-W", weight, "weight", NONE)
#define DATA_SOURCE WORD(PERF_SAMPLE_DATA_SRC, "-d", data_src, "data_src", NONE)

/* The values are those of <linux/perf_event.h>, so that a C filter can compare with its PERF_MEM_ names. */
/* clang-format off */
static const struct pl_enumerator operations[] = {
	{ "na", 1 }, { "load", 2 }, { "store", 4 }, { "pfetch", 8 }, { "exec", 16 }, {}
};
static const struct pl_enumerator levels[] = {
	{ "l1", 1 }, { "l2", 2 }, { "l3", 3 }, { "l4", 4 }, { "cxl", 9 }, { "io", 10 }, { "any_cache", 11 },
	{ "lfb", 12 }, { "ram", 13 }, { "pmem", 14 }, { "na", 15 }, {}
};
static const struct pl_enumerator snoops[] = {
	{ "na", 1 }, { "none", 2 }, { "hit", 4 }, { "miss", 8 }, { "hitm", 16 }, { "fwd", 32 }, { "peer", 64 }, {}
};
static const struct pl_enumerator remotes[] = { { "remote", 1 }, {} };
static const struct pl_enumerator locks[] = { { "na", 1 }, { "locked", 2 }, {} };
static const struct pl_enumerator translations[] = {
	{ "na", 1 }, { "any_hit", 2 }, { "any_miss", 4 }, { "l1_hit", 10 }, { "l1_miss", 12 }, { "l2_hit", 18 },
	{ "l2_miss", 20 }, { "walk", 32 }, { "os", 64 }, { "fault", 64 }, {}
};
static const struct pl_enumerator blocks[] = { { "na", 1 }, { "by_data", 2 }, { "by_addr", 4 }, {} };
static const struct pl_enumerator hops[] = { { "hops0", 1 }, { "hops1", 2 }, { "hops2", 3 }, { "hops3", 4 }, {} };

const struct pl_enumerator pl_attr_type_constants[] = {
	{ "hardware", PERF_TYPE_HARDWARE }, { "software", PERF_TYPE_SOFTWARE }, { "tracepoint", PERF_TYPE_TRACEPOINT },
	{ "hw_cache", PERF_TYPE_HW_CACHE }, { "raw", PERF_TYPE_RAW }, { "breakpoint", PERF_TYPE_BREAKPOINT }, {}
};
/* clang-format on */

const struct pl_sample_term pl_sample_terms[] = {
	{ "ip", .word = WORD(PERF_SAMPLE_IP, NULL, ip, "ip", IP) },
	{ "pid", .word = WORD(PERF_SAMPLE_TID, NULL, pid, "tid_entry.pid", PID) },
	{ "tid", .word = WORD(PERF_SAMPLE_TID, NULL, tid, "tid_entry.tid", TID) },
	{ "common_pid", .word = WORD(PERF_SAMPLE_TID, NULL, tid, "tid_entry.tid", TID) },
	{ "cpu", .word = WORD(PERF_SAMPLE_CPU, "--sample-cpu", cpu, "cpu_entry.cpu", CPU) },
	{ "time", .word = WORD(PERF_SAMPLE_TIME, "-T", time, "time", NONE) },
	{ "id", .word = WORD(PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER, NULL, id, "id", NONE) },
	{ "stream_id", .word = WORD(PERF_SAMPLE_STREAM_ID, NULL, stream_id, "stream_id", NONE) },
	{ "period", .word = WORD(PERF_SAMPLE_PERIOD, NULL, period, "period", PERIOD) },
	{ "addr", .word = WORD(PERF_SAMPLE_ADDR, "-d", addr, "addr", ADDR) },
	{ "phys_addr", .word = WORD(PERF_SAMPLE_PHYS_ADDR, "--phys-data", phys_addr, "phys_addr", NONE) },
	{ "code_pgsz",
	  .word = WORD(PERF_SAMPLE_CODE_PAGE_SIZE, "--code-page-size", code_page_size, "code_page_size", NONE) },
	{ "data_pgsz",
	  .word = WORD(PERF_SAMPLE_DATA_PAGE_SIZE, "--data-page-size", data_page_size, "data_page_size", NONE) },
	{ "txn", .word = WORD(PERF_SAMPLE_TRANSACTION, NULL, transaction, "txn", NONE) },
	{ "cgroup", .word = WORD(PERF_SAMPLE_CGROUP, "--all-cgroups", cgroup, "cgroup", CGROUP) },
	{ "uid", .word = { .origin = PL_ORIGIN_UID } },
	{ "gid", .word = { .origin = PL_ORIGIN_GID } },

	{ "weight", .word = WORD(PERF_SAMPLE_WEIGHT, "-W", weight, "weight", NONE) },
	{ "weight1", WEIGHT_PART, .ranges = { { 0, 32 } } },
	{ "weight2", WEIGHT_PART, .ranges = { { 32, 16 } } },
	{ "ins_lat", WEIGHT_PART, .ranges = { { 32, 16 } } },
	{ "weight3", WEIGHT_PART, .ranges = { { 48, 16 } } },
	{ "p_stage_cyc", WEIGHT_PART, .ranges = { { 48, 16 } } },
	{ "retire_lat", WEIGHT_PART, .ranges = { { 48, 16 } } },

	{ "data_src", .word = DATA_SOURCE },
	{ "mem_op", DATA_SOURCE, { { 0, 5 } }, operations },
	{ "mem_lvl", DATA_SOURCE, { { 33, 4 } }, levels },
	{ "mem_lvlnum", DATA_SOURCE, { { 33, 4 } }, levels },
	{ "mem_snoop", DATA_SOURCE, { { 19, 5 }, { 38, 2 } }, snoops },
	{ "mem_remote", DATA_SOURCE, { { 37, 1 } }, remotes },
	{ "mem_lock", DATA_SOURCE, { { 24, 2 } }, locks },
	{ "mem_dtlb", DATA_SOURCE, { { 26, 7 } }, translations },
	{ "mem_blk", DATA_SOURCE, { { 40, 3 } }, blocks },
	{ "mem_hops", DATA_SOURCE, { { 43, 3 } }, hops },
	{},
};

const struct pl_sample_term pl_task_cgroup_term = { "cgroup", .word = { .origin = PL_ORIGIN_CGROUP } };

const struct pl_sample_term *pl_sample_term_find(const char *name, u64 sample_type)
{
	if (!strcmp(name, "weight") && (sample_type & PERF_SAMPLE_WEIGHT_STRUCT))
		name = "weight1";
	for (const struct pl_sample_term *term = pl_sample_terms; term->name; term++)
		if (!strcmp(term->name, name))
			return term;
	return NULL;
}

static u64 bits_of(u64 word, struct pl_bit_range range)
{
	return word >> range.shift & ((UINT64_C(1) << range.width) - 1);
}

u64 pl_sample_term_value(const struct pl_sample_term *term, const struct pl_sample *sample)
{
	const void *at = (const u8 *)sample + term->word.offset;
	u64 word = term->word.size == sizeof(u32) ? *(const u32 *)at : *(const u64 *)at;

	if (!term->ranges[0].width)
		return word;
	return bits_of(word, term->ranges[0]) | bits_of(word, term->ranges[1]) << term->ranges[0].width;
}

void pl_attr_require(struct perf_event_attr *attr, u64 sample_bits)
{
	if (!(attr->sample_type & sample_bits))
		attr->sample_type |= sample_bits & -sample_bits;
	/* The kernel refuses the two together. */
	if (attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT)
		attr->sample_type &= ~(u64)PERF_SAMPLE_WEIGHT;
}

/* clang-format off */
#define ATTR_FIELDS(X) \
	X(type) X(config) X(config1) X(config2) X(freq) X(sample_period) X(sample_freq) X(sample_type) X(read_format) \
	X(branch_sample_type) X(bp_type) X(bp_addr) X(bp_len) X(precise_ip) X(inherit) X(pinned) X(exclusive) \
	X(exclude_user) X(exclude_kernel) X(exclude_hv) X(exclude_idle) X(exclude_host) X(exclude_guest)
/* clang-format on */
#define NAME(field) #field,
#define VALUE(field) attr->field,

const char *const pl_attr_field_names[] = { ATTR_FIELDS(NAME) NULL };

bool pl_attr_field(const struct perf_event_attr *attr, const char *name, u64 *value)
{
	const u64 values[] = { ATTR_FIELDS(VALUE) };

	for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
		if (!strcmp(pl_attr_field_names[i], name)) {
			*value = values[i];
			return true;
		}
	}
	return false;
}
