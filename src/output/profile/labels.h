/* What the views of a report call a frame, and how they write their numbers. */
#pragma once

#include "output/profile/call_tree.h"
#include "output/profile/report.h"

#define PL_UNKNOWN "[unknown]"

enum pl_call_kind pl_call_kind_of(const struct pl_frame *frame);
/* Its symbol, or else its file in brackets, and with @lines its line. The text may be in @room. */
const char *pl_frame_label(const struct pl_frame *frame, bool lines, GString *room);
/* A path's last part. */
const char *pl_short_path(const char *path);

/* "12 samples", or with a @unit "4096 bytes". The caller frees it. */
char *pl_amount_text(u64 samples, double weight, const char *unit);
/* @part of @whole in percent, with two decimals; right-aligned in @width columns. */
void pl_put_share(struct pl_buffer *out, double part, double whole, int width);
/* The last line of --format json. */
void pl_put_report_summary(struct pl_buffer *out, struct pl_stream *stream);
