#include "stream/summary.h"

char *pl_summary_text(const struct pl_summary *summary)
{
	GString *text = g_string_new(NULL);

	g_string_printf(text, "%" PRIu64 " event%s, %" PRIu64 " lost, %" PRIu64 " filtered", summary->events,
			summary->events == 1 ? "" : "s", summary->lost, summary->filtered);
	if (summary->throttled)
		g_string_append_printf(text, ", throttled %" PRIu64 " time%s", summary->throttled,
				       summary->throttled == 1 ? "" : "s");
	return g_string_free(text, false);
}
