#include "cli/picture.h"

#define AT(member) offsetof(struct pl_report_options, member)

const struct pl_option pl_stack_choice_options[] = {
	{ "map", 0, "NAME", "take the stacks of this map, each weighed by its value", pl_set_text, AT(map) },
	{ "weight", 0, "FIELD", "weigh each stack by this field of its event, or of its value", pl_set_text,
	  AT(weight) },
	{ 0 },
};

bool pl_picture_check_path(const char *path, const char *advice, GError **error)
{
	if (g_str_has_suffix(path, ".svg") || !g_file_test(path, G_FILE_TEST_IS_REGULAR) ||
	    g_str_has_prefix(path, "/dev/"))
		return true;
	return pl_fail(error, PL_ERROR_USAGE, "--flamegraph would replace %s; name the picture FILE.svg%s", path,
		       advice);
}
