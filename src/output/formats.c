#include "output/formats.h"

#include "output/json/perf_json.h"
#include "output/profile/pprof.h"
#include "output/timeline/perfetto.h"

const struct pl_export_format pl_export_formats[] = {
	{ "to-ctf", "write a CTF 1.8 trace, for babeltrace", .to_directory = pl_ctf_sink_new },
	{ "to-json", "write perf's JSON, with event names and fields", .to_file = pl_perf_json_sink_new },
	{ "to-perfetto", "write a timeline, for Perfetto and Chromium", .to_file = pl_perfetto_sink_new },
	{ "to-pprof", "write a gzipped profile, for pprof", .binary_name = "a profile", .to_file = pl_pprof_sink_new },
	{ 0 },
};
