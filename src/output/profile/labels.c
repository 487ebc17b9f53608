#include "output/profile/labels.h"

#include "output/print/printer.h"

enum pl_call_kind pl_call_kind_of(const struct pl_frame *frame)
{
	if (frame->kind == PL_FRAME_PYTHON)
		return PL_CALL_PYTHON;
	return frame->is_kernel ? PL_CALL_KERNEL : PL_CALL_USER;
}

const char *pl_short_path(const char *path)
{
	return path[0] == '/' && path[1] != '/' ? strrchr(path, '/') + 1 : path;
}

const char *pl_frame_label(const struct pl_frame *frame, bool lines, GString *room)
{
	const char *name = frame->symbol ?: frame->dso ?: PL_UNKNOWN;
	bool is_path = !frame->symbol && name[0] == '/', has_line = lines && frame->file;

	if (!is_path && !has_line)
		return name;
	g_string_assign(room, is_path ? "[" : "");
	g_string_append(room, is_path ? strrchr(name, '/') + 1 : name);
	g_string_append(room, is_path ? "]" : "");
	if (has_line)
		g_string_append_printf(room, " (%s:%u)", pl_short_path(frame->file), frame->line);
	return room->str;
}

char *pl_amount_text(u64 samples, double weight, const char *unit)
{
	if (unit)
		return g_strdup_printf("%.0f %s", weight, unit);
	return g_strdup_printf("%" PRIu64 " sample%s", samples, samples == 1 ? "" : "s");
}

void pl_put_share(struct pl_buffer *out, double part, double whole, int width)
{
	char text[G_ASCII_DTOSTR_BUF_SIZE];

	pl_put_format(out, "%*s", width, g_ascii_formatd(text, sizeof(text), "%.2f", whole ? 100 * part / whole : 0));
}

void pl_put_report_summary(struct pl_buffer *out, struct pl_stream *stream)
{
	pl_print_json_summary(&(struct pl_printer){ .out = out, .stream = stream }, &stream->summary);
}
