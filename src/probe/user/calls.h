/*
 * Turns a place into probed instructions. Only a function's entry needs more than one: its jumps back to the entry are
 * watched, so that a call is one hit, and a return probe goes on every instruction by which the call can end.
 */
#pragma once

#include "probe/user/user.h"

/* Why @place cannot be probed, or NULL. The caller frees it. */
char *pl_user_call_obstacle(const struct pl_user_probe *user, const struct pl_place *place);

/* Gives the site that is to run the body for @place, in the role @user->role. */
typedef struct pl_site *(*pl_user_site_fn)(const struct pl_user_probe *user, const struct pl_place *place, void *data,
					   GError **error);

/* Adds @place, which has no obstacle, to as many sites as it needs. */
bool pl_user_add_place(struct pl_user_probe *user, const struct pl_place *place, pl_user_site_fn site_for, void *data,
		       GError **error);
