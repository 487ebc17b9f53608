/* -e and a script's name: whatever parses must print as text that parses to the same tree. */
#include "../unit/spec_trees.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	/* Printing adds quotes, which could pass the limit. */
	g_autofree char *text = g_strndup((const char *)data, MIN(size, PL_EVENT_MAX_TEXT / 8));
	g_autoptr(GError) error = NULL, script_error = NULL;
	g_autofree char *tree = read_twice(read_events, text, &error);
	g_autoptr(pl_event_spec) script = pl_script_spec_parse(text, &script_error);

	g_assert_true(!tree != !error && !script != !script_error);
	return 0;
}
