#include "cli/screen.h"

#include "base/clock.h"
#include "base/escape.h"
#include "cli/terminal.h"

#define DRAW_EVERY (100 * PL_MILLISECOND)
#define MAX_LOG_BYTES (64 * 1024)
#define HELD_BYTES 1024
#define HELD_ROWS 3
#define TAB_COLUMNS 8

#define HOME "\033[H"
#define ERASE_LINE "\033[2K"
#define ERASE_BELOW "\033[J"
#define REVERSED "\033[7m"
#define PLAIN "\033[0m"

struct pl_screen {
	char *title;
	struct pl_session *session;
	GPtrArray *panes; /* struct pl_buffer */
	struct pl_buffer log;
	struct pl_terminal_size size;
	struct pl_buffer frame; /* as it was last drawn */
	u64 start_time, draw_time;
};

/* The lines of a pane, and how many rows of the screen it gets. */
struct share {
	const char *text, *end;
	u32 lines, wanted, rows;
	bool shows_last;
};

static void free_pane(void *pane)
{
	pl_buffer_clear(pane);
	g_free(pane);
}

struct pl_screen *pl_screen_open(const char *title, struct pl_session *session, GError **error)
{
	if (!pl_terminal_take(error))
		return NULL;

	struct pl_screen *screen = g_new0(struct pl_screen, 1);

	screen->title = pl_escaped(title);
	screen->session = session;
	screen->panes = g_ptr_array_new_with_free_func(free_pane);
	return screen;
}

void pl_screen_free(struct pl_screen *screen)
{
	pl_terminal_give_back();
	g_ptr_array_unref(screen->panes);
	pl_buffer_clear(&screen->log);
	pl_buffer_clear(&screen->frame);
	g_free(screen->title);
	g_free(screen);
}

struct pl_buffer *pl_screen_pane(struct pl_screen *screen, guint index)
{
	while (screen->panes->len <= index)
		g_ptr_array_add(screen->panes, g_new0(struct pl_buffer, 1));
	return screen->panes->pdata[index];
}

struct pl_buffer *pl_screen_log(struct pl_screen *screen)
{
	return &screen->log;
}

static const char *end_of_line(const char *line, const char *end)
{
	return memchr(line, '\n', end - line) ?: end;
}

static void trim_log(struct pl_buffer *log)
{
	if (log->length <= MAX_LOG_BYTES)
		return;

	const char *end = log->data + log->length, *kept = end_of_line(end - MAX_LOG_BYTES / 2, end);

	log->length = end - kept;
	memmove(log->data, kept, log->length);
}

static void add_share(GArray *shares, const struct pl_buffer *pane, bool shows_last, u32 max_rows)
{
	if (!pane->length)
		return;

	struct share share = { pane->data, pane->data + pane->length, .shows_last = shows_last };

	for (const char *line = share.text; line < share.end; line = end_of_line(line, share.end) + 1)
		share.lines++;
	share.wanted = MIN(share.lines, max_rows);
	g_array_append_val(shares, share);
}

/* Deals the rows out one at a time, so that a long pane cannot push another off the screen. */
static void deal_rows(GArray *shares, u32 rows)
{
	for (bool was_dealt = true; was_dealt;) {
		was_dealt = false;
		for (guint i = 0; rows && i < shares->len; i++) {
			struct share *share = &g_array_index(shares, struct share, i);

			if (share->rows < share->wanted) {
				share->rows++;
				rows--;
				was_dealt = true;
			}
		}
	}
}

/* Moves *@line past as much as fits, and returns the columns that this takes. */
static u32 fit(const char **line, const char *end, u32 columns)
{
	u32 used = 0;

	for (; *line < end; *line = g_utf8_next_char(*line)) {
		gunichar character = g_utf8_get_char(*line);
		u32 width = g_unichar_iswide(character) ? 2 : 1;

		if (character == '\t')
			width = TAB_COLUMNS - used % TAB_COLUMNS;
		if (used + width > columns)
			break;
		used += width;
	}
	return used;
}

