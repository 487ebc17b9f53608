/* The layout of perf.data, and what probelet adds to it. docs/perf-data.md describes the additions. */
#pragma once

#include "base/buffer.h"
#include "model/catalog.h"

#define PL_PERF_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" */
/* The largest attr that perf 6.1 reads. */
#define PL_PERF_ATTR_SIZE 128
#define PL_MAX_RECORD_SIZE 65528

/* On any one description: a feature, the tracepoint formats, the catalog. */
#define PL_MAX_DESCRIPTION_SIZE (32 * 1024 * 1024)
#define PL_MAX_SAMPLE_IDS (4 * 1024 * 1024)

struct pl_file_section {
	u64 offset;
	u64 size;
};

/* In pipe mode it ends after @size. */
struct pl_file_header {
	u64 magic;
	u64 size;
	u64 attr_size; /* with the section of ids that follows each */
	struct pl_file_section attrs;
	struct pl_file_section data;
	struct pl_file_section event_types;
	u64 features[4];
};

#define PL_PIPE_HEADER_SIZE offsetof(struct pl_file_header, attr_size)

/* The kernel's newest record, which the headers of kernels before 6.19 lack. */
#define PL_RECORD_CALLCHAIN_DEFERRED 22

/* The records that perf itself makes. */
enum pl_user_record {
	PL_RECORD_ATTR = 64,
	PL_RECORD_EVENT_TYPE = 65, /* obsolete, so every perf skips it: it carries our extensions */
	PL_RECORD_TRACING_DATA = 66,
	PL_RECORD_BUILD_ID = 67,
	PL_RECORD_FINISHED_ROUND = 68,
	PL_RECORD_AUXTRACE = 71,
	PL_RECORD_EVENT_UPDATE = 78,
	PL_RECORD_FEATURE = 80,
	PL_RECORD_COMPRESSED = 81,
	PL_RECORD_COMPRESSED2 = 83,
	PL_RECORD_LAST_KNOWN = 86,
};

#define PL_EVENT_UPDATE_NAME 2

enum pl_feature {
	PL_FEATURE_TRACING_DATA = 1,
	PL_FEATURE_BUILD_ID = 2,
	PL_FEATURE_HOSTNAME = 3,
	PL_FEATURE_OSRELEASE = 4,
	PL_FEATURE_VERSION = 5,
	PL_FEATURE_ARCH = 6,
	PL_FEATURE_NRCPUS = 7,
	PL_FEATURE_CPUDESC = 8,
	PL_FEATURE_CPUID = 9,
	PL_FEATURE_TOTAL_MEM = 10,
	PL_FEATURE_CMDLINE = 11,
	PL_FEATURE_EVENT_DESC = 12,
	PL_FEATURE_CLOCKID = 23,
	PL_FEATURE_DIR_FORMAT = 24,
	PL_FEATURE_COMPRESSED = 27,
	PL_FEATURE_CLOCK_DATA = 29,
	PL_FEATURE_LAST_KNOWN = 34,
	PL_FEATURE_JIT_MAPS = 255, /* ours: the last that a file's header has room for */
	/* These are ours too, and stand only in the catalog's extension. */
	PL_FEATURE_BOOT_ID = 256,
	PL_FEATURE_PID_NAMESPACE = 257,
	PL_FEATURE_EVENTS = 258,
};
