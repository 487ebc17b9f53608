/* Finds the very build of each mapped file that was recorded, and the maps of JIT compilers. Part of stack.h. */
#pragma once

#include "stream/stack.h"
#include "stream/tasks.h"
#include "symbols/binary.h"

struct pl_stack_files;

struct pl_stack_files *pl_stack_files_new(const struct pl_catalog *catalog, const struct pl_tasks *tasks,
					  struct pl_notes *notes);
/* Before the first file is needed. */
void pl_stack_files_read_lines(struct pl_stack_files *files);
void pl_stack_files_free(struct pl_stack_files *files);

/* Opens the very build that is behind a @mapping of process @pid, or gives NULL. The caller frees it. */
struct pl_binary *pl_mapping_open(const struct pl_catalog *catalog, const struct pl_tasks *tasks,
				  const struct pl_mapping *mapping, s32 pid);
/*
 * The file behind a @mapping that process @pid had at @time, which may be 0. NULL, with a note the first time, when
 * that build of it is nowhere to be found.
 */
struct pl_binary *pl_stack_files_binary(struct pl_stack_files *files, const struct pl_mapping *mapping, s32 pid,
					u64 time);
/* Fills in @frame, if process @pid has a map of the code that it generated. */
void pl_stack_files_jit(struct pl_stack_files *files, s32 pid, u64 address, struct pl_frame *frame);
