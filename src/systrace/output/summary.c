/* The tables of "trace -s", in the layout of perf trace. */
#include "systrace/output/lines.h"

#define HEADING                                                                                   \
	"   syscall                   calls   errors       total       min       avg       max\n" \
	"                                                 (msec)    (msec)    (msec)    (msec)\n" \
	"   ---------------------- -------- -------- ----------- --------- --------- ---------\n"

#define FUNCTION_HEADING                                                             \
	"      calls  untimed       total       min       avg       max  function\n" \
	"                          (msec)    (msec)    (msec)    (msec)\n"           \
	"   -------- -------- ----------- --------- --------- ---------  --------\n"

static u64 average(const struct pl_trace_count *count)
{
	return count->timed ? count->total / count->timed : 0;
}

static void print_times(struct pl_buffer *out, const struct pl_trace_count *count)
{
	const u64 times[] = { count->total, count->min, average(count), count->max };

	for (size_t i = 0; i < G_N_ELEMENTS(times); i++) {
		pl_put_char(out, ' ');
		pl_put_milliseconds(out, times[i], i ? 9 : 11);
	}
}

static void print_row(struct pl_buffer *out, const struct pl_count_row *row)
{
	char spare[PL_CALL_NAME_SIZE];
	bool is_narrow = pl_abi_word_size(row->key.abi) == 4;
	g_autofree char *name =
		g_strconcat(pl_call_name(row->syscall, row->key.number, spare), is_narrow ? "@32" : "", NULL);

	pl_put_format(out, "   %-22s %8" PRIu64 " %8" PRIu64, name, row->count.calls, row->count.errors);
	print_times(out, &row->count);
	pl_put_char(out, '\n');
}

static void print_thread(struct pl_buffer *out, const struct pl_thread_counts *thread, u64 all_calls)
{
	u64 per_mille = (thread->calls * 1000 + all_calls / 2) / MAX(all_calls, 1);

	pl_put_text(out, "\n ");
	if (thread->tid < 0) {
		pl_put_text(out, thread->tid == PL_ALL_THREADS ? "all threads" : "other threads");
	} else {
		pl_put_escaped(out, thread->comm, strlen(thread->comm));
		pl_put_format(out, " (%d)", thread->tid);
	}
	pl_put_format(out, ", %" PRIu64 " call%s, %" PRIu64 ".%" PRIu64 "%%\n\n" HEADING, thread->calls,
		      thread->calls == 1 ? "" : "s", per_mille / 10, per_mille % 10);
	for (guint i = 0; i < thread->rows->len; i++)
		print_row(out, thread->rows->pdata[i]);
}

static void print_title(struct pl_buffer *out, const char *subject, u64 lost, bool is_empty)
{
	pl_put_format(out, "\n Summary of %s:\n", subject);
	if (lost)
		pl_put_format(out, "\n %" PRIu64 " events were lost, so calls may be missing here.\n", lost);
	if (is_empty)
		pl_put_text(out, "\n no calls\n");
}

void pl_trace_print_counts(struct pl_buffer *out, const GList *threads, u64 lost)
{
	u64 all_calls = 0;

	/* That is the only thread's count, or the count of all threads. */
	for (const GList *at = threads; at; at = at->next)
		all_calls = ((const struct pl_thread_counts *)at->data)->calls;
	print_title(out, "events", lost, !threads);
	for (const GList *at = threads; at; at = at->next)
		print_thread(out, at->data, all_calls);
}

static void print_json_row(struct pl_buffer *out, const struct pl_thread_counts *thread, const struct pl_count_row *row)
{
	const struct pl_trace_count *count = &row->count;
	char spare[PL_CALL_NAME_SIZE];

	pl_put_format(out, "{\"type\":\"calls\",\"tid\":%d,\"comm\":", thread->tid);
	pl_put_json_text(out, thread->comm);
	pl_put_format(out,
		      ",\"name\":\"%s\",\"abi\":\"%s\",\"calls\":%" PRIu64 ",\"errors\":%" PRIu64 ",\"total\":%" PRIu64
		      ",\"min\":%" PRIu64 ",\"avg\":%" PRIu64 ",\"max\":%" PRIu64 "}\n",
		      pl_call_name(row->syscall, row->key.number, spare), pl_abi_name(row->key.abi), count->calls,
		      count->errors, count->total, count->min, average(count), count->max);
}

void pl_trace_print_json_counts(struct pl_buffer *out, const GList *threads)
{
	for (const GList *at = threads; at; at = at->next) {
		const struct pl_thread_counts *thread = at->data;

		for (guint i = 0; thread->tid != PL_ALL_THREADS && i < thread->rows->len; i++)
			print_json_row(out, thread, thread->rows->pdata[i]);
	}
}

/* A function's name can be of any length, and so comes last. */
void pl_trace_print_function_counts(struct pl_buffer *out, const GList *rows, u64 lost)
{
	print_title(out, "functions", lost, !rows);
	if (rows)
		pl_put_text(out, "\n" FUNCTION_HEADING);
	for (const GList *at = rows; at; at = at->next) {
		const struct pl_function_row *row = at->data;

		pl_put_format(out, "   %8" PRIu64 " %8" PRIu64, row->count.calls, pl_function_row_untimed(row));
		print_times(out, &row->count);
		pl_put_text(out, "  ");
		pl_put_escaped(out, row->function, strlen(row->function));
		pl_put_char(out, '\n');
	}
}

void pl_trace_print_json_function_counts(struct pl_buffer *out, const GList *rows)
{
	for (const GList *at = rows; at; at = at->next) {
		const struct pl_function_row *row = at->data;
		const struct pl_trace_count *count = &row->count;

		pl_put_text(out, "{\"type\":\"function\",\"function\":");
		pl_put_json_text(out, row->function);
		pl_put_format(out,
			      ",\"calls\":%" PRIu64 ",\"untimed\":%" PRIu64 ",\"total\":%" PRIu64 ",\"min\":%" PRIu64
			      ",\"avg\":%" PRIu64 ",\"max\":%" PRIu64 "}\n",
			      count->calls, pl_function_row_untimed(row), count->total, count->min, average(count),
			      count->max);
	}
}