/* A line that is cut ends in '>', so that a part of a number cannot pass for the whole. Returns the columns taken. */
static u32 put_clipped(struct pl_buffer *frame, const char *line, const char *end, u32 columns)
{
	const char *cut = line;
	u32 used = fit(&cut, end, columns);

	if (cut == end) {
		pl_put(frame, line, end - line);
		return used;
	}
	cut = line;
	used = fit(&cut, end, columns - 1);
	pl_put(frame, line, cut - line);
	pl_put_char(frame, '>');
	return used + 1;
}

static void put_row(struct pl_buffer *frame, const char *line, const char *end, u32 columns)
{
	pl_put_text(frame, "\r\n" ERASE_LINE);
	put_clipped(frame, line, end, columns);
}

static void put_share(struct pl_buffer *frame, const struct share *share, u32 columns)
{
	bool is_cut = !share->shows_last && share->rows && share->rows < share->lines;
	u32 first = share->shows_last ? share->lines - share->rows : 0, last = first + share->rows - is_cut;
	const char *line = share->text;

	for (u32 i = 0; i < last; i++) {
		const char *end = end_of_line(line, share->end);

		if (i >= first)
			put_row(frame, line, end, columns);
		line = end + 1;
	}
	if (is_cut) {
		g_autofree char *more = g_strdup_printf("  ... %u more lines", share->lines - last);

		put_row(frame, more, more + strlen(more), columns);
	}
}

static void put_status(struct pl_buffer *frame, const struct pl_screen *screen, const struct pl_summary *summary)
{
	u64 seconds = (screen->draw_time - screen->start_time) / PL_SECOND;
	g_autofree char *counts = pl_summary_text(summary);
	g_autofree char *status = g_strdup_printf("%" PRIu64 ":%02" PRIu64 "  %s  q quits  %s", seconds / 60,
						  seconds % 60, counts, screen->title);

	pl_put_text(frame, HOME REVERSED);

	u32 used = put_clipped(frame, status, status + strlen(status), screen->size.columns);

	pl_put_repeated(frame, ' ', screen->size.columns - used);
	pl_put_text(frame, PLAIN);
}

/* The notes, and what the command has printed, which may hold anything. */
static void put_held_output(struct pl_buffer *pane)
{
	g_auto(pl_buffer) held = {};

	pl_terminal_put_held(&held, HELD_BYTES);
	pl_put_lines(pane, held.data, held.length);
}

static void draw(struct pl_screen *screen, const struct pl_summary *summary, bool must_draw)
{
	g_autoptr(GArray) shares = g_array_new(false, false, sizeof(struct share));
	g_auto(pl_buffer) held = {}, frame = {};
	u32 rows_left = screen->size.rows - 1;

	put_held_output(&held);
	for (guint i = 0; i < screen->panes->len; i++)
		add_share(shares, screen->panes->pdata[i], false, G_MAXUINT32);
	add_share(shares, &screen->log, true, G_MAXUINT32);
	add_share(shares, &held, true, HELD_ROWS);
	deal_rows(shares, rows_left);
	put_status(&frame, screen, summary);
	for (guint i = 0; i < shares->len; i++) {
		put_share(&frame, &g_array_index(shares, struct share, i), screen->size.columns);
		rows_left -= g_array_index(shares, struct share, i).rows;
	}
	if (rows_left)
		pl_put_text(&frame, "\r\n" ERASE_BELOW);
	if (!must_draw && frame.length == screen->frame.length && !memcmp(frame.data, screen->frame.data, frame.length))
		return;
	pl_terminal_write(&frame);
	screen->frame.length = 0;
	pl_put(&screen->frame, frame.data, frame.length);
}

void pl_screen_refresh(struct pl_screen *screen, const struct pl_summary *summary)
{
	struct pl_terminal_size size = pl_terminal_size();
	bool must_draw =
		pl_terminal_was_wiped() || size.rows != screen->size.rows || size.columns != screen->size.columns;
	u64 now = pl_clock_now();

	if (pl_terminal_got_key('q'))
		pl_session_stop(screen->session);
	trim_log(&screen->log);
	if (!must_draw && now - screen->draw_time < DRAW_EVERY)
		return;
	screen->size = size;
	screen->draw_time = now;
	screen->start_time = screen->start_time ?: now;
	draw(screen, summary, must_draw);
}
