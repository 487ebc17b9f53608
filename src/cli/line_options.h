/* The options that run, script and trace have for how their lines look. */
#pragma once

#include "cli/options.h"
#include "output/print/lines.h"

/* --tod --delta. The settings are a struct pl_line_options. */
extern const struct pl_option pl_line_option_table[];

/* Fails where the events of @catalog cannot be shown as asked, and notes what has no effect on them. */
bool pl_line_options_check(const struct pl_line_options *options, const struct pl_catalog *catalog,
			   struct pl_notes *notes, GError **error);
