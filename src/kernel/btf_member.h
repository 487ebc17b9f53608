/* Where the running kernel keeps a member of one of its structs. */
#pragma once

#include "base/types.h"

struct btf;
struct btf_type;

/* NULL when the kernel has no struct of that name. */
const struct btf_type *pl_btf_struct(const struct btf *btf, const char *name);
/* In bytes. It also looks inside anonymous members. Returns false when @type is NULL or has no such member. */
bool pl_btf_member_offset(const struct btf *btf, const struct btf_type *type, const char *name, u32 *offset);
/* The id to load a tp_btf program with, or 0 when the kernel's types lack the tracepoint. */
u32 pl_btf_tracepoint_id(const struct btf *btf, const char *name);
