/* Turns the verifier's log into a few lines about the user's source: the place, the cause and the fix. */
#pragma once

#include "bpf/asm.h"

/*
 * At most 15 lines, with no newline at the end. @log is of level 1 and must hold its last lines; its instruction
 * numbers count in @image. The caller frees the result.
 */
char *pl_explain_rejection(const char *log, const struct pl_image *image, const char *site_name,
			   enum bpf_prog_type type);
