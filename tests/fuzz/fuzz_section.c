/* A section's name: whatever parses must print as text that parses to the same tree. */
#include "../unit/spec_trees.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	/* Printing may add a few bytes, which could pass the limit. */
	g_autofree char *text = g_strndup((const char *)data, MIN(size, PL_SECTION_MAX_TEXT / 2));
	g_autoptr(GError) error = NULL;
	g_autofree char *tree = read_twice(read_section, text, &error);

	g_assert_true(!tree != !error);
	return 0;
}
