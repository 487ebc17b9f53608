/* What "report" and "run" share: the options that choose stacks, and the file of a flame graph. */
#pragma once

#include "base/outfile.h"
#include "cli/options.h"
#include "output/profile/report.h"

/* For a struct pl_report_options. */
extern const struct pl_option pl_stack_choice_options[];

/* Refuses a @path that was more likely meant as an input. @advice ends the message. */
bool pl_picture_check_path(const char *path, const char *advice, GError **error);
