/* Attaches a user probe's site to its instructions. */
#pragma once

#include "probe/attachment.h"

extern const struct pl_attach_method pl_attach_uprobes;

/* For a kind with an attach method of its own. */
bool pl_user_attach(struct pl_probe_env *env, struct pl_attachment *attachment, GError **error);
