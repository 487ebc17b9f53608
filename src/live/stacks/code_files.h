/* The files that stacks lead through in a live run, and the rule at each address. Both are caches of a bounded size. */
#pragma once

#include "stream/tasks.h"
#include "symbols/python.h"
#include "symbols/unwind_rule.h"

struct pl_code_file {
	struct pl_binary *binary; /* NULL when it could not be opened */
	struct pl_python python;
	bool is_go, is_library;
	/* Private. */
	struct pl_mapped_file identity;
	GHashTable *rules;
	u64 last_use;
};

struct pl_code_place {
	struct pl_unwind_rule rule;
	u32 file_hash;
	bool is_in_library;
	bool runs_python; /* it is in the bytecode loop of a version whose frames can be read */
};

/* Hears that process @pid runs @file, whose addresses are @bias below those of @mapping. */
typedef void (*pl_code_file_fn)(void *data, s32 pid, const struct pl_mapping *mapping, const struct pl_code_file *file,
				u64 bias);

struct pl_code_files;

struct pl_code_files *pl_code_files_new(const struct pl_catalog *catalog, const struct pl_tasks *tasks,
					pl_code_file_fn on_use, void *data);
void pl_code_files_free(struct pl_code_files *files);

/* A result of these is valid until the next call of either. */
const struct pl_code_file *pl_code_files_open(struct pl_code_files *files, s32 pid, const struct pl_mapping *mapping);
/* NULL where the process has no code of its own. @version is its pl_tasks_mappings_version(). */
const struct pl_code_place *pl_code_files_find(struct pl_code_files *files, s32 pid, u64 version, u64 address);
