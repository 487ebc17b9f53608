/* The struct pl_sample that a SAMPLE_FILTER reads: which members it uses, and the code that fills them. */
#pragma once

#include "filter/bpf/sample_fields.h"
#include "probe/site.h"

struct pl_sample_members;

/* Makes a sampled @event sample what @probe reads. Fails for what @event, or this kernel, cannot give. */
struct pl_sample_members *pl_sample_members_new(const struct pl_probe *probe, struct pl_event *event,
						const struct pl_access *access, GError **error);
void pl_sample_members_free(struct pl_sample_members *members);

u32 pl_sample_members_size(const struct pl_sample_members *members);
/* The fetch of a site whose scratch memory has that size. */
void pl_sample_members_fetch(const struct pl_sample_members *members, const struct pl_routines *routines,
			     struct pl_asm *code);

typedef struct pl_sample_members pl_sample_members;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_sample_members, pl_sample_members_free)
