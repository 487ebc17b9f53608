/* --filter: parsed, printed and parsed again, bound, compiled, and evaluated with the input itself as the raw record.
 */
#include "../unit/filter_event.h"
#include "../unit/spec_trees.h"
#include "filter/bind.h"
#include "filter/bpf/record_code.h"
#include "filter/evaluate.h"

static bool needs_surroundings(const struct pl_predicate *comparison)
{
	return comparison->datum.kind > PL_DATUM_COMM;
}

static void evaluate(const struct pl_filter *filter, const struct pl_event *event, const u8 *data, size_t size)
{
	static const struct pl_task task = { .comm = "fuzz" };
	struct pl_item item = { .sample = { event, .raw = data, .raw_size = size }, .task = &task };
	g_autoptr(GPtrArray) events = g_ptr_array_new();
	g_autoptr(GError) error = NULL;
	g_autoptr(pl_predicate) test = NULL;

	g_ptr_array_add(events, (void *)event);
	if (pl_filter_check_names(filter, events, PL_FILTER_RECORDED, NULL, &error))
		test = pl_filter_bind(filter, event, PL_FILTER_RECORDED, &error);
	g_assert_true(!test != !error);
	if (test && !pl_predicate_find(test, needs_surroundings))
		pl_predicate_passes(test, &item, NULL);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	/* Printing adds blanks and backslashes, which could pass the limit. */
	g_autofree char *text = g_strndup((const char *)data, MIN(size, PL_FILTER_MAX_TEXT / 4));
	g_autofree char *tree = read_twice(read_filter, text, NULL);
	g_autoptr(pl_filter) filter = NULL;
	g_autoptr(pl_asm) code = NULL;

	if (!tree || !pl_filter_add(&filter, text, NULL))
		return 0;
	evaluate(filter, &sampled_event, data, size);
	evaluate(filter, &typed_event, data, size);
	if (pl_filter_record_code(filter, &typed_event, &code, NULL) && code) {
		g_autoptr(pl_image) image = pl_asm_assemble(code, NULL);

		g_assert_nonnull(image);
	}
	return 0;
}
