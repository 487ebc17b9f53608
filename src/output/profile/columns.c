#include "output/profile/columns.h"

#include "base/escape.h"

/* A row of a map has no task, and a sample need not say its CPU. */
#define NONE "-"

static const struct {
	const char *heading, *name, *perf_name;
} names[] = {
	[PL_REPORT_COMMAND] = { "Command", "command", "comm" },
	[PL_REPORT_FILE] = { "File", "file", "dso" },
	[PL_REPORT_SYMBOL] = { "Symbol", "symbol", "sym" },
	[PL_REPORT_LINE] = { "Line", "line", "srcline" },
	[PL_REPORT_THREAD] = { "Thread", "thread", "tid" },
	[PL_REPORT_PID] = { "PID", "pid", "tgid" },
	[PL_REPORT_CPU] = { "CPU", "cpu", "cpu" },
	[PL_REPORT_STATE] = { "State", "state", "state" },
};

bool pl_report_has_column(const struct pl_report_columns *columns, enum pl_report_column column)
{
	for (u32 i = 0; i < columns->count; i++)
		if (columns->columns[i] == column)
			return true;
	return false;
}

static bool add_column(struct pl_report_columns *list, const char *name, GError **error)
{
	for (u32 column = 0; column < PL_REPORT_COLUMN_COUNT; column++) {
		if (strcmp(name, names[column].name) != 0 && strcmp(name, names[column].perf_name) != 0)
			continue;
		if (pl_report_has_column(list, column))
			return pl_fail(error, PL_ERROR_USAGE, "'%s' is given twice", name);
		list->columns[list->count++] = column;
		return true;
	}
	return pl_fail(error, PL_ERROR_USAGE,
		       "there is no column '%s'; choose from command, file, symbol, line, thread, pid, cpu and state",
		       name);
}

bool pl_set_report_columns(void *field, const char *argument, GError **error)
{
	g_auto(GStrv) words = g_strsplit(argument, ",", 0);
	bool ok = add_column(field, words[0] ? g_strstrip(words[0]) : "", error);

	for (u32 i = 1; ok && words[i]; i++)
		ok = add_column(field, g_strstrip(words[i]), error);
	return ok;
}

const char *pl_column_heading(enum pl_report_column column)
{
	return names[column].heading;
}

static const char *task_cell(enum pl_report_column column, const struct pl_item *item, GString *room)
{
	if (!item || (column == PL_REPORT_CPU && item->sample.cpu == PL_NO_CPU))
		return NONE;
	if (column == PL_REPORT_THREAD)
		g_string_printf(room, "%d:%s", item->sample.tid, item->task->comm);
	else
		g_string_printf(room, "%d", column == PL_REPORT_PID ? item->sample.pid : (s32)item->sample.cpu);
	return room->str;
}

const char *pl_column_cell(enum pl_report_column column, const struct pl_weighted_stack *stack,
			   const struct pl_frame *frame, GString *room, enum pl_call_kind *kind)
{
	*kind = column == PL_REPORT_SYMBOL ? pl_call_kind_of(frame) : PL_CALL_HEADING;
	switch (column) {
	case PL_REPORT_COMMAND:
		return stack->heading ?: NONE;
	case PL_REPORT_STATE:
		return stack->state ?: NONE;
	case PL_REPORT_FILE:
		return frame->dso ?: PL_UNKNOWN;
	case PL_REPORT_SYMBOL:
		return frame->symbol ?: PL_UNKNOWN;
	case PL_REPORT_LINE:
		if (!frame->file)
			return PL_UNKNOWN;
		g_string_printf(room, "%s:%u", frame->file, frame->line);
		return room->str;
	default:
		return task_cell(column, stack->item, room);
	}
}

char *pl_column_text(enum pl_report_column column, const struct pl_call_name *cell)
{
	static const char *const marks[] = {
		[PL_CALL_HEADING] = "", [PL_CALL_USER] = "[.] ", [PL_CALL_KERNEL] = "[k] ", [PL_CALL_PYTHON] = "[p] "
	};
	bool is_path = column == PL_REPORT_FILE || column == PL_REPORT_LINE;
	g_autofree char *escaped = pl_escaped(is_path ? pl_short_path(cell->text) : cell->text);

	return g_strconcat(marks[cell->kind], escaped, NULL);
}

static void put_text_member(struct pl_buffer *out, const char *key, const char *text, size_t length)
{
	pl_put_format(out, ",\"%s\":", key);
	if (strcmp(text, PL_UNKNOWN) == 0)
		pl_put_text(out, "null");
	else
		pl_put_json_string(out, text, length);
}

void pl_column_put_json(struct pl_buffer *out, enum pl_report_column column, const struct pl_call_name *cell)
{
	const char *text = cell->text, *colon = column == PL_REPORT_LINE ? strrchr(text, ':') : strchr(text, ':');

	switch (column) {
	case PL_REPORT_LINE:
		put_text_member(out, "source", text, colon ? (size_t)(colon - text) : 0);
		pl_put_format(out, ",\"line\":%s", colon ? colon + 1 : "null");
		break;
	case PL_REPORT_THREAD:
		if (colon)
			put_text_member(out, "thread", colon + 1, strlen(colon + 1));
		pl_put_format(out, ",\"tid\":%.*s", colon ? (int)(colon - text) : (int)strlen("null"),
			      colon ? text : "null");
		break;
	case PL_REPORT_PID:
	case PL_REPORT_CPU:
		pl_put_format(out, ",\"%s\":%s", names[column].name, strcmp(text, NONE) != 0 ? text : "null");
		break;
	default:
		put_text_member(out, names[column].name, text, strlen(text));
	}
	if (cell->kind == PL_CALL_KERNEL)
		pl_put_text(out, ",\"kernel\":true");
	if (cell->kind == PL_CALL_PYTHON)
		pl_put_text(out, ",\"language\":\"python\"");
}
