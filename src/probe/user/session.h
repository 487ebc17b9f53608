/*
 * libbpf's "uprobe.session": one program runs at a function's entry and, if it then returns 0, at the return. The two
 * runs share a cookie that only the kernel keeps, so these sites always use the kernel's return probe.
 */
#pragma once

#include "probe/user/calls.h"

/* Removes the places that cannot have a session, each with a note. Fails if none is left, or the kernel has none. */
bool pl_session_keep_usable(struct pl_user_probe *user, GArray *places, GError **error);
/* As pl_user_add_place(). */
bool pl_session_add_place(struct pl_user_probe *user, const struct pl_place *place, pl_user_site_fn site_for,
			  void *data, GError **error);
void pl_session_mark(struct pl_site *site);
