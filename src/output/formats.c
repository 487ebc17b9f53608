#include "output/formats.h"

const struct pl_export_format pl_export_formats[] = {
#define PL_DIRECTORY_FORMAT(option, sink_new, help) { option, help, .to_directory = sink_new },
#define PL_FILE_FORMAT(option, sink_new, help, binary_name) { option, help, binary_name, .to_file = sink_new },
#include "output/formats.def"
	{ 0 },
};
