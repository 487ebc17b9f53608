/* The events of uprobe:FILE:PLACE and uretprobe:FILE:FUNCTION. */
#pragma once

#include "probe/capture.h"
#include "probe/user/user.h"

/* Adds @places, which pl_user_places() has found for @name, to the probe's sites. */
bool pl_user_capture(struct pl_user_probe *user, GArray *places, const char *name, GError **error);
/* The site that runs the plans of the probe's places in the present role. */
struct pl_site *pl_user_capture_site(const struct pl_user_probe *user, const char *kind, const char *name);
