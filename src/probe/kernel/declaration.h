/* Spells kernel functions and structs as C declares them. */
#pragma once

#include "probe/kernel/functions.h"

/* Starts zeroed. */
struct pl_declarer {
	const struct btf *btf;
	struct btf_dump *dump; /* kept, because making one walks every type */
	GString *text;
};

/* "ssize_t vfs_read(struct file *file, char *buf, size_t count, loff_t *pos)". It lasts until the next call. */
const char *pl_declare_function(struct pl_declarer *declarer, const struct pl_kernel_function *function,
				const char *name);
/* The structs and unions whose name, or whose typedef's, matches the glob: see values/outline.h. */
GPtrArray *pl_declare_structs(struct pl_declarer *declarer, const struct btf *btf, const char *pattern);
void pl_declarer_clear(struct pl_declarer *declarer);

typedef struct pl_declarer pl_declarer;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pl_declarer, pl_declarer_clear)
