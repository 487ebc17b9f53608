/* A full-screen view of a run: a status line, and panes of text that share the rest of the terminal's rows. */
#pragma once

#include "base/buffer.h"
#include "live/session.h"
#include "stream/summary.h"

struct pl_screen;

/* Takes the terminal, as cli/terminal.h describes, so it must come before the session is prepared. */
struct pl_screen *pl_screen_open(const char *title, struct pl_session *session, GError **error);
/* Gives the terminal back, unless that has been done. */
void pl_screen_free(struct pl_screen *screen);

typedef struct pl_screen pl_screen;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_screen, pl_screen_free)

/* The text of a pane, which is made at its first use. It must be fit for a terminal. What does not fit is counted. */
struct pl_buffer *pl_screen_pane(struct pl_screen *screen, guint index);
/* The same for the pane below those, which shows its last lines. The screen discards its older text. */
struct pl_buffer *pl_screen_log(struct pl_screen *screen);

/* To be called whenever the source is idle. It draws what has changed, follows the size, and ends the run on q. */
void pl_screen_refresh(struct pl_screen *screen, const struct pl_summary *summary);
