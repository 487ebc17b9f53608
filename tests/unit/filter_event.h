/* Events for the filter's tests: one that samples everything, and a typed one with a field of each kind. */
#pragma once

#include "model/record.h"

struct __attribute__((packed)) typed_record {
	u64 common;
	s32 fd;
	u64 count;
	s8 tiny;
	u16 ports[2];
	s32 low : 5;
	u32 middle : 19;
	u32 top : 8;
	s64 offset;
	u32 state;
	bool ok;
	u8 port[2], peer[4], peer6[16];
	u64 took;
	struct {
		u32 pid;
	} parent;
	char name[12];
	char line[40];
	u32 path, note; /* (length << 16 | offset) */
	double ratio;
	char tail[64];
};

#define INTEGER(bytes, ...) (&(const struct pl_type){ PL_TYPE_INT, .name = "int", .size = bytes, __VA_ARGS__ })
#define TYPE(kind, ...) (&(const struct pl_type){ kind, .name = "", __VA_ARGS__ })
#define FIELD(field, type)                                                \
	{                                                                 \
#field, type, offsetof(struct typed_record, field) * 8, 0 \
	}
#define BITS_START ((offsetof(struct typed_record, ports) + 4) * 8)

static const struct pl_enumerator typed_states[] = { { "IDLE", 0 }, { "BUSY", 2 }, { "GONE", -1 } };
static const struct pl_member typed_parent[] = { { "pid", INTEGER(4), 0, 0 } };
static const struct pl_member typed_members[] = {
	FIELD(fd, INTEGER(4, .is_signed = true)),
	FIELD(count, INTEGER(8)),
	FIELD(tiny, INTEGER(1, .is_signed = true)),
	FIELD(ports, TYPE(PL_TYPE_ARRAY, .size = 4, .count = 2, .element = INTEGER(2))),
	{ "low", INTEGER(4, .is_signed = true), BITS_START, 5 },
	{ "middle", INTEGER(4), BITS_START + 5, 19 },
	FIELD(offset, INTEGER(8, .is_signed = true)),
	FIELD(state, TYPE(PL_TYPE_ENUM, .size = 4, .count = 3, .enumerators = typed_states)),
	FIELD(ok, TYPE(PL_TYPE_BOOL, .size = 1)),
	FIELD(port, INTEGER(2, .hint = PL_HINT_PORT)),
	FIELD(peer, INTEGER(4, .hint = PL_HINT_IPV4)),
	FIELD(peer6, TYPE(PL_TYPE_ARRAY, .hint = PL_HINT_IPV6, .size = 16, .count = 16, .element = INTEGER(1))),
	FIELD(took, INTEGER(8, .hint = PL_HINT_DURATION)),
	FIELD(parent, TYPE(PL_TYPE_STRUCT, .size = 4, .count = 1, .members = typed_parent)),
	{ "cpu", INTEGER(4), offsetof(struct typed_record, parent) * 8, 0 },
	FIELD(name, TYPE(PL_TYPE_CHARS, .size = 12)),
	FIELD(line, TYPE(PL_TYPE_CHARS, .size = 40)),
	FIELD(path, TYPE(PL_TYPE_STRING, .size = 4)),
	FIELD(note, TYPE(PL_TYPE_STRING, .size = 4, .is_relative = true)),
	FIELD(ratio, TYPE(PL_TYPE_FLOAT, .size = 8)),
};

static const struct pl_event typed_event = {
	.name = "test:typed",
	.attr = { .type = PERF_TYPE_TRACEPOINT, .sample_period = 1, .sample_type = PL_SAMPLE_BASE | PERF_SAMPLE_RAW },
	.fields = TYPE(PL_TYPE_STRUCT, .size = offsetof(struct typed_record, tail),
		       .count = G_N_ELEMENTS(typed_members), .members = typed_members),
};

static const struct pl_event sampled_event = {
	.name = "page-faults",
	.attr = { .type = PERF_TYPE_SOFTWARE,
		  .config = PERF_COUNT_SW_PAGE_FAULTS,
		  .freq = true,
		  .sample_freq = 4000,
		  .sample_type = (PERF_SAMPLE_MAX - 1) & ~(u64)PERF_SAMPLE_WEIGHT },
};
