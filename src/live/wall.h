/* Adds what "record --wall" needs to a session: bpf/wall.bpf.c, and samples of the running threads. */
#pragma once

#include "live/session.h"

struct pl_script;

/* Before the preparing. The session owns the result. */
struct pl_script *pl_wall_add(struct pl_session *session, const struct pl_live_config *config, GError **error);
/* Between the preparing and the start. */
bool pl_wall_set_up(const struct pl_script *wall, const struct pl_live_config *config, GError **error);
