/* Tells the runtime which processes run Python or Go, and turns the Python frames that it sends into lines. */
#pragma once

#include "base/buffer.h"
#include "instance/runtime.h"
#include "live/stacks/code_files.h"

struct pl_languages;

/* @runtime is NULL where only the kernel copies stacks. */
struct pl_languages *pl_languages_new(const struct pl_catalog *catalog, const struct pl_tasks *tasks,
				      const struct pl_runtime *runtime, struct pl_notes *notes, GError **error);
void pl_languages_free(struct pl_languages *languages);

/* A pl_code_file_fn, whose @data is a struct pl_languages. */
void pl_languages_see_file(void *data, s32 pid, const struct pl_mapping *mapping, const struct pl_code_file *file,
			   u64 bias);
/* Follows forks, execs, exits and mappings. The tasks must have seen @item. */
void pl_languages_update(struct pl_languages *languages, struct pl_code_files *files, const struct pl_item *item);
void pl_languages_add_code(struct pl_languages *languages, struct pl_code_files *files,
			   const struct pl_python_code *record);

enum pl_python_lookup {
	PL_PYTHON_FOUND,
	PL_PYTHON_NOT_STARTED, /* the interpreter leaves such a frame out of its own tracebacks */
	PL_PYTHON_UNKNOWN,
};

/* Gives the frame's made-up @address. The first time in a process, appends its definition to @out. */
enum pl_python_lookup pl_languages_find_frame(struct pl_languages *languages,
					      const struct pl_ring_sample_origin *origin,
					      const struct pl_python_frame *frame, u64 *address, struct pl_buffer *out);
