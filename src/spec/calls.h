/* The argument of trace's --calls: FILE:GLOB for a file's functions, or GLOB for the kernel's. */
#pragma once

#include "spec/event.h"

/* An array of one uprobe or kprobe that follows calls. It takes the terms of those events. */
GPtrArray *pl_calls_spec_parse(const char *text, GError **error);
/* Whether @text is a GLOB of C++ or Rust without a FILE, which only a recording can do without. */
bool pl_calls_lacks_file(const char *text);
/* The GLOB of that spec. */
const char *pl_calls_spec_glob(const struct pl_event_spec *spec);
